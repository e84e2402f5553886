import { useVirtualizer } from '@tanstack/react-virtual';
import { SearchX } from 'lucide-react';
import { memo, useEffect, useMemo, useRef, useState, type KeyboardEvent } from 'react';
import type { Call } from '@/api/types';
import { formatDuration, toMillis } from '@/lib/format';
import { useNow, useQueryString } from '@/lib/hooks';
import { Clip, Elapsed, Empty } from '@/ui/Content';
import { Glyph, labelOf, toneOf, type State } from '@/ui/Status';
import {
  callNews,
  callSpan,
  callState,
  callTitle,
  costText,
  isLive,
  tokensText,
  totalTokens,
  whyLive,
  type RunView,
} from './model';
import { reuseBadge } from './reuse';

const ROW_HEIGHT = 48;
const filterStates: State[] = [
  'running',
  'waiting',
  'queued',
  'completed',
  'cached',
  'failed',
  'paused',
  'interrupted',
  'cancelled',
];

interface Props {
  view: RunView;
  selected: number | undefined;
  onSelect: (id: number) => void;
}

/** Every call on a time axis. Only the rows in view are in the DOM. */
export default function Timeline({ view: { run, calls }, selected, onSelect }: Props) {
  const [params, setParams] = useQueryString();
  const [search, setSearch] = useState('');
  const phase = params.get('phase') ?? '';
  const state = params.get('state') ?? '';
  const shown = useMemo(() => {
    const words = search.toLowerCase();
    return calls.filter(
      (call) =>
        (!phase || call.phase === phase) &&
        (!state || callState(call) === state) &&
        (!words || callTitle(call).toLowerCase().includes(words)),
    );
  }, [calls, phase, state, search]);

  const scroller = useRef<HTMLDivElement>(null);
  const list = useVirtualizer({
    count: shown.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => ROW_HEIGHT,
    overscan: 6,
  });
  const at = shown.findIndex((call) => call.id === selected);
  useEffect(() => {
    if (at >= 0) list.scrollToIndex(at);
  }, [list, at]);

  const now = useNow(isLive(run));
  const origin = toMillis(run.attemptTime) ?? 0;
  const lastNews = calls.reduce(
    (latest, call) => Math.max(latest, toMillis(call.endTime ?? call.startTime) ?? 0),
    origin + 1,
  );
  const end = Math.max(lastNews, isLive(run) ? now : (toMillis(run.endTime) ?? 0));

  function onKeyDown(event: KeyboardEvent) {
    const to = { ArrowUp: at - 1, ArrowDown: at + 1, PageUp: at - 10, PageDown: at + 10, Home: 0, End: Infinity }[
      event.key
    ];
    const call = to === undefined ? undefined : shown[Math.max(0, Math.min(to, shown.length - 1))];
    if (!call) return;
    event.preventDefault();
    onSelect(call.id ?? 0);
  }

  return (
    <div className="timeline fill" data-priced={Boolean(run.usage?.cost)}>
      <div className="row timeline-filters">
        <input
          className="input"
          type="search"
          aria-label="Filter by label"
          placeholder="Filter by label"
          value={search}
          onChange={(event) => setSearch(event.target.value)}
        />
        <select
          className="input"
          aria-label="State"
          value={state}
          onChange={(event) => setParams({ state: event.target.value || undefined })}
        >
          <option value="">Any state</option>
          {filterStates.map((one) => (
            <option key={one} value={one}>
              {labelOf(one)}
            </option>
          ))}
        </select>
        <select
          className="input"
          aria-label="Phase"
          value={phase}
          onChange={(event) => setParams({ phase: event.target.value || undefined })}
        >
          <option value="">Any phase</option>
          {run.phases?.map(
            ({ title }) =>
              title && (
                <option key={title} value={title}>
                  {title}
                </option>
              ),
          )}
        </select>
      </div>
      <div className="timeline-row timeline-head muted small" aria-hidden>
        <span>Agent</span>
        <span className="row timeline-track">
          <span className="grow">0</span>
          {formatDuration(end - origin)}
        </span>
        <span>Tokens</span>
        <span className="timeline-cost">Cost</span>
        <span>Time</span>
      </div>
      {shown.length === 0 && (
        <Empty icon={SearchX} title={calls.length > 0 ? 'No agent matches' : 'No agent has been dispatched'} />
      )}
      <div
        ref={scroller}
        className="scroll"
        hidden={shown.length === 0}
        role="listbox"
        aria-label="Agents"
        aria-activedescendant={at >= 0 ? `call-${selected ?? ''}` : undefined}
        tabIndex={0}
        onKeyDown={onKeyDown}
      >
        <div style={{ height: list.getTotalSize() }}>
          {list.getVirtualItems().map(({ index }) => {
            const call = shown[index];
            return (
              call && (
                <Row
                  key={call.id}
                  call={call}
                  index={index}
                  count={shown.length}
                  selected={index === at}
                  origin={origin}
                  end={end}
                  onSelect={onSelect}
                />
              )
            );
          })}
        </div>
      </div>
    </div>
  );
}

interface RowProps {
  call: Call;
  index: number;
  count: number;
  selected: boolean;
  origin: number;
  end: number;
  onSelect: (id: number) => void;
}

const Row = memo(function Row({ call, index, count, selected, origin, end, onSelect }: RowProps) {
  const state = callState(call);
  const span = callSpan(call);
  const queued = toMillis(call.queueTime) ?? origin;
  const why = reuseBadge(call) ?? whyLive(call);
  const percent = (time: number) => (100 * Math.max(0, time - origin)) / (end - origin);
  const extent = (from: number, to: number) => ({
    left: `${percent(from)}%`,
    width: `${percent(to) - percent(from)}%`,
  });
  return (
    <div
      id={`call-${call.id ?? ''}`}
      className="timeline-row"
      role="option"
      aria-selected={selected}
      aria-posinset={index + 1}
      aria-setsize={count}
      data-tone={toneOf(state)}
      style={{ height: ROW_HEIGHT, top: index * ROW_HEIGHT }}
      onClick={() => onSelect(call.id ?? 0)}
    >
      <span className="row">
        <Glyph state={state} />
        <span className="grow">
          <span className="row">
            <Clip className="name" text={callTitle(call)} />
            {why && (
              <span className="badge" data-tone="idle" title={call.liveDetail}>
                {why}
              </span>
            )}
          </span>
          <span className={`clip small ${call.error || call.waiting ? 'toned' : 'muted'}`}>{callNews(call)}</span>
        </span>
      </span>
      <span className="timeline-track">
        {state !== 'cached' && <span className="timeline-wait" style={extent(queued, span.start ?? span.end ?? end)} />}
        {state !== 'cached' && span.start !== undefined && (
          <span className="timeline-bar" style={extent(span.start, span.end ?? end)} />
        )}
      </span>
      <span className="muted figure">{totalTokens(call.usage) > 0 && tokensText(call.usage)}</span>
      <span className="muted figure timeline-cost">{costText(call.usage)}</span>
      <span className="muted figure">{state === 'cached' ? 'Reused' : <Elapsed {...span} />}</span>
    </div>
  );
});
