import { url } from '@/api/http';
import type { Owner } from '@/changes/data';
import type { RunView } from './model';

/** A run's changes are read again when its state changes, and when a call in a worktree ends. */
export function changesOwner({ run, calls }: Pick<RunView, 'run' | 'calls'>): Owner {
  const ended = calls.filter((call) => call.endTime && (call.worktree || call.kind === 'CALL_KIND_WORKTREE')).length;
  return { path: url`/v1/runs/${run.id}`, version: [run.attempt, run.status, ended].join(), run };
}
