import type { Call, Run } from '@/api/types';
import { dotted, formatCost, formatCount, plural } from '@/lib/format';

/** What stored replies stood in for. Undefined if there were none. */
export function savingText(saving: Run['reused']): string | undefined {
  if (!saving?.turns) return undefined;
  const cost = Number(saving.cost ?? 0);
  return dotted(
    plural(saving.turns, 'turn'),
    `${formatCount(saving.tokens)} tokens`,
    cost > 0 && `cost ${formatCost(cost)}`,
  );
}

/** A word for a call's badge: whether stored replies answered all of its turns, or some. */
export function reuseBadge({ reused, missCause }: Call): string | undefined {
  if (!reused?.turns) return undefined;
  return missCause ? 'Partly reused' : 'Turns reused';
}
