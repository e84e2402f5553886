import type { Problem, Run } from '@/api/types';
import { baseName } from '@/lib/format';
import { Notice } from '@/ui/Content';

/** Why a run failed or paused. */
export function RunError({ run }: { run: Run }) {
  return (
    run.error && (
      <Notice tone={run.status === 'RUN_STATUS_FAILED' ? 'bad' : 'wait'}>
        {run.error}
        {run.problem && <Excerpt problem={run.problem} />}
      </Notice>
    )
  );
}

/** Where a script went wrong: the line, with the place marked. */
export function Excerpt({ problem: { file = '', line, column = 1, excerpt = '' } }: { problem: Problem }) {
  if (!line) return null;
  // Columns count code points.
  const characters = Array.from(excerpt);
  const at = Math.max(0, column - 1);
  return (
    <div className="code excerpt">
      <pre>
        <span className="muted" title={file}>{`${baseName(file)}:${line}:${column}\n`}</span>
        {characters.slice(0, at).join('')}
        <mark>{characters[at]}</mark>
        {characters.slice(at + 1).join('')}
      </pre>
    </div>
  );
}
