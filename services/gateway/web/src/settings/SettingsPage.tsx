import { useMutation, useQuery } from '@tanstack/react-query';
import { useId, type ReactNode } from 'react';
import { get, post, url } from '@/api/http';
import { usePreferences, useServer, type Theme } from '@/api/server';
import { forgetToken } from '@/api/token';
import type { ExplainSettingsResponse, SetSettingResponse } from '@/api/types';
import { useWorkspace } from '@/api/workspace';
import { useTitle } from '@/lib/hooks';
import { Page } from '@/shell/Page';
import { Button } from '@/ui/Button';
import { Fold, Notice, Pending, Section } from '@/ui/Content';

const switches = {
  Experimental: [
    {
      key: 'experimental.sessionWorkflow',
      name: 'Session Workflow Plan & Review',
      detail:
        'Review a plan as a graph of steps, then follow the agents that carry it out. This turns on the todo list too.',
    },
  ],
  Workflows: [
    {
      key: 'tools.workflowsEnabled',
      name: 'Let the model run workflows',
      detail: 'Adds the workflow tool, and a slash command for each saved workflow.',
    },
    {
      key: 'tools.workflowNameOnly',
      name: 'Saved workflows only',
      detail: 'In new sessions, the model may run workflows by name, and may not write its own.',
    },
  ],
};

export default function SettingsPage() {
  const workspace = useWorkspace();
  const { version } = useServer().data ?? {};
  const { theme } = usePreferences();
  useTitle('Settings');
  const { data, error, refetch } = useQuery({
    queryKey: ['settings', workspace],
    queryFn: () => get<ExplainSettingsResponse>(url`/v1/settings?workspace=${workspace}`),
  });
  const change = useMutation({
    mutationFn: ({ key, on }: { key: string; on: boolean }) =>
      post<SetSettingResponse>('/v1/settings', {
        workspace,
        scope: 'SCOPE_USER',
        key,
        // An explicit false would bar the Workflows page and the command line too, so that key is removed instead.
        valueJson: key === 'tools.workflowsEnabled' && !on ? '' : String(on),
      }),
    onSettled: () => refetch(),
  });
  const isOn = (key: string) =>
    change.isPending && change.variables.key === key
      ? change.variables.on
      : data?.settings?.find((setting) => setting.key === key)?.valueJson === 'true';

  return (
    <Page title="Settings" aside={<code className="muted">{version}</code>}>
      <div className="scroll padded">
        <div className="stack loose sheet measure">
          {!data && <Pending error={error} />}
          {data &&
            Object.entries(switches).map(([title, entries]) => (
              <Section key={title} title={title}>
                <div className="card divided">
                  {entries.map(({ key, name, detail }) => (
                    <Entry key={key} name={name} detail={detail}>
                      {(id) => (
                        <input
                          id={id}
                          type="checkbox"
                          role="switch"
                          className="switch"
                          checked={isOn(key)}
                          onChange={(event) => change.mutate({ key, on: event.target.checked })}
                        />
                      )}
                    </Entry>
                  ))}
                </div>
                {change.data?.warning && entries.some(({ key }) => key === change.variables.key) && (
                  <Notice tone="wait">{change.data.warning}</Notice>
                )}
              </Section>
            ))}
          <Section title="This device">
            <div className="card divided">
              <Entry name="Theme">
                {(id) => (
                  <select
                    id={id}
                    className="input"
                    value={theme}
                    onChange={(event) => usePreferences.setState({ theme: event.target.value as Theme })}
                  >
                    <option value="system">System</option>
                    <option value="light">Light</option>
                    <option value="dark">Dark</option>
                  </select>
                )}
              </Entry>
              <Entry name="Token" detail="Forget it, and this page asks for it again.">
                {() => <Button onClick={() => forgetToken({ refused: false })}>Forget</Button>}
              </Entry>
            </div>
          </Section>
          {data && <InForce workspace={workspace} explained={data} />}
        </div>
      </div>
    </Page>
  );
}

function Entry({
  name,
  detail,
  children,
}: {
  name: string;
  detail?: string;
  children: (controlId: string) => ReactNode;
}) {
  const id = useId();
  return (
    <div className="entry">
      <div className="grow">
        <label htmlFor={id}>
          <b>{name}</b>
        </label>
        {detail && <p className="muted">{detail}</p>}
      </div>
      {children(id)}
    </div>
  );
}

function InForce({
  workspace,
  explained: { settings = [], dropped = [], trusted },
}: {
  workspace: string;
  explained: ExplainSettingsResponse;
}) {
  return (
    <Section
      title="Workspace"
      aside={
        <span className="badge" data-tone={trusted ? 'good' : 'idle'}>
          {trusted ? 'Trusted' : 'Not trusted'}
        </span>
      }
    >
      <code className="verbatim">{workspace}</code>
      {!trusted && (
        <p className="muted">
          Its own settings can only tighten yours until you run <code>skein trust</code> there.
        </p>
      )}
      {dropped.map(({ key = '', reason, source }, index) => (
        <Notice key={index} tone="wait" title={`${key} is ignored`}>
          {reason}
          <code className="muted">{source}</code>
        </Notice>
      ))}
      <Fold summary="Settings in force">
        <div className="card table comparison">
          <table>
            <thead>
              <tr>
                <th>Key</th>
                <th>Value</th>
                <th>From</th>
              </tr>
            </thead>
            <tbody>
              {settings.map(
                ({ key, valueJson, sources, description, scope }) =>
                  valueJson && (
                    <tr key={key} title={description}>
                      <td>
                        <code>{key}</code>
                      </td>
                      <td>
                        <code>{valueJson}</code>
                      </td>
                      <td className="muted small">
                        {sources?.join(', ') || scope?.replace('SCOPE_', '').toLowerCase()}
                      </td>
                    </tr>
                  ),
              )}
            </tbody>
          </table>
        </div>
      </Fold>
    </Section>
  );
}
