import { useQuery } from '@tanstack/react-query';
import { CircleCheck, Download, PackageOpen } from 'lucide-react';
import { get, url } from '@/api/http';
import { modeName } from '@/api/modes';
import type { GetRunSourceResponse, Run } from '@/api/types';
import { download } from '@/lib/download';
import { formatCount } from '@/lib/format';
import { indentJson } from '@/lib/json';
import { Button } from '@/ui/Button';
import { Code, Empty, Facts, Notice, Pending, Section } from '@/ui/Content';
import { JsonValue } from '@/ui/JsonValue';
import { useRunValues } from './data';
import { FindingsOr } from './FindingsTable';

export function Failures({ run, onSelect }: { run: Run; onSelect: (call: number) => void }) {
  const { failures = [], failureCount = 0 } = run;
  if (failures.length === 0) return <Empty icon={CircleCheck} title="No agent failed or was refused" />;
  return (
    <div className="scroll padded stack">
      {failures.map(({ kind, call, label, error, allowRule }, index) => (
        <Notice
          key={index}
          tone={kind === 'FAILURE_KIND_REFUSED' || kind === 'FAILURE_KIND_SUSPECT' ? 'wait' : 'bad'}
          title={label || `Call ${call ?? ''}`}
        >
          {error}
          {allowRule && (
            <span className="muted">
              This rule would allow it: <code>{allowRule}</code>
            </span>
          )}
          {call ? (
            <div>
              <button type="button" className="link" onClick={() => onSelect(call)}>
                Open its transcript
              </button>
            </div>
          ) : null}
        </Notice>
      ))}
      {failureCount > failures.length && (
        <p className="muted">And {failureCount - failures.length} more, which the timeline lists.</p>
      )}
    </div>
  );
}

export function Result({ run }: { run: Run }) {
  const { data, error } = useRunValues(run);
  if (data?.earlierResultJson)
    return (
      <div className="scroll padded">
        <div className="stack measure">
          <Notice tone="wait">This is the result of attempt {data.earlierAttempt}. No later one has completed.</Notice>
          <JsonValue json={data.earlierResultJson} />
        </div>
      </div>
    );
  if (run.status !== 'RUN_STATUS_COMPLETED')
    return (
      <Empty icon={PackageOpen} title="No result yet">
        A run has one when its script returns.
      </Empty>
    );
  if (!data) return <Pending error={error} />;
  if (!data.resultJson) return <Empty icon={PackageOpen} title="The script returned nothing" />;
  return (
    <div className="scroll padded">
      <div className="stack measure">
        {run.failureCount ? <Notice tone="wait">This result may be partial: see Failures.</Notice> : null}
        {run.warnings?.map((warning) => (
          <Notice key={warning} tone="wait">
            {warning}
          </Notice>
        ))}
        <div>
          <Button icon={Download} onClick={() => download(data.resultJson ?? '', `${run.id ?? ''}.json`)}>
            Download JSON
          </Button>
        </div>
        <FindingsOr run={run}>
          <JsonValue json={data.resultJson} />
        </FindingsOr>
      </div>
    </div>
  );
}

export function Script({ run }: { run: Run }) {
  const args = useRunValues(run).data?.argsJson;
  const { data, error } = useQuery({
    queryKey: ['source', run.id, run.attempt],
    queryFn: () => get<GetRunSourceResponse>(url`/v1/runs/${run.id}/source`),
    staleTime: Infinity,
  });
  if (!data) return <Pending error={error} />;
  return (
    <div className="scroll padded stack loose">
      <Facts
        facts={{
          Model: run.model,
          Approvals: modeName(run.approvalMode),
          Budget: Number(run.budget) > 0 && `${formatCount(run.budget)} output tokens`,
          'Started by': run.owner?.name ?? run.origin?.actor,
          Digest: run.digest?.slice(0, 16),
          File: run.scriptPath,
        }}
      />
      {args && (
        <Section title="Args">
          <Code text={indentJson(args)} />
        </Section>
      )}
      <Section title="Source">
        <Code text={data.source ?? ''} tall />
      </Section>
    </div>
  );
}
