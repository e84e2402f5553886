import type { Spend } from '@/api/types';
import { formatCost, formatCount } from '@/lib/format';
import { totalsBy, type Grouping } from './spend';

/** More colours than this cannot be told apart, so the rest share the last. */
const SERIES = 5;
const OTHERS = 'All others';

export const seriesOf = (rank: number): number => Math.min(rank, SERIES);

interface Props {
  rows: Spend[];
  days: string[];
  by: Grouping;
  /** The names in the order of their colours. */
  names: string[];
  /** Without prices there is no cost to draw. */
  measure: 'cost' | 'tokens';
}

/** A bar for each day, stacked by name. */
export function SpendChart({ rows, days, by, names, measure }: Props) {
  const format = (amount: number) => (measure === 'cost' ? formatCost(amount) : `${formatCount(amount)} tokens`);
  const rank = new Map(names.map((name, index) => [name, index]));
  const rankOf = (name: string) => rank.get(name) ?? SERIES;
  // The names that share the last colour make one part of a bar, however many they are.
  const partOf = ({ [by]: name = '' }: Spend) => (rankOf(name) < SERIES ? name : OTHERS);
  const bars = days.map((day) => {
    const parts = totalsBy(
      rows.filter((row) => row.day === day),
      partOf,
    ).sort((a, b) => rankOf(a.name) - rankOf(b.name));
    return { day, parts, total: parts.reduce((sum, part) => sum + part[measure], 0) };
  });
  const highest = Math.max(...bars.map(({ total }) => total));
  return (
    <figure className="card spend-chart">
      <figcaption className="muted small">Each day, up to {format(highest)}</figcaption>
      <ol>
        {bars.map(({ day, parts, total }) => (
          <li key={day} aria-label={`${day}: ${format(total)}`}>
            {parts.map((part) => (
              <span
                key={part.name}
                data-series={seriesOf(rankOf(part.name))}
                title={`${day} · ${part.name}: ${format(part[measure])}`}
                style={{ height: `${highest && (100 * part[measure]) / highest}%` }}
              />
            ))}
          </li>
        ))}
      </ol>
      <div className="row muted small">
        <span className="grow">{days[0]}</span>
        <span>{days.at(-1)} (UTC)</span>
      </div>
    </figure>
  );
}
