import { Workflow } from 'lucide-react';
import { useMemo } from 'react';
import type { Call } from '@/api/types';
import { Graph, type GraphNode } from '@/graph/Graph';
import { dotted, plural } from '@/lib/format';
import { Clip, Elapsed, Empty } from '@/ui/Content';
import { Glyph, labelOf, toneOf, type State, type Tone } from '@/ui/Status';
import { arrange, type Cluster } from './columns';
import { callNews, callSpan, callState, callTitle, spendText, totalTokens, whyLive } from './model';
import { reuseBadge } from './reuse';

interface Props {
  calls: Call[];
  selected?: number;
  inline?: boolean;
  onSelectCall: (id: number) => void;
  /** For a card that stands for many calls: their phase, if they share one. */
  onSelectPhase: (phase: string | undefined) => void;
}

export function RunGraph({ calls, selected, inline, onSelectCall, onSelectPhase }: Props) {
  const { bands, clusters } = useMemo(() => arrange(calls), [calls]);
  if (calls.length === 0) return <Empty icon={Workflow} title="No agent has been dispatched" />;

  const running = clusters.find((cluster) => cluster.calls.some((call) => call.status === 'CALL_STATUS_RUNNING'));
  return (
    <Graph
      label="Run graph"
      inline={inline}
      nodes={clusters.map(toNode)}
      bands={(bands.some((band) => band.title) ? bands : []).map(({ title, column, span, calls }) => ({
        column,
        span,
        content: (
          <>
            <h3 className="clip grow">{title || 'No phase'}</h3>
            <span className="muted small figure">
              {calls.filter((call) => ['completed', 'cached'].includes(callState(call))).length}/{calls.length}
            </span>
          </>
        ),
      }))}
      selected={clusters.find((cluster) => cluster.calls.some((call) => call.id === selected))?.id}
      locate={running && !inline ? { id: running.id, label: 'Locate running agent' } : undefined}
      onSelect={(id) => {
        const [first, ...others] = clusters.find((cluster) => cluster.id === id)?.calls ?? [];
        if (others.length === 0) onSelectCall(first?.id ?? 0);
        else onSelectPhase(others.every((call) => call.phase === first?.phase) ? first?.phase : undefined);
      }}
    />
  );
}

function toNode({ id, column, calls, after }: Cluster): GraphNode {
  const [call] = calls;
  if (call && calls.length === 1) {
    return { id, column, after, height: 82, tone: toneOf(callState(call)), content: <CallCard call={call} /> };
  }
  const states = calls.map(callState);
  const state =
    (['waiting', 'running', 'queued', 'failed', 'paused', 'interrupted', 'cancelled', 'completed'] as const).find(
      (one) => states.includes(one),
    ) ?? 'cached';
  const { height } = weaveGrid(calls.length);
  return {
    id,
    column,
    after,
    height: height + 72,
    tone: toneOf(state),
    content: <WeaveCard state={state} states={states} />,
  };
}

function CallCard({ call }: { call: Call }) {
  const why = reuseBadge(call) ?? whyLive(call);
  return (
    <>
      <span className="row">
        <Glyph state={callState(call)} />
        <Clip className="name grow" text={callTitle(call)} />
        <span className="small muted figure">
          {call.status === 'CALL_STATUS_CACHED' ? 'Reused' : <Elapsed {...callSpan(call)} />}
        </span>
      </span>
      <span className={`clip small ${call.error || call.waiting ? 'toned' : 'muted'}`}>
        {callNews(call) || '\u00a0'}
      </span>
      <span className="clip small muted figure">{dotted(why, totalTokens(call.usage) && spendText(call.usage))}</span>
    </>
  );
}

const WEAVE_WIDTH = 190;

function weaveGrid(count: number) {
  const across = Math.max(12, Math.ceil(Math.sqrt(count) / 4) * 4);
  const pitch = WEAVE_WIDTH / across;
  return { across, pitch, height: Math.ceil(Math.ceil(count / across) * pitch) };
}

/** A stitch for each call. All stitches of a colour are one dashed path, so the DOM stays small for any count. */
function WeaveCard({ state, states }: { state: State; states: State[] }) {
  const { across, pitch, height } = weaveGrid(states.length);
  const tones = states.map(toneOf);
  const paths = new Map<Tone, string>();
  let start = 0;
  for (const [index, tone] of tones.entries()) {
    if (tones[index + 1] === tone && (index + 1) % across !== 0) continue;
    const segment = `M${(start % across) * pitch} ${(Math.floor(start / across) + 0.4) * pitch}h${(index - start + 0.8) * pitch}`;
    paths.set(tone, (paths.get(tone) ?? '') + segment);
    start = index + 1;
  }
  const tally = (['failed', 'waiting', 'running', 'queued'] as const).map((one) => {
    const count = states.filter((other) => other === one).length;
    return count && `${count} ${labelOf(one).toLowerCase()}`;
  });
  return (
    <>
      <span className="row">
        <Glyph state={state} />
        <b>{plural(states.length, 'call')}</b>
      </span>
      <span className="clip small muted figure">{dotted(...tally) || labelOf(state)}</span>
      <svg
        className="weave"
        width={WEAVE_WIDTH}
        height={height}
        strokeWidth={pitch * 0.75}
        strokeDasharray={`${pitch * 0.75} ${pitch * 0.25}`}
        aria-hidden
      >
        {[...paths].map(([tone, path]) => (
          <path key={tone} data-tone={tone} d={path} />
        ))}
      </svg>
    </>
  );
}
