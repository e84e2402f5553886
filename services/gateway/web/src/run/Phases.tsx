import type { Run } from '@/api/types';
import { isLive } from './model';

/** A script can enter a new phase for each item, and the graph has them all. */
const MAX_PHASES = 24;

/** The phases that the script declares, reached or not, and then any others that it has entered. */
export function RunPhases({ run }: { run: Run }) {
  const reached = new Set(run.phases?.map(({ title }) => title));
  const titles = [...new Set([...(run.meta?.phases ?? []).map(({ title }) => title), ...reached])].filter(Boolean);
  if (!run.meta?.phases?.length) return null;
  return (
    <ol className="phases" aria-label="Phases">
      {titles.slice(0, MAX_PHASES).map((title) => (
        <li
          key={title}
          data-progress={reached.has(title) ? 'reached' : 'ahead'}
          aria-current={isLive(run) && title === run.currentPhase ? 'step' : undefined}
        >
          <span className="clip">{title}</span>
          {!reached.has(title) && <span className="unseen"> (not reached)</span>}
        </li>
      ))}
    </ol>
  );
}
