import { useQuery } from '@tanstack/react-query';
import { Columns2 } from 'lucide-react';
import { useMemo, useState, type ReactNode } from 'react';
import { Link } from 'wouter';
import { get, url } from '@/api/http';
import { modeName } from '@/api/modes';
import type { Call, GetCallDigestsResponse, GetRunResponse, GetRunViewResponse, Run } from '@/api/types';
import { useFollowWorkspace, useWorkspace } from '@/api/workspace';
import { dotted, formatDuration, formatMoment } from '@/lib/format';
import { useQueryString, useTitle } from '@/lib/hooks';
import { indentJson } from '@/lib/json';
import { useIsDeleted, useRuns, useRunWatch } from '@/run/data';
import {
  callNews,
  callState,
  costText,
  markStopped,
  progressText,
  runSpan,
  runState,
  spendText,
  tokensText,
} from '@/run/model';
import { Page } from '@/shell/Page';
import { Button } from '@/ui/Button';
import { Code, Empty, Pending, Section } from '@/ui/Content';
import { Glyph, labelOf } from '@/ui/Status';
import { pairCalls, type ComparedCall } from './pairCalls';

interface Side {
  run: Run;
  calls: ComparedCall[];
  args: string;
  result: string;
}

function useSide(id: string): { data?: Side; error: Error | null } {
  const deleted = useIsDeleted(id);
  const { data, error } = useQuery({
    queryKey: ['comparison', id],
    enabled: id !== '',
    // A run that was kept from an earlier visit may have been resumed or deleted since.
    gcTime: 0,
    async queryFn(): Promise<Side> {
      const [values, { run = {}, calls = [] }, { records = {} }] = await Promise.all([
        get<GetRunResponse>(url`/v1/runs/${id}`),
        get<GetRunViewResponse>(url`/v1/runs/${id}/view`),
        get<GetCallDigestsResponse>(url`/v1/runs/${id}/digests`),
      ]);
      return {
        run,
        calls: markStopped(run, calls).map((call) => ({ ...call, digests: records[call.record ?? ''] })),
        args: values.argsJson ?? '',
        result: values.resultJson ?? '',
      };
    },
  });
  if (deleted) return { error: new Error(`The run ${id} was deleted.`) };
  return { data: error ? undefined : data, error };
}

export default function ComparePage() {
  const [params, setParams] = useQueryString();
  const ids = { a: params.get('a') ?? '', b: params.get('b') ?? '' };
  const [a, b] = [useSide(ids.a), useSide(ids.b)];
  const workspace = useWorkspace();
  const { runs = [] } = useRuns(workspace);
  useRunWatch(workspace);
  useFollowWorkspace(a.data?.run.workspace);
  useTitle('Compare runs');
  const choices = new Map([...runs, a.data?.run, b.data?.run].flatMap((run) => (run ? [[run.id, run] as const] : [])));
  return (
    <Page parent={{ href: '/workflows?tab=history', title: 'Workflows' }} title="Compare runs">
      <div className="scroll padded">
        <div className="stack loose sheet">
          <div className="fields">
            {(['a', 'b'] as const).map((side) => (
              <select
                key={side}
                className="input"
                aria-label={side === 'a' ? 'First run' : 'Second run'}
                value={ids[side]}
                onChange={(event) => setParams({ [side]: event.target.value })}
              >
                <option value="">Choose a run</option>
                {[...choices.values()].map((run) => (
                  <option key={run.id} value={run.id}>
                    {dotted(run.name, formatMoment(run.createTime), run.id)}
                  </option>
                ))}
              </select>
            ))}
          </div>
          {a.data && b.data ? (
            <Comparison a={a.data} b={b.data} />
          ) : ids.a && ids.b ? (
            <Pending error={a.error ?? b.error} />
          ) : (
            <Empty icon={Columns2} title="Choose two runs" />
          )}
        </div>
      </div>
    </Page>
  );
}

const measures: Record<string, (run: Run) => string | undefined> = {
  Status: (run) => labelOf(runState(run)),
  Time(run) {
    const { start, end } = runSpan(run);
    return start && end ? formatDuration(end - start) : undefined;
  },
  Agents: (run) => dotted(progressText(run.agents), run.agents?.cached && `${run.agents.cached} reused`),
  Failures: (run) => String(run.failureCount ?? 0),
  Tokens: (run) => tokensText(run.usage),
  Cost: (run) => costText(run.usage),
  Model: (run) => run.model,
  Approvals: (run) => modeName(run.approvalMode),
  'Script digest': (run) => run.digest?.slice(0, 16),
  Error: (run) => run.error,
};

const PAGE = 100;

function Comparison({ a, b }: { a: Side; b: Side }) {
  const [onlyDifferent, setOnlyDifferent] = useState(false);
  const [shown, setShown] = useState(PAGE);
  const all = useMemo(() => pairCalls(a.calls, b.calls), [a, b]);
  const pairs = all.filter((pair) => !onlyDifferent || pair.differs);
  const table = (rows: ReactNode) => (
    <div className="card table comparison">
      <table>
        <thead>
          <tr>
            <th>
              <span className="unseen">Subject</span>
            </th>
            {[a, b].map(({ run }, index) => (
              <th key={index}>
                <Link className="link" href={url`/runs/${run.id}`}>
                  {run.id}
                </Link>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>{rows}</tbody>
      </table>
    </div>
  );
  const json = (text: string) => (text ? <Code text={indentJson(text)} /> : '');
  return (
    <>
      {table(
        <>
          {Object.entries(measures).map(([name, read]) => (
            <Row key={name} name={name} differs={read(a.run) !== read(b.run)} a={read(a.run)} b={read(b.run)} />
          ))}
          <Row name="Args" differs={a.args !== b.args} a={json(a.args)} b={json(b.args)} />
          <Row name="Result" differs={a.result !== b.result} a={json(a.result)} b={json(b.result)} />
        </>,
      )}
      <Section
        title="Agents"
        aside={
          <label className="row small">
            <input
              type="checkbox"
              checked={onlyDifferent}
              onChange={(event) => setOnlyDifferent(event.target.checked)}
            />
            Only those that differ
          </label>
        }
      >
        {table(
          pairs
            .slice(0, shown)
            .map((pair, index) => (
              <Row
                key={index}
                name={pair.title}
                differs={pair.differs}
                a={pair.a && <CallCell run={a.run} call={pair.a} />}
                b={pair.b && <CallCell run={b.run} call={pair.b} />}
              />
            )),
        )}
        {pairs.length > shown && <Button onClick={() => setShown(shown * 4)}>Show more</Button>}
      </Section>
    </>
  );
}

function Row({ name, differs, a, b }: { name: string; differs: boolean; a: ReactNode; b: ReactNode }) {
  if (!a && !b) return null;
  return (
    <tr data-differs={differs}>
      <th scope="row">
        {name}
        {differs && <span className="unseen"> (differs)</span>}
      </th>
      <td>{a || '–'}</td>
      <td>{b || '–'}</td>
    </tr>
  );
}

function CallCell({ run, call }: { run: Run; call: Call }) {
  return (
    <Link className="row" href={url`/runs/${run.id}?call=${call.id}`}>
      <Glyph state={callState(call)} />
      <span className="clip grow">{callNews(call)}</span>
      <span className="muted small figure">{spendText(call.usage)}</span>
    </Link>
  );
}
