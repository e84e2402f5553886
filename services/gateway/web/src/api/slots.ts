/** Over HTTP/1.1 a browser opens six connections to a host, for all its tabs. Streams leave one for requests. */
const SLOTS = ['1', '2', '3', '4', '5'].map((number) => `skein.stream:${number}`);
/** How long a stream keeps its slot while another waits for one. */
const TURN_MS = 1500;

/** A stream gave its slot to another, and should ask for one again. */
export class TurnOver extends Error {}

/**
 * Runs `stream` in one of the slots that all tabs share. When streams outnumber
 * them, they take turns: a turn starts when `stream` calls `opened`, and ends with TurnOver.
 */
export async function inSlot(signal: AbortSignal, stream: (signal: AbortSignal, opened: () => void) => Promise<void>) {
  // Browsers give no locks to a page that came over plain HTTP from another machine.
  if (!isSecureContext) return stream(signal, () => {});

  const [taken, turn] = [new AbortController(), new AbortController()];
  const waiting = AbortSignal.any([signal, taken.signal]);
  let timer: number | undefined;

  async function yieldIfWanted(slot: string) {
    const { pending = [] } = await navigator.locks.query();
    if (pending.some(({ name }) => name === slot)) turn.abort();
  }

  async function use(slot: string) {
    if (taken.signal.aborted) return;
    taken.abort();
    await stream(AbortSignal.any([signal, turn.signal]), () => {
      timer = window.setInterval(() => void yieldIfWanted(slot), TURN_MS);
    });
  }

  // It queues for every slot, and leaves the other queues once it has one.
  const results = await Promise.allSettled(
    SLOTS.map((slot) => navigator.locks.request(slot, { signal: waiting }, () => use(slot))),
  );
  clearInterval(timer);
  const failed = results.find((result) => result.status === 'rejected' && result.reason !== taken.signal.reason);
  if (failed?.status === 'rejected') throw turn.signal.aborted ? new TurnOver() : failed.reason;
}
