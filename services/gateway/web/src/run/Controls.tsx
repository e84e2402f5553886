import { useMutation } from '@tanstack/react-query';
import { Columns2, Pause, Play, RotateCcw, SlidersHorizontal, Square, Trash2 } from 'lucide-react';
import { useState } from 'react';
import { useLocation } from 'wouter';
import { remove, url } from '@/api/http';
import { useCaller } from '@/api/server';
import type { DeleteRunResponse, Run } from '@/api/types';
import { announceKept } from '@/changes/data';
import { Button, IconButton } from '@/ui/Button';
import { DeleteDialog } from '@/ui/Dialog';
import { toast } from '@/ui/Toasts';
import { noteRuns, postRun } from './data';
import { capReached, isLive, isUnfinished, runState } from './model';
import { Rerun } from './Rerun';
import { ReportButton } from './ReportButton';
import { changedFiles, type ResumeDraft } from './ResumeDialog';
import { ExportButton } from './Transfer';

type Action = 'pause' | 'cancel' | 'resume' | 'retry';

/** The actions that fit the run's status. */
export function Controls({ run, onResumeDialog }: { run: Run; onResumeDialog: (draft: ResumeDraft) => void }) {
  const [, navigate] = useLocation();
  const [deleting, setDeleting] = useState(false);
  const { mayControl } = useCaller();
  const { mutate, isPending } = useMutation({
    meta: { showsError: true },
    mutationFn: (action: Action) =>
      postRun(
        url`/v1/runs/${run.id}/${action}`,
        action === 'pause' || action === 'cancel' ? {} : { policy: { attended: true } },
      ),
    onError(error) {
      const changed = changedFiles(error);
      if (changed) onResumeDialog({ changed });
      else toast(error.message);
    },
  });
  const act = (action: Action) => ({ disabled: isPending, onClick: () => mutate(action) });
  const state = runState(run);
  const needsChoice = capReached(run) || Boolean(run.heldCommands?.length);

  async function erase() {
    const { keptWorktrees = [], setAside } = await remove<DeleteRunResponse>(url`/v1/runs/${run.id}`);
    announceKept(
      keptWorktrees.map(({ path = '' }) => path),
      setAside,
    );
    navigate('/workflows?tab=history', { replace: true });
    noteRuns({ deletedIds: [run.id ?? ''] });
  }

  const forAnyone = (
    <>
      <IconButton icon={Columns2} label="Compare runs" onClick={() => navigate(url`/workflows/compare?a=${run.id}`)} />
      <ReportButton id={run.id ?? ''} />
      <ExportButton id={run.id ?? ''} />
    </>
  );
  if (!mayControl(run.owner)) return !isLive(run) && <div className="row tight">{forAnyone}</div>;
  return (
    <div className="row wrap run-controls">
      {run.status === 'RUN_STATUS_RUNNING' && (
        <Button icon={Pause} {...act('pause')}>
          Pause
        </Button>
      )}
      {['paused', 'interrupted', 'cancelled'].includes(state) && (
        <Button
          icon={Play}
          variant="primary"
          {...(needsChoice ? { onClick: () => onResumeDialog({}) } : act('resume'))}
        >
          Resume
        </Button>
      )}
      {['failed', 'partial'].includes(state) && (
        <Button icon={RotateCcw} variant="primary" title="Keep finished work, and try the rest again" {...act('retry')}>
          Retry
        </Button>
      )}
      {isUnfinished(run) ? (
        <Button icon={Square} {...act('cancel')}>
          Stop
        </Button>
      ) : (
        <Rerun run={run} />
      )}
      {!isLive(run) && (
        <div className="row tight">
          <IconButton icon={SlidersHorizontal} label="Resume with changes" onClick={() => onResumeDialog({})} />
          {forAnyone}
          <IconButton icon={Trash2} label="Delete run" onClick={() => setDeleting(true)} />
        </div>
      )}
      {deleting && (
        <DeleteDialog noun="run" erase={erase} onClose={() => setDeleting(false)}>
          Its result and transcripts are erased, and it can no longer be resumed.
        </DeleteDialog>
      )}
    </div>
  );
}
