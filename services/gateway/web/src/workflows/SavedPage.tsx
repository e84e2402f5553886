import { useQuery } from '@tanstack/react-query';
import { get, url } from '@/api/http';
import type { LoadWorkflowResponse } from '@/api/types';
import { useWorkspace } from '@/api/workspace';
import { useQueryString, useTitle } from '@/lib/hooks';
import { useRuns, useRunWatch } from '@/run/data';
import { Page } from '@/shell/Page';
import { Code, Pending, Section } from '@/ui/Content';
import { Origin, Phases } from './Catalog';
import { RunButton } from './RunButton';
import { RunList } from './RunList';

export default function SavedPage() {
  const name = useQueryString()[0].get('name') ?? '';
  const workspace = useWorkspace();
  useTitle(name);
  useRunWatch(workspace);
  const { data, error } = useQuery({
    queryKey: ['workflow', workspace, name],
    queryFn: () => get<LoadWorkflowResponse>(url`/v1/workflows/${name}?workspace=${workspace}`),
  });
  const { runs } = useRuns(workspace, name);
  const workflow = data?.workflow;
  return (
    <Page
      parent={{ href: '/workflows', title: 'Workflows' }}
      title={name}
      aside={workflow && <RunButton workflow={workflow} primary />}
    >
      {workflow ? (
        <div className="scroll padded">
          <div className="stack loose sheet">
            <div className="stack">
              <p className="verbatim">{workflow.meta?.description}</p>
              {workflow.meta?.whenToUse && <p className="verbatim muted">{workflow.meta.whenToUse}</p>}
              <Phases workflow={workflow} />
            </div>
            {runs && runs.length > 0 && (
              <Section title="Recent runs">
                <RunList runs={runs.slice(0, 5)} />
              </Section>
            )}
            <Section title="Source" aside={<Origin workflow={workflow} />}>
              <code className="muted verbatim">{workflow.path}</code>
              <Code text={data.source ?? ''} tall />
            </Section>
          </div>
        </div>
      ) : (
        <Pending error={error} />
      )}
    </Page>
  );
}
