import { ArrowUpRight } from 'lucide-react';
import { Link, useLocation } from 'wouter';
import { url } from '@/api/http';
import { useRunView } from '@/run/data';
import { progressText, runState, spendText } from '@/run/model';
import { RunPhases } from '@/run/Phases';
import { RunError } from '@/run/Problem';
import { RunGraph } from '@/run/RunGraph';
import { Pending } from '@/ui/Content';
import { Badge } from '@/ui/Status';

/** A run as the chat's `workflow` row shows it. */
export function InlineRun({ id }: { id: string }) {
  const { view, error } = useRunView(id);
  const [, navigate] = useLocation();
  if (!view) return <Pending error={error} />;
  const { run, calls } = view;

  return (
    <>
      <div className="row wrap">
        <Badge state={runState(run)} />
        <span className="muted small run-status">
          {progressText(run.agents)} agents · {spendText(run.usage)}
        </span>
        <Link className="button quiet" href={url`/runs/${id}`}>
          Open run
          <ArrowUpRight />
        </Link>
      </div>
      <RunPhases run={run} />
      <RunError run={run} />
      <RunGraph
        inline
        calls={calls}
        onSelectCall={(call) => navigate(url`/runs/${id}?call=${call}`)}
        onSelectPhase={(phase) => navigate(url`/runs/${id}?tab=timeline&phase=${phase}`)}
      />
    </>
  );
}
