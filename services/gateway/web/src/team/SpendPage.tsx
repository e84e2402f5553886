import { keepPreviousData, useQuery } from '@tanstack/react-query';
import { ChartColumn } from 'lucide-react';
import { useState } from 'react';
import { get, url } from '@/api/http';
import type { ListSpendResponse } from '@/api/types';
import { useWorkspace } from '@/api/workspace';
import { formatCost, formatCount } from '@/lib/format';
import { useTitle } from '@/lib/hooks';
import { Page } from '@/shell/Page';
import { Empty, Notice, Pending } from '@/ui/Content';
import { lastDays, totalsBy, type Grouping, type Totals } from './spend';
import { seriesOf, SpendChart } from './SpendChart';
import './team.css';

export default function SpendPage() {
  const workspace = useWorkspace();
  const [grouping, setGrouping] = useState<Grouping>('person');
  const [span, setSpan] = useState(30);
  useTitle('Spend');
  const { data, error } = useQuery({
    queryKey: ['spend', workspace, grouping, span],
    queryFn: async () => {
      const days = lastDays(span, Date.now());
      const by = `DIMENSION_${grouping.toUpperCase()}`;
      const path = url`/v1/spend?workspace=${workspace}&since=${days[0]}&by=DIMENSION_DAY&by=${by}`;
      return { days, by: grouping, ...(await get<ListSpendResponse>(path)) };
    },
    placeholderData: keepPreviousData,
    refetchInterval: 15_000,
  });
  return (
    <Page title="Spend">
      <div className="scroll padded">
        <div className="stack loose sheet measure">
          <div className="fields">
            <label className="field">
              <span>By</span>
              <select className="input" value={grouping} onChange={(e) => setGrouping(e.target.value as Grouping)}>
                <option value="person">Person</option>
                <option value="workflow">Workflow</option>
                <option value="model">Model</option>
              </select>
            </label>
            <label className="field">
              <span>Over</span>
              <select className="input" value={span} onChange={(e) => setSpan(Number(e.target.value))}>
                {[7, 30, 90].map((days) => (
                  <option key={days} value={days}>
                    The last {days} days
                  </option>
                ))}
              </select>
            </label>
          </div>
          {data && !error ? <Breakdown {...data} /> : <Pending error={error} />}
        </div>
      </div>
    </Page>
  );
}

function Breakdown({
  rows = [],
  total = {},
  truncated,
  days,
  by,
}: ListSpendResponse & { days: string[]; by: Grouping }) {
  if (rows.length === 0) return <Empty icon={ChartColumn} title="Nothing was spent in that time" />;
  const totals = totalsBy(rows, (row) => row[by] ?? '');
  const names = totals.map(({ name }) => name);
  return (
    <>
      {truncated && <Notice tone="wait">The latest days are left out, but for the total. Choose fewer days.</Notice>}
      <SpendChart rows={rows} days={days} by={by} names={names} measure={total.cost ? 'cost' : 'tokens'} />
      <div className="card table spend-table">
        <table>
          <thead>
            <tr>
              <th>Name</th>
              <th>Tokens</th>
              <th>Cost</th>
              <th>Saved by reuse</th>
            </tr>
          </thead>
          <tbody>
            {totals.map((sum, rank) => (
              <Row key={sum.name} sum={sum} series={seriesOf(rank)} />
            ))}
          </tbody>
          <tfoot>
            {totalsBy([total], () => 'Total').map((sum) => (
              <Row key={sum.name} sum={sum} />
            ))}
          </tfoot>
        </table>
      </div>
    </>
  );
}

function Row({ sum, series }: { sum: Totals; series?: number }) {
  return (
    <tr>
      <th scope="row">
        {series !== undefined && <span className="swatch" data-series={series} />}
        {sum.name}
      </th>
      <td>{formatCount(sum.tokens)}</td>
      <td>{formatCost(sum.cost)}</td>
      <td>{sum.reusedTokens > 0 && `${formatCost(sum.reusedCost)} (${formatCount(sum.reusedTokens)} tokens)`}</td>
    </tr>
  );
}
