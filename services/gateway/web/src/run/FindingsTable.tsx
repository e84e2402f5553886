import { useQuery } from '@tanstack/react-query';
import { ArrowDown, ArrowUp } from 'lucide-react';
import { memo, useDeferredValue, useMemo, useState, type ReactNode } from 'react';
import { get, url } from '@/api/http';
import type { Run } from '@/api/types';
import type { GetFindingsResponseJson } from '@/gen/skein/runner/v1/report_pb';
import { plural } from '@/lib/format';
import { useQueryString } from '@/lib/hooks';
import { Fold, Notice, Pending } from '@/ui/Content';
import { arrange, placeOf, severities, severityOf, type Column, type Finding } from './findings';
import './findings.css';

const PAGE = 200;
const columns: Record<Column, string> = { severity: 'Severity', where: 'Where', finding: 'Finding' };

/** A completed run's findings. Its children show the result as it is, and stand alone if it has no such list. */
export function FindingsOr({ run, children }: { run: Run; children: ReactNode }) {
  const [params, setParams] = useQueryString();
  const path = params.get('findings') ?? '';
  const { data, error } = useQuery({
    queryKey: ['findings', run.id, run.attempt, path],
    queryFn: () => get<GetFindingsResponseJson>(url`/v1/runs/${run.id}/findings?path=${path}`),
    staleTime: Infinity,
  });
  if (!data) return <Pending error={error} />;
  const { findings = [], gaps = [], missing, otherPaths = [] } = data;
  if (missing)
    return (
      <>
        {otherPaths.map((other) => (
          <div key={other}>
            <button type="button" className="link" onClick={() => setParams({ findings: other }, { push: true })}>
              Show <code>{other}</code> as findings
            </button>
          </div>
        ))}
        {children}
      </>
    );
  return (
    <>
      {gaps.length > 0 && <Notice tone="wait">Findings may be missing: {gaps.join(', and ')}.</Notice>}
      {gaps.length === 0 && findings.length === 0 && <Notice tone="good">No findings.</Notice>}
      {findings.length > 0 && <Table findings={findings} />}
      <Fold summary="The whole result">{children}</Fold>
    </>
  );
}

function Table({ findings }: { findings: Finding[] }) {
  const [typed, setTyped] = useState('');
  const search = useDeferredValue(typed);
  const [severity, setSeverity] = useState('');
  const [order, setOrder] = useState<{ column: Column; reversed: boolean }>({ column: 'severity', reversed: false });
  const shown = useMemo(() => arrange(findings, { search, severity, ...order }), [findings, search, severity, order]);
  // A new order or filter starts again with one page, since thousands of rows take seconds to draw.
  const [extended, setExtended] = useState<{ list: Finding[]; limit: number }>();
  const limit = extended?.list === shown ? extended.limit : PAGE;

  return (
    <section className="stack findings" aria-label="Findings">
      <div className="row wrap">
        <input
          className="input"
          type="search"
          aria-label="Filter findings"
          placeholder="Filter by file or words"
          value={typed}
          onChange={(event) => setTyped(event.target.value)}
        />
        <select
          className="input"
          aria-label="Severity"
          value={severity}
          onChange={(event) => setSeverity(event.target.value)}
        >
          <option value="">Any severity</option>
          {Object.entries(severities).map(([value, { label }]) => {
            const count = findings.filter((finding) => severityOf(finding) === value).length;
            return count > 0 && <option key={value} value={value}>{`${label} (${count})`}</option>;
          })}
        </select>
        <span className="muted" role="status">
          {shown.length < findings.length && `${shown.length} of `}
          {plural(findings.length, 'finding')}
        </span>
      </div>
      <div className="table">
        <table>
          <thead>
            <tr>
              {(Object.keys(columns) as Column[]).map((column) => {
                const sorted = column === order.column;
                const descending = order.reversed !== (column === 'severity');
                return (
                  <th key={column} aria-sort={sorted ? (descending ? 'descending' : 'ascending') : undefined}>
                    <button
                      type="button"
                      className="row tight"
                      onClick={() => setOrder({ column, reversed: sorted && !order.reversed })}
                    >
                      {columns[column]}
                      {sorted && (descending ? <ArrowDown /> : <ArrowUp />)}
                    </button>
                  </th>
                );
              })}
            </tr>
          </thead>
          <tbody>
            {shown.slice(0, limit).map((finding, index) => (
              <Row key={index} finding={finding} />
            ))}
          </tbody>
        </table>
      </div>
      {shown.length > limit && (
        <button type="button" className="link" onClick={() => setExtended({ list: shown, limit: limit * 4 })}>
          Show more ({shown.length - limit} left)
        </button>
      )}
    </section>
  );
}

const Row = memo(function Row({ finding }: { finding: Finding }) {
  const { severity, severityText, title, detail, fix, category, status } = finding;
  const { label, tone } = severities[severityOf(finding)];
  return (
    <tr>
      <td>
        <span className="badge" data-tone={tone} title={severityText}>
          {label}
        </span>
        {!severity && <p className="muted small">{severityText}</p>}
      </td>
      <td>
        <code>{placeOf(finding)}</code>
      </td>
      <td className="verbatim">
        <b>{title}</b> <span className="muted small">{[category, status].filter(Boolean).join(' · ')}</span>
        {detail && <p>{detail}</p>}
        {fix && <p className="muted">Fix: {fix}</p>}
      </td>
    </tr>
  );
});
