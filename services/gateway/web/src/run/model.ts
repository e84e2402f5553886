import type { AgentCounts, Call, CallStatus, LiveReason, LogLine, Run, RunEvent, RunStatus, Usage } from '@/api/types';
import { dotted, formatCost, formatCount, toMillis } from '@/lib/format';
import type { State } from '@/ui/Status';

export interface RunView {
  run: Run;
  /** In id order. */
  calls: Call[];
  logs: LogLine[];
}

/** Folds events into a view. Calls and logs that did not change keep their identity, so their rows need not render. */
export function applyEvents(view: RunView, events: RunEvent[]): RunView {
  let { run, calls, logs } = view;
  const changed = new Map<number | undefined, Call>();
  let added: LogLine[] = [];
  for (const event of events) {
    if (event.run && (event.run.attempt ?? 0) > (run.attempt ?? 0)) {
      [calls, logs, added] = [[], [], []];
      changed.clear();
    }
    run = event.run ?? run;
    if (event.call) changed.set(event.call.id, event.call);
    if (event.log) added.push(event.log);
  }
  if (changed.size > 0) {
    const updated = calls.map((call) => {
      const next = changed.get(call.id);
      changed.delete(call.id);
      return next ?? call;
    });
    calls = changed.size > 0 ? [...updated, ...changed.values()].sort((a, b) => (a.id ?? 0) - (b.id ?? 0)) : updated;
  }
  return { run, calls, logs: added.length > 0 ? logs.concat(added) : logs };
}

const runStates: Record<RunStatus, State> = {
  RUN_STATUS_UNSPECIFIED: 'queued',
  RUN_STATUS_RUNNING: 'running',
  RUN_STATUS_PAUSING: 'pausing',
  RUN_STATUS_PAUSED: 'paused',
  RUN_STATUS_COMPLETED: 'completed',
  RUN_STATUS_FAILED: 'failed',
  RUN_STATUS_CANCELLED: 'cancelled',
  RUN_STATUS_INTERRUPTED: 'interrupted',
};

export function runState(run: Run): State {
  const state = runStates[run.status ?? 'RUN_STATUS_UNSPECIFIED'];
  if (state === 'completed' && run.failureCount) return 'partial';
  return state === 'running' && run.requests?.length ? 'waiting' : state;
}

export const isLive = (run: Run): boolean => run.status === 'RUN_STATUS_RUNNING' || run.status === 'RUN_STATUS_PAUSING';

/** Live, or stopped in a way that expects a resume. */
export const isUnfinished = (run: Run): boolean => isLive(run) || run.status === 'RUN_STATUS_PAUSED';

export const isNewer = (run: Run, than: Run): boolean => Number(run.cursor ?? 0) > Number(than.cursor ?? 0);

/** A span as long as all attempts together, which is what the usage covers too. */
export function runSpan(run: Run): { start: number | undefined; end: number | undefined } {
  const end = toMillis(run.endTime);
  const start = isLive(run) || end ? toMillis(run.attemptTime) : undefined;
  return { start: start && start - Number(run.earlierMillis ?? 0), end };
}

/** A call that stopped with its run, for a resume to take up, has that run's state. */
type ShownCall = Call & { stoppedAs?: State };

const resumableStates: Partial<Record<RunStatus, State>> = {
  RUN_STATUS_PAUSING: 'paused',
  RUN_STATUS_PAUSED: 'paused',
  RUN_STATUS_INTERRUPTED: 'interrupted',
};

/** The runner has one status for every call that was stopped. This tells those that were not cancelled apart. */
export function markStopped(run: Run, calls: Call[]): ShownCall[] {
  const stoppedAs = run.status && resumableStates[run.status];
  return stoppedAs
    ? calls.map((call) => (call.status === 'CALL_STATUS_CANCELLED' ? { ...call, stoppedAs } : call))
    : calls;
}

const callStates: Record<CallStatus, State> = {
  CALL_STATUS_UNSPECIFIED: 'queued',
  CALL_STATUS_QUEUED: 'queued',
  CALL_STATUS_RUNNING: 'running',
  CALL_STATUS_COMPLETED: 'completed',
  CALL_STATUS_FAILED: 'failed',
  CALL_STATUS_CANCELLED: 'cancelled',
  CALL_STATUS_CACHED: 'cached',
};

export function callState(call: ShownCall): State {
  if (call.stoppedAs) return call.stoppedAs;
  // The script got a result, but to the reader the command failed.
  if (call.kind === 'CALL_KIND_EXEC' && exitCodeOf(call.result ?? '')) return 'failed';
  const state = callStates[call.status ?? 'CALL_STATUS_UNSPECIFIED'];
  return state === 'running' && call.waiting ? 'waiting' : state;
}

export function callSpan(call: Call): { start: number | undefined; end: number | undefined } {
  const end = toMillis(call.endTime);
  return { start: end || call.status === 'CALL_STATUS_RUNNING' ? toMillis(call.startTime) : undefined, end };
}

/** A command or a question says more than the label that the runner numbers for it. */
export function callTitle({ label = '', prompt }: Call): string {
  return (/^(exec|checkpoint)-\d+$/.test(label) && prompt) || label;
}

/** What matters most about a call now: its error, what it does or waits for, what made it pay, or its result. */
export function callNews(call: Call): string {
  if (call.error) return call.error;
  if (call.status === 'CALL_STATUS_QUEUED') return call.activity || 'Waiting for a free slot';
  if (call.status === 'CALL_STATUS_RUNNING') return call.activity || 'Working';
  if (call.status === 'CALL_STATUS_CANCELLED') return 'A resume takes it up';
  if (call.missCause) return `Paid: ${call.missCause}`;
  return (call.kind === 'CALL_KIND_EXEC' ? commandGist : gist)(call.result ?? '');
}

/** The start of a result, for one line. That of a structured one loses its JSON punctuation. */
function gist(result: string): string {
  if (!/^[{[]["{[]/.test(result)) return result;
  return flatten(result)
    .replace(/[{}[\]"]/g, '')
    .replace(/[:,](?=\S)/g, '$& ');
}

/** A command's exit code unless it is 0, and the start of what it printed. The JSON may be cut short. */
function commandGist(result: string): string {
  const code = exitCodeOf(result);
  const printed = /"std(?:out|err)":"((?:[^"\\]|\\.)+)/.exec(result)?.[1];
  return (
    dotted(
      code && (result.includes('"timedOut":true') ? 'Timed out' : `Exit code ${code}`),
      printed && flatten(printed).trim(),
    ) || 'No output'
  );
}

const exitCodeOf = (result: string) => Number(/"exitCode":(-?\d+)/.exec(result)?.[1] ?? 0);

const flatten = (jsonText: string) => jsonText.replace(/\\(u\w{4}|.)/g, ' ');

const liveReasons: Record<LiveReason, string | undefined> = {
  LIVE_REASON_UNSPECIFIED: undefined,
  LIVE_REASON_NEW: 'New',
  LIVE_REASON_FAILED: 'Failed before',
  LIVE_REASON_INTERRUPTED: 'Was interrupted',
  LIVE_REASON_REFUSED: 'Was refused',
  LIVE_REASON_FORCED: 'Forced',
  LIVE_REASON_STALE: 'Stale',
};

/** On a resume: why the call ran instead of being reused. */
export const whyLive = (call: Call): string | undefined => call.liveReason && liveReasons[call.liveReason];

export const totalTokens = (usage: Usage | undefined): number =>
  Number(usage?.inputTokens ?? 0) + Number(usage?.outputTokens ?? 0);

export const tokensText = (usage: Usage | undefined): string =>
  (usage?.estimated ? '~' : '') + formatCount(totalTokens(usage));

/** Undefined without prices. */
export const costText = (usage: Usage | undefined): string | undefined =>
  usage?.cost ? formatCost(Number(usage.cost)) : undefined;

/** Tokens, and cost where there are prices. */
export function spendText(usage: Usage | undefined): string {
  const cost = costText(usage);
  return dotted(`${tokensText(usage)} tokens`, cost && `cost ${cost}`);
}

export function countParts(counts: AgentCounts = {}): [State, number][] {
  return (['cached', 'completed', 'failed', 'running', 'cancelled', 'queued'] as const).map((state) => [
    state,
    counts[state] ?? 0,
  ]);
}

export function progressText(counts: AgentCounts = {}): string {
  return `${((counts.completed ?? 0) + (counts.cached ?? 0)).toLocaleString('en')} of ${(counts.dispatched ?? 0).toLocaleString('en')}`;
}

export function capReached({ caps, usage }: Run): boolean {
  const reached = (spent: number, cap: number) => cap > 0 && spent >= cap;
  return (
    reached(Number(usage?.cost ?? 0), Number(caps?.maxCost ?? 0)) ||
    reached(totalTokens(usage), Number(caps?.maxTotalTokens ?? 0))
  );
}
