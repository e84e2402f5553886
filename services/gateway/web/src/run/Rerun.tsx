import { useMutation } from '@tanstack/react-query';
import { Repeat } from 'lucide-react';
import { useState } from 'react';
import { useLocation } from 'wouter';
import { errorDetail, url } from '@/api/http';
import { modeName } from '@/api/modes';
import { useAllowedModes } from '@/api/settings';
import type { RerunRunRequest, Run } from '@/api/types';
import { Button } from '@/ui/Button';
import { Dialog } from '@/ui/Dialog';
import { toast } from '@/ui/Toasts';
import { postRun } from './data';

function useRerun(run: Run, onError?: (error: Error) => void) {
  const [, navigate] = useLocation();
  return useMutation({
    meta: { showsError: true },
    mutationFn: (request: RerunRunRequest) => postRun(url`/v1/runs/${run.id}/rerun`, request),
    onSuccess: (next) => navigate(url`/runs/${next.id}`),
    onError,
  });
}

/** Starts a new run like this one. If its file has been edited, it first asks which script to run, and in which mode. */
export function Rerun({ run }: { run: Run }) {
  const [edited, setEdited] = useState(false);
  const { mutate, isPending } = useRerun(run, (error) => {
    if (errorDetail(error, 'skein.runner.v1.EditedScript')) setEdited(true);
    else toast(error.message);
  });
  return (
    <>
      <Button
        icon={Repeat}
        title={`Start a new run with the same script, args and approvals (${modeName(run.approvalMode) ?? ''})`}
        disabled={isPending}
        onClick={() => mutate({ policy: { attended: true }, ifEdited: 'IF_EDITED_REFUSE' })}
      >
        Rerun
      </Button>
      {edited && <EditedDialog run={run} onClose={() => setEdited(false)} />}
    </>
  );
}

function EditedDialog({ run, onClose }: { run: Run; onClose: () => void }) {
  const modes = useAllowedModes();
  const [recorded, setRecorded] = useState(false);
  // A looser mode was chosen for the script as it was, so it is not taken for granted.
  const [approvalMode, setApprovalMode] = useState(run.approvalMode === 'plan' ? 'plan' : 'default');
  const { mutate, isPending, error } = useRerun(run);
  const version = (isRecorded: boolean, text: string) => (
    <label className="row">
      <input type="radio" name="version" checked={recorded === isRecorded} onChange={() => setRecorded(isRecorded)} />
      {text}
    </label>
  );
  return (
    <Dialog
      title="The script has been edited since this run"
      confirm="Rerun"
      disabled={isPending}
      error={error}
      onSubmit={() =>
        mutate({ policy: { attended: true, approvalMode }, ifEdited: recorded ? 'IF_EDITED_RUN_RECORDED' : undefined })
      }
      onClose={onClose}
    >
      <code className="muted verbatim">{run.scriptPath}</code>
      <fieldset className="stack" aria-label="Script">
        {version(false, 'Run the file as it is now')}
        {version(true, 'Run the script as it was')}
      </fieldset>
      <label className="field">
        <span>Approvals</span>
        <select className="input" value={approvalMode} onChange={(event) => setApprovalMode(event.target.value)}>
          {modes.map((mode) => (
            <option key={mode} value={mode}>
              {modeName(mode)}
              {mode === run.approvalMode && ' (as before)'}
            </option>
          ))}
        </select>
      </label>
    </Dialog>
  );
}
