import { lazy, Suspense, useCallback, useState } from 'react';
import { Link } from 'wouter';
import { url } from '@/api/http';
import { useCaller } from '@/api/server';
import type { Run } from '@/api/types';
import { useFollowWorkspace } from '@/api/workspace';
import { formatCost, formatCount, formatMoment } from '@/lib/format';
import { NARROW, useMedia, useNewRequest, useQueryString, useTitle } from '@/lib/hooks';
import { Page } from '@/shell/Page';
import { Boundary } from '@/ui/Boundary';
import { Elapsed, Facts, Pending } from '@/ui/Content';
import { Badge, Strand } from '@/ui/Status';
import { Tabs, type Tab } from '@/ui/Tabs';
import { changesOwner } from './changes';
import { Controls } from './Controls';
import { useRunView, useRunWatch } from './data';
import { costText, countParts, isLive, progressText, runSpan, runState, tokensText, type RunView } from './model';
import { Failures, Result, Script } from './Output';
import { RunPhases } from './Phases';
import { RunError } from './Problem';
import { Requests } from './Requests';
import { ResumeDialog, type ResumeDraft } from './ResumeDialog';
import { savingText } from './reuse';
import { RunGraph } from './RunGraph';

const CallPanel = lazy(() => import('./CallPanel'));
const ChangesTab = lazy(() => import('@/changes/ChangesTab'));
const Logs = lazy(() => import('./Logs'));
const Timeline = lazy(() => import('./Timeline'));

const parent = { href: '/workflows', title: 'Workflows' };

export default function RunPage({ id }: { id: string }) {
  const { view, error } = useRunView(id);
  useRunWatch(view?.run.workspace);
  useFollowWorkspace(view?.run.workspace);
  useTitle(view?.run.name);
  if (!view)
    return (
      <Page parent={parent} title={id}>
        <Pending error={error} />
      </Page>
    );
  return <LoadedRun view={view} />;
}

function LoadedRun({ view }: { view: RunView }) {
  const { run, calls, logs } = view;
  const [params, setParams] = useQueryString();
  const [resuming, setResuming] = useState<ResumeDraft>();
  const select = useCallback((call: number | undefined) => setParams({ call: call?.toString() }), [setParams]);
  const selected = calls.find((call) => String(call.id) === params.get('call'));
  const panelCoversPage = useMedia(NARROW);
  useNewRequest(run.requests?.at(-1)?.id, () => panelCoversPage && select(undefined));

  const tabs: Tab<string>[] = [
    { id: 'graph', label: 'Graph' },
    { id: 'timeline', label: 'Timeline' },
    { id: 'result', label: 'Result' },
    { id: 'changes', label: 'Changes' },
    { id: 'logs', label: 'Logs', count: logs.length || undefined },
    { id: 'failures', label: 'Failures', count: run.failureCount || undefined, tone: 'bad' },
    { id: 'script', label: 'Script' },
  ];
  const tab = tabs.find(({ id }) => id === params.get('tab'))?.id ?? 'graph';

  return (
    <>
      <Page parent={parent} title={run.name ?? ''} aside={<code className="muted wide-only">{run.id}</code>}>
        <div className="stack run-head">
          <div className="row wrap">
            <div className="row run-status" role="status" aria-label="Run status">
              <Badge state={runState(run)} />
              <span className="muted clip">
                {isLive(run) && run.currentPhase ? run.currentPhase : run.meta?.description}
              </span>
            </div>
            <Controls run={run} onResumeDialog={setResuming} />
          </div>
          <Strand parts={countParts(run.agents)} label={`${progressText(run.agents)} agents done`} />
          <RunPhases run={run} />
          <Totals run={run} />
          <RunError run={run} />
          <Requests run={run} />
        </div>
        <div className="tab-bar">
          <Tabs label="Run" tabs={tabs} selected={tab} onSelect={(id) => setParams({ tab: id })} />
        </div>
        <div className="fill run-body" role="tabpanel" aria-label={tab}>
          <Boundary key={tab}>
            {tab === 'graph' && (
              <RunGraph
                calls={calls}
                selected={selected?.id}
                onSelectCall={select}
                onSelectPhase={(phase) => setParams({ tab: 'timeline', phase: phase || undefined }, { push: true })}
              />
            )}
            {tab === 'timeline' && <Timeline view={view} selected={selected?.id} onSelect={select} />}
            {tab === 'result' && <Result run={run} />}
            {tab === 'changes' && <ChangesTab owner={changesOwner(view)} />}
            {tab === 'logs' && <Logs run={run} logs={logs} />}
            {tab === 'failures' && <Failures run={run} onSelect={select} />}
            {tab === 'script' && <Script run={run} />}
          </Boundary>
        </div>
      </Page>
      {selected && (
        <Suspense>
          <CallPanel
            key={`${run.attempt ?? 0}/${selected.id ?? 0}`}
            view={view}
            call={selected}
            onSelect={select}
            onRunAgain={(id) => setResuming({ fresh: [String(id)] })}
          />
        </Suspense>
      )}
      {resuming && <ResumeDialog view={view} draft={resuming} onClose={() => setResuming(undefined)} />}
    </>
  );
}

function Totals({ run }: { run: Run }) {
  const { agents, usage, caps, attempt = 1, origin, sourceRunId } = run;
  const [maxTokens, maxCost] = [Number(caps?.maxTotalTokens ?? 0), Number(caps?.maxCost ?? 0)];
  const cost = costText(usage);
  const { mayControl } = useCaller();
  return (
    <Facts
      facts={{
        Agents: progressText(agents),
        Reused: agents?.cached || undefined,
        Tokens: tokensText(usage) + (maxTokens ? ` of ${formatCount(maxTokens)}` : ''),
        Cost: maxCost ? `${cost ?? '0'} of ${formatCost(maxCost)}` : cost,
        Saved: savingText(run.reused),
        'Reuse would have saved': savingText(run.reusable),
        Time: runSpan(run).start !== undefined && <Elapsed {...runSpan(run)} />,
        Attempts: attempt > 1 && attempt,
        Started: formatMoment(run.createTime),
        From: origin?.sessionId && mayControl(run.owner) && (
          <Link className="link" href={url`/session/${origin.sessionId}`}>
            Session
          </Link>
        ),
        'Rerun of': sourceRunId && (
          <Link className="link" href={url`/workflows/compare?a=${sourceRunId}&b=${run.id}`}>
            {sourceRunId}
          </Link>
        ),
      }}
    />
  );
}
