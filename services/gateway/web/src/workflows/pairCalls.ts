import type { Call } from '@/api/types';
import { callTitle } from '@/run/model';

export interface Pair {
  title: string;
  a?: Call;
  b?: Call;
}

/** Matches two runs' calls by phase and label, and repeated ones by their order. */
export function pairCalls(a: Call[], b: Call[]): Pair[] {
  const pairs = new Map<string, Pair>();
  for (const [side, calls] of [
    ['a', a],
    ['b', b],
  ] as const) {
    const seen = new Map<string, number>();
    for (const call of calls) {
      const name = JSON.stringify([call.phase ?? '', callTitle(call)]);
      const nth = (seen.get(name) ?? 0) + 1;
      seen.set(name, nth);
      const key = `${name}${nth}`;
      pairs.set(key, { title: callTitle(call), ...pairs.get(key), [side]: call });
    }
  }
  return [...pairs.values()];
}
