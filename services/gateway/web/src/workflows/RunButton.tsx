import { useMutation } from '@tanstack/react-query';
import { Play } from 'lucide-react';
import { useState } from 'react';
import { useLocation } from 'wouter';
import { errorDetail, url } from '@/api/http';
import { useCaller } from '@/api/server';
import type { StartRunRequest, Workflow } from '@/api/types';
import { useWorkspace } from '@/api/workspace';
import { argsProblem, AttemptFields, toPolicy, type AttemptForm } from '@/run/AttemptFields';
import { postRun } from '@/run/data';
import { Excerpt } from '@/run/Problem';
import { Button } from '@/ui/Button';
import { Dialog } from '@/ui/Dialog';

export function RunButton({ workflow, primary }: { workflow: Workflow; primary?: boolean }) {
  const [open, setOpen] = useState(false);
  if (useCaller().isViewer) return null;
  return (
    <>
      <Button
        icon={Play}
        variant={primary ? 'primary' : undefined}
        aria-label={`Run ${workflow.name ?? ''}`}
        onClick={() => setOpen(true)}
      >
        Run
      </Button>
      {open && <RunDialog workflow={workflow} onClose={() => setOpen(false)} />}
    </>
  );
}

function RunDialog({ workflow: { name = '', meta }, onClose }: { workflow: Workflow; onClose: () => void }) {
  const workspace = useWorkspace();
  const [, navigate] = useLocation();
  const [form, setForm] = useState<AttemptForm>({ args: '', approvalMode: '', maxCost: '', maxTokens: '' });
  const { mutate, isPending, error } = useMutation({
    meta: { showsError: true },
    mutationFn: () =>
      postRun('/v1/runs', {
        workspace,
        script: { name },
        argsJson: form.args.trim(),
        policy: toPolicy(form),
      } satisfies StartRunRequest),
    onSuccess: (run) => navigate(url`/runs/${run.id}`),
  });
  return (
    <Dialog
      title={`Run ${name}`}
      confirm="Start run"
      disabled={isPending || Boolean(argsProblem(form))}
      error={error}
      onSubmit={mutate}
      onClose={onClose}
    >
      {meta?.description && <p className="muted verbatim">{meta.description}</p>}
      {meta?.whenToUse && <p className="muted verbatim">{meta.whenToUse}</p>}
      <AttemptFields form={form} unchosenMode="From settings" onChange={(edit) => setForm({ ...form, ...edit })} />
      <Excerpt problem={errorDetail(error, 'skein.script.v1.Problem') ?? {}} />
    </Dialog>
  );
}
