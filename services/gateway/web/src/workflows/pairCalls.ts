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

/** Whether each pair's outcomes differ. A call holds only the start of a long result, so a tie there is read in full. */
export async function findDifferent(
  pairs: Pair[],
  wholeResult: (side: 'a' | 'b', call: Call) => Promise<string | undefined>,
): Promise<boolean[]> {
  const different: boolean[] = [];
  for (const { a, b } of pairs) {
    if (!a || !b || (a.error || a.result) !== (b.error || b.result)) {
      different.push(true);
    } else if (a.result?.endsWith('…')) {
      const [one, other] = await Promise.all([wholeResult('a', a), wholeResult('b', b)]);
      different.push(one !== other);
    } else {
      different.push(false);
    }
  }
  return different;
}
