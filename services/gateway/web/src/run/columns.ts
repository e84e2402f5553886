import type { Call } from '@/api/types';

/** A stretch of one phase. A script that loops through its phases makes several with the same title. */
export interface Band {
  title: string;
  column: number;
  span: number;
  calls: Call[];
}

/** One call, or a whole band that is too large to draw call by call. */
export interface Cluster {
  id: string;
  column: number;
  calls: Call[];
  after: string[];
}

const MAX_BAND_CARDS = 12;
const MAX_CARDS = 72;
const MAX_BANDS = 36;

/** Arranges calls so that every dependency points to the right, in a bounded number of cards however large the run. */
export function arrange(calls: Call[]): { bands: Band[]; clusters: Cluster[] } {
  const bands = splitIntoBands(calls);
  const folded = chooseFolded(bands);
  const clusters: Cluster[] = [];
  const clusterOf = new Map<number | undefined, Cluster>();

  let column = 0;
  for (const [index, band] of bands.entries()) {
    band.column = column;
    for (const members of folded.has(band) ? [band.calls] : band.calls.map((call) => [call])) {
      const before = new Set(members.flatMap((call) => call.dependsOn ?? []).flatMap((id) => clusterOf.get(id) ?? []));
      const cluster: Cluster = {
        id: folded.has(band) ? `band-${index}` : String(members[0]?.id),
        column: Math.max(band.column, ...[...before].map((other) => other.column + 1)),
        calls: members,
        after: [...before].map((other) => other.id),
      };
      for (const call of members) clusterOf.set(call.id, cluster);
      clusters.push(cluster);
      column = Math.max(column, cluster.column + 1);
    }
    band.span = column - band.column;
  }
  return { bands, clusters: untangle(clusters) };
}

/** Orders each column by the rows of what its cards depend on, so that a pipeline's items run in straight lines. */
function untangle(clusters: Cluster[]): Cluster[] {
  const rows = new Map<string, number>();
  const pull = ({ after }: Cluster) => after.reduce((sum, id) => sum + (rows.get(id) ?? 0), 0) / (after.length || 1);
  return [...new Set(clusters.map(({ column }) => column))]
    .sort((a, b) => a - b)
    .flatMap((column) => {
      const cards = clusters.filter((cluster) => cluster.column === column).sort((a, b) => pull(a) - pull(b));
      for (const [row, { id }] of cards.entries()) rows.set(id, row);
      return cards;
    });
}

function splitIntoBands(calls: Call[]): Band[] {
  const bands: Band[] = [];
  const bandOf = new Map<number | undefined, number>();
  const bandsTitled = new Map<string, number[]>();
  for (const call of calls) {
    const title = call.phase ?? '';
    const earliest = Math.max(0, ...(call.dependsOn ?? []).map((id) => bandOf.get(id) ?? 0));
    const candidates = bandsTitled.get(title) ?? [];
    bandsTitled.set(title, candidates);
    let index = candidates[candidates.findLastIndex((candidate) => candidate < earliest) + 1];
    if (index === undefined) {
      index = bands.push({ title, column: 0, span: 1, calls: [] }) - 1;
      candidates.push(index);
    }
    bands[index]?.calls.push(call);
    bandOf.set(call.id, index);
  }
  if (bands.length <= MAX_BANDS) return bands;
  const early = bands.splice(0, bands.length - MAX_BANDS + 1);
  return [{ title: 'Earlier phases', column: 0, span: 1, calls: early.flatMap((band) => band.calls) }, ...bands];
}

function chooseFolded(bands: Band[]): Set<Band> {
  const folded = new Set<Band>();
  let cards = bands.reduce((sum, band) => sum + band.calls.length, 0);
  for (const band of bands.toSorted((a, b) => b.calls.length - a.calls.length)) {
    if (band.calls.length <= MAX_BAND_CARDS && cards <= MAX_CARDS) break;
    folded.add(band);
    cards -= band.calls.length - 1;
  }
  return folded;
}
