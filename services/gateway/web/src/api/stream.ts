import { createParser } from 'eventsource-parser';
import { create } from 'zustand';
import { backoff, isTransient, request } from './http';
import { inSlot, TurnOver } from './slots';

/** The server sends a heartbeat every 15 seconds, so this much silence is a dead connection. */
const SILENCE_MS = 45_000;
/** Frames are handed over in batches at most this often, so a busy stream cannot make the page render without pause. */
const BATCH_MS = 60;

/** How many streams are waiting to connect again. */
export const useOutages = create(() => 0);

function sleep(ms: number, signal: AbortSignal): Promise<void> {
  return once(AbortSignal.timeout(ms), 'abort', signal);
}

/** Resolves at the next such event, or when `signal` aborts. */
function once(target: EventTarget, event: string, signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const done = new AbortController();
    const finish = () => {
      done.abort();
      resolve();
    };
    target.addEventListener(event, finish, { signal: done.signal });
    signal.addEventListener('abort', finish, { signal: done.signal });
    if (signal.aborted) finish();
  });
}

/**
 * Calls `attempt` until it returns, backing off after transient failures; any
 * other failure is thrown. An attempt calls `connected` once it has got through.
 *
 * Connections are scarce, so a tab that gets hidden aborts its attempt, and
 * makes a new one when it is shown.
 */
export async function persist(
  signal: AbortSignal,
  attempt: (signal: AbortSignal, connected: () => void) => Promise<void>,
) {
  let failures = 0;
  const connected = () => {
    if (failures > 0) useOutages.setState((count) => count - 1);
    failures = 0;
  };
  try {
    while (!signal.aborted) {
      if (document.hidden) {
        await once(document, 'visibilitychange', signal);
        continue;
      }
      const turn = new AbortController();
      const scope = AbortSignal.any([signal, turn.signal]);
      document.addEventListener('visibilitychange', () => document.hidden && turn.abort(), { signal: scope });
      try {
        await attempt(scope, connected);
        if (!scope.aborted) return;
      } catch (error) {
        if (!scope.aborted && !(error instanceof TurnOver)) {
          if (!isTransient(error)) throw error;
          if (failures++ === 0) useOutages.setState((count) => count + 1);
          await sleep(backoff(failures), scope);
        }
      } finally {
        turn.abort();
      }
    }
  } finally {
    connected();
  }
}

/** Reads one connection of server-sent events. It returns if the stream is over, and throws if it was cut. */
// eslint-disable-next-line @typescript-eslint/no-unnecessary-type-parameters -- It names the stream's contract.
export function readStream<Frame>(
  path: string,
  signal: AbortSignal,
  onOpen: () => void,
  onFrames: (frames: Frame[]) => void,
) {
  return inSlot(signal, (turn, opened) =>
    readFrames(
      path,
      turn,
      () => {
        opened();
        onOpen();
      },
      onFrames as (frames: unknown[]) => void,
    ),
  );
}

async function readFrames(
  path: string,
  signal: AbortSignal,
  onOpen: () => void,
  onFrames: (frames: unknown[]) => void,
) {
  const silence = new AbortController();
  const response = await request(path, { signal: AbortSignal.any([signal, silence.signal]) });
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  onOpen();

  const frames: unknown[] = [];
  const names = new Set<string>();
  const parser = createParser({
    onEvent({ event, data }) {
      if (event === 'end' || event === 'error') names.add(event);
      else frames.push(JSON.parse(data));
    },
  });
  while (reader && !signal.aborted) {
    const watchdog = setTimeout(() => silence.abort(), SILENCE_MS);
    const { value, done } = await reader.read().finally(() => clearTimeout(watchdog));
    if (done) break;
    parser.feed(value);
    const batch = frames.splice(0);
    if (batch.length > 0) onFrames(batch);
    if (names.has('end')) return;
    // What arrives meanwhile is read in one piece.
    if (batch.length > 0) await sleep(BATCH_MS, signal);
  }
  throw new Error('The stream was cut.');
}

/** Wraps a refresh so that calls never overlap, and the last call is always followed by a whole run. */
export function coalesce(refresh: () => Promise<unknown>): () => void {
  let wanted = 0;
  async function drain() {
    while (wanted > 0) {
      const served = wanted;
      await refresh();
      wanted -= served;
    }
  }
  return () => {
    if (wanted++ === 0) void drain();
  };
}
