import { useMutation, useQuery } from '@tanstack/react-query';
import { useState } from 'react';
import { get, url } from '@/api/http';
import type { ListWorkflowsResponse } from '@/api/types';
import { useWorkspace } from '@/api/workspace';
import { argsProblem, AttemptFields, toPolicy, type AttemptForm } from '@/run/AttemptFields';
import { Dialog } from '@/ui/Dialog';
import { createTrigger, newSecret } from './data';

interface Props {
  /** A webhook has a secret. */
  onCreated: (id: string | undefined, secret: string | undefined) => void;
  onClose: () => void;
}

export function NewTriggerDialog({ onCreated, onClose }: Props) {
  const workspace = useWorkspace();
  const catalog = useQuery({
    queryKey: ['trigger-workflows', workspace],
    queryFn: () => get<ListWorkflowsResponse>(url`/v1/workflows?workspace=${workspace}`),
  });
  const [attempt, setAttempt] = useState<AttemptForm>({ args: '', approvalMode: '', maxCost: '', maxTokens: '' });
  const [form, setForm] = useState({
    name: '',
    workflow: '',
    kind: 'schedule',
    cron: '0 3 * * *',
    timeZone: Intl.DateTimeFormat().resolvedOptions().timeZone,
    gitRef: '',
  });
  const bind = (field: keyof typeof form) => ({
    value: form[field],
    onChange: (event: { target: { value: string } }) => setForm({ ...form, [field]: event.target.value }),
  });
  const isWebhook = form.kind === 'webhook';

  const { mutate, isPending, error } = useMutation({
    meta: { showsError: true },
    async mutationFn() {
      const { name, workflow, cron, timeZone, gitRef } = form;
      const secret = isWebhook ? newSecret() : undefined;
      const cause = isWebhook ? { webhook: {} } : { schedule: { cron, timeZone }, argsJson: attempt.args.trim() };
      const policy = { ...toPolicy(attempt), attended: false };
      const spec = { name, workflow, gitRef: gitRef.trim(), policy, ...cause };
      const { trigger } = await createTrigger({ workspace, secret, spec });
      onCreated(trigger?.id, secret);
    },
  });
  return (
    <Dialog
      title="New trigger"
      confirm="Create"
      disabled={isPending || (!isWebhook && Boolean(argsProblem(attempt)))}
      error={error ?? catalog.error}
      onSubmit={mutate}
      onClose={onClose}
    >
      <div className="fields">
        <label className="field">
          <span>Name</span>
          <input className="input" required autoComplete="off" autoCapitalize="off" {...bind('name')} />
        </label>
        <label className="field">
          <span>Workflow</span>
          <select className="input" required {...bind('workflow')}>
            <option value="">Choose one</option>
            {catalog.data?.workflows?.map(({ name }) => (
              <option key={name}>{name}</option>
            ))}
          </select>
        </label>
        <label className="field">
          <span>Fires</span>
          <select className="input" {...bind('kind')}>
            <option value="schedule">On a schedule</option>
            <option value="webhook">From a webhook</option>
          </select>
        </label>
      </div>
      {isWebhook ? (
        <p className="muted small">Each signed delivery starts a run, whose args are its body.</p>
      ) : (
        <div className="fields">
          <label className="field">
            <span>Cron expression</span>
            <input className="input mono" required spellCheck={false} {...bind('cron')} />
          </label>
          <label className="field">
            <span>Time zone</span>
            <input className="input" list="time-zones" placeholder="UTC" {...bind('timeZone')} />
          </label>
          <datalist id="time-zones">
            {Intl.supportedValuesOf('timeZone').map((zone) => (
              <option key={zone} value={zone} />
            ))}
          </datalist>
        </div>
      )}
      <label className="field">
        <span>Git ref to fetch</span>
        <input className="input" placeholder="None: work in the project’s folder" {...bind('gitRef')} />
      </label>
      <AttemptFields
        form={attempt}
        withoutArgs={isWebhook}
        unchosenMode="As in the settings"
        onChange={(edit) => setAttempt({ ...attempt, ...edit })}
      />
    </Dialog>
  );
}
