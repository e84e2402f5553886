import { FileCode } from 'lucide-react';
import { Link } from 'wouter';
import { url } from '@/api/http';
import type { ListWorkflowsResponse, Run, Workflow } from '@/api/types';
import { dotted, formatMoment, plural } from '@/lib/format';
import { runState } from '@/run/model';
import { Empty, Fold, Notice } from '@/ui/Content';
import { Glyph, labelOf } from '@/ui/Status';
import { RunButton } from './RunButton';

export function Catalog({
  catalog: { workflows = [], skipped = [] },
  runs,
}: {
  catalog: ListWorkflowsResponse;
  runs: Run[];
}) {
  return (
    <>
      {workflows.length === 0 && (
        <Empty icon={FileCode} title="No saved workflows">
          Put a script in <code>.qwen/workflows</code> or <code>.claude/workflows</code>, or start one with{' '}
          <code>skein new</code>.
        </Empty>
      )}
      <ul className="catalog">
        {workflows.map((workflow) => {
          const recent = runs.filter((run) => run.name === workflow.name).slice(0, 5);
          const href = url`/workflows/saved?name=${workflow.name}`;
          return (
            <li key={workflow.name} className="card stack">
              <div className="row">
                <h2 className="clip grow">
                  <Link href={href}>{workflow.name}</Link>
                </h2>
                <Origin workflow={workflow} />
              </div>
              <p className="muted clamp">{workflow.meta?.description || 'No description'}</p>
              <Phases workflow={workflow} />
              <footer className="row">
                <div className="row grow small muted">
                  {recent.length > 0 ? 'Recent' : 'No recent runs'}
                  {recent.map((run) => (
                    <Link
                      key={run.id}
                      className="row"
                      href={url`/runs/${run.id}`}
                      aria-label={dotted(labelOf(runState(run)), formatMoment(run.createTime))}
                    >
                      <Glyph state={runState(run)} />
                    </Link>
                  ))}
                </div>
                <Link className="button quiet" href={href}>
                  Source
                </Link>
                <RunButton workflow={workflow} />
              </footer>
            </li>
          );
        })}
      </ul>
      {skipped.length > 0 && (
        <Fold summary={<span className="muted">{plural(skipped.length, 'file')} skipped</span>}>
          {skipped.map(({ path, reason }) => (
            <Notice key={path} tone="wait" title={path}>
              {reason}
            </Notice>
          ))}
        </Fold>
      )}
    </>
  );
}

const tiers: Partial<Record<string, string>> = {
  TIER_PROJECT: 'Project',
  TIER_USER: 'User',
  TIER_BUILT_IN: 'Built in',
};

export function Origin({
  workflow: { tier = 'TIER_UNSPECIFIED', extension, consentOutdated },
}: {
  workflow: Workflow;
}) {
  return (
    <span className="badge" data-tone={consentOutdated ? 'wait' : 'idle'}>
      {dotted(tiers[tier] ?? extension, consentOutdated && 'Changed since consent')}
    </span>
  );
}

export function Phases({ workflow }: { workflow: Workflow }) {
  const phases = workflow.meta?.phases ?? [];
  return (
    phases.length > 0 && (
      <ol className="phases" aria-label="Phases">
        {phases.map(({ title, detail }, index) => (
          <li key={index} title={detail}>
            <span className="clip">{title}</span>
          </li>
        ))}
      </ol>
    )
  );
}
