import { Link } from 'wouter';
import { url } from '@/api/http';
import type { Run } from '@/api/types';
import { dotted, formatMoment } from '@/lib/format';
import { costText, countParts, isLive, progressText, runSpan, runState, tokensText } from '@/run/model';
import { Elapsed } from '@/ui/Content';
import { Glyph, labelOf, Strand } from '@/ui/Status';

interface Props {
  runs: Run[];
  /** With this, rows have a box to tick. */
  picking?: { picked: string[]; toggle: (id: string) => void };
}

export function RunList({ runs, picking }: Props) {
  return (
    <ul className="card divided run-list">
      {runs.map((run) => {
        const { id = '' } = run;
        const state = runState(run);
        const cost = costText(run.usage);
        return (
          <li key={id} className="entry run-row">
            {picking && (
              <input
                type="checkbox"
                aria-label={`Compare ${id}`}
                checked={picking.picked.includes(id)}
                onChange={() => picking.toggle(id)}
              />
            )}
            <Glyph state={state} />
            <div className="grow">
              <Link className="clip" href={url`/runs/${id}`}>
                <b>{run.name}</b> <code className="muted wide-only">{id}</code>
              </Link>
              <p className="clip small muted">
                {dotted(
                  labelOf(state),
                  run.requests?.length && 'Needs an answer',
                  isLive(run) && run.currentPhase,
                  run.error,
                )}
              </p>
            </div>
            <div className="stack run-progress">
              <span className="small muted figure">{progressText(run.agents)} agents</span>
              <Strand parts={countParts(run.agents)} label="Progress" />
            </div>
            <div className="run-figure run-spend small muted figure">
              <span>{tokensText(run.usage)} tokens</span>
              {cost && <span>cost {cost}</span>}
            </div>
            <div className="run-figure small muted figure">
              <time dateTime={run.createTime}>{formatMoment(run.createTime)}</time>
              <span>
                <Elapsed {...runSpan(run)} />
              </span>
            </div>
          </li>
        );
      })}
    </ul>
  );
}
