import type { Call } from '@/api/types';
import { callState, callTitle } from '@/run/model';

/** A call with the digests of its whole request and result, of which it holds only the start. */
export type ComparedCall = Call & { digests?: { request?: string; result?: string } };

export interface Pair {
  title: string;
  a?: ComparedCall;
  b?: ComparedCall;
  differs: boolean;
}

/** The runner numbers a call that has no label, in an order that depends on timing. */
const nameOf = (call: Call) => [call.phase ?? '', callTitle(call).replace(/^agent-\d+$/, '')];

function outcomeOf(call: ComparedCall): string | undefined {
  const returned = call.status === 'CALL_STATUS_COMPLETED' || call.status === 'CALL_STATUS_CACHED';
  return returned ? (call.digests?.result ?? call.result) : call.error || callState(call);
}

/** What makes two calls counterparts, the surest sign first. */
const likenesses: ((call: ComparedCall) => unknown[])[] = [
  // Votes share a request, and which of them answered what means nothing.
  (call) => [nameOf(call), call.digests?.request ?? call.prompt, outcomeOf(call)],
  (call) => [nameOf(call), call.digests?.request ?? call.prompt],
  (call) => [nameOf(call), call.prompt],
  (call) => [nameOf(call), outcomeOf(call)],
  nameOf,
];

/** Matches two runs' calls by what they asked, since the order of calls changes from run to run. */
export function pairCalls(a: ComparedCall[], b: ComparedCall[]): Pair[] {
  const partners = new Map<ComparedCall, ComparedCall>();
  const unpaired = new Set(b);
  for (const likeness of likenesses) {
    const waiting = new Map<string, ComparedCall[]>();
    for (const call of [...unpaired].reverse()) {
      const key = JSON.stringify(likeness(call));
      if (!waiting.get(key)?.push(call)) waiting.set(key, [call]);
    }
    for (const call of a) {
      const partner = partners.has(call) ? undefined : waiting.get(JSON.stringify(likeness(call)))?.pop();
      if (!partner) continue;
      partners.set(call, partner);
      unpaired.delete(partner);
    }
  }
  return [
    ...a.map((call) => {
      const partner = partners.get(call);
      return {
        title: callTitle(call),
        a: call,
        b: partner,
        differs: !partner || outcomeOf(call) !== outcomeOf(partner),
      };
    }),
    ...[...unpaired].map((call) => ({ title: callTitle(call), b: call, differs: true })),
  ];
}
