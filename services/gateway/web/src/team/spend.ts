import type { Spend } from '@/api/types';

export type Grouping = 'person' | 'workflow' | 'model';

export interface Totals {
  name: string;
  tokens: number;
  cost: number;
  reusedTokens: number;
  reusedCost: number;
}

/** Sums the rows that share a name, the dearest first. */
export function totalsBy(rows: Spend[], nameOf: (row: Spend) => string): Totals[] {
  const sums = new Map<string, Totals>();
  for (const row of rows) {
    const name = nameOf(row);
    const sum = sums.get(name) ?? { name, tokens: 0, cost: 0, reusedTokens: 0, reusedCost: 0 };
    sum.tokens += Number(row.inputTokens ?? 0) + Number(row.outputTokens ?? 0);
    sum.cost += Number(row.cost ?? 0);
    sum.reusedTokens += Number(row.reusedTokens ?? 0);
    sum.reusedCost += Number(row.reusedCost ?? 0);
    sums.set(name, sum);
  }
  return [...sums.values()].sort((a, b) => b.cost - a.cost || b.tokens - a.tokens);
}

const DAY_MS = 86_400_000;

/** The last `count` days in UTC, as the server writes them, the oldest first. */
export function lastDays(count: number, now: number): string[] {
  return Array.from({ length: count }, (_, i) => new Date(now - (count - 1 - i) * DAY_MS).toISOString().slice(0, 10));
}
