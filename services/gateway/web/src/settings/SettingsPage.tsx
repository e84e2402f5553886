import { useMutation } from '@tanstack/react-query';
import { useId, type ReactNode } from 'react';
import { post } from '@/api/http';
import { useCaller, usePreferences, useServer, type Theme } from '@/api/server';
import { describeOrigin, isFixed, useSetting, useSettings } from '@/api/settings';
import { forgetToken, useToken } from '@/api/token';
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
  const { token } = useToken();
  useTitle('Settings');
  const { data, error } = useSettings();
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
                    <Switch key={key} settingKey={key} name={name} detail={detail} />
                  ))}
                </div>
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
              {token && (
                <Entry name="Token" detail="Forget it, and every tab of this browser asks for it again.">
                  {() => <Button onClick={() => forgetToken({ refused: false })}>Forget</Button>}
                </Entry>
              )}
            </div>
          </Section>
          {data && <InForce workspace={workspace} explained={data} />}
        </div>
      </div>
    </Page>
  );
}

const WORKFLOWS = 'tools.workflowsEnabled';

/** Edits the user's settings. It cannot be moved where that would have no effect, and then says why. */
function Switch({ settingKey: key, name, detail }: { settingKey: string; name: string; detail: string }) {
  const workspace = useWorkspace();
  const { refetch } = useSettings();
  const setting = useSetting(key) ?? {};
  const { isAdmin } = useCaller();
  const store = (valueJson: string) =>
    post<SetSettingResponse>('/v1/settings', { workspace, scope: 'SCOPE_USER', key, valueJson });
  const change = useMutation({
    async mutationFn(on: boolean) {
      if (on || key !== WORKFLOWS) return store(String(on));
      // An explicit false bars the Workflows page and the command line too, so it is the last resort.
      const removed = await store('');
      return removed.setting?.valueJson === 'true' ? store('false') : removed;
    },
    onSettled: () => refetch(),
  });

  const fixed = isFixed(setting);
  const barsHosts = key === WORKFLOWS && setting.valueJson === 'false' && setting.scope !== 'SCOPE_DEFAULT';
  const note = [
    fixed ? `Fixed by ${describeOrigin(setting)}.` : !isAdmin && 'Only an admin can change this.',
    setting.scope === 'SCOPE_SYSTEM_DEFAULTS' && `Set by ${describeOrigin(setting)}.`,
    barsHosts && 'The Workflows page and the command line cannot start workflows either.',
    change.data?.warning,
  ];
  return (
    <Entry name={name} detail={detail} note={note.filter(Boolean).join(' ')}>
      {(id) => (
        <input
          id={id}
          type="checkbox"
          role="switch"
          className="switch"
          disabled={fixed || !isAdmin}
          checked={change.isPending ? change.variables : setting.valueJson === 'true'}
          onChange={(event) => change.mutate(event.target.checked)}
        />
      )}
    </Entry>
  );
}

function Entry({
  name,
  detail,
  note,
  children,
}: {
  name: string;
  detail?: string;
  note?: string;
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
        {note && (
          <p className="small toned verbatim" data-tone="wait">
            {note}
          </p>
        )}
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
