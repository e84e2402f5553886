import { useQuery } from '@tanstack/react-query';
import { Activity, Columns2, History } from 'lucide-react';
import { useState } from 'react';
import { useLocation } from 'wouter';
import { get, url } from '@/api/http';
import { useSetting } from '@/api/settings';
import type { ListWorkflowsResponse } from '@/api/types';
import { useWorkspace } from '@/api/workspace';
import { useQueryString, useTitle } from '@/lib/hooks';
import { useRuns, useRunWatch, useUnfinishedRuns } from '@/run/data';
import { isUnfinished } from '@/run/model';
import { ImportButton } from '@/run/Transfer';
import { LOCK, LockNote } from '@/settings/LockNote';
import { Page } from '@/shell/Page';
import { Button } from '@/ui/Button';
import { Empty, Pending } from '@/ui/Content';
import { Tabs, type Tab } from '@/ui/Tabs';
import { Catalog } from './Catalog';
import { RunList } from './RunList';

export default function WorkflowsPage() {
  const workspace = useWorkspace();
  const [params, setParams] = useQueryString();
  const [, navigate] = useLocation();
  const [picked, setPicked] = useState<string[]>([]);
  useTitle('Workflows');
  useRunWatch(workspace);
  const catalog = useQuery({
    queryKey: ['catalog', workspace],
    queryFn: () => get<ListWorkflowsResponse>(url`/v1/workflows?workspace=${workspace}`),
  });
  const latest = useRuns(workspace);
  const unfinished = useUnfinishedRuns(workspace, latest);
  const { runs, query } = latest;
  const running = unfinished.runs;
  const locked = useSetting(LOCK)?.valueJson === 'true';
  const history = runs?.filter((run) => !isUnfinished(run));

  const tabs: Tab<string>[] = [
    { id: 'saved', label: 'Saved', count: catalog.data && (catalog.data.workflows?.length ?? 0) },
    { id: 'running', label: 'Running', count: running?.length, tone: running?.length ? 'active' : undefined },
    { id: 'history', label: 'History', count: history && `${history.length}${query.hasNextPage ? '+' : ''}` },
  ];
  const tab = tabs.find(({ id }) => id === params.get('tab'))?.id ?? 'saved';
  const toggle = (id: string) =>
    setPicked(picked.includes(id) ? picked.filter((other) => other !== id) : [...picked.slice(-1), id]);

  const listing = tab === 'running' ? unfinished.query : query;

  function content() {
    if (tab === 'saved')
      return catalog.data ? <Catalog catalog={catalog.data} runs={runs ?? []} /> : <Pending error={catalog.error} />;
    if (!running || !history) return <Pending error={query.error ?? unfinished.query.error} />;
    if (tab === 'running') {
      return running.length > 0 ? (
        <RunList runs={running} />
      ) : (
        <Empty icon={Activity} title="Nothing is running">
          Live and paused runs appear here, wherever they were started.
        </Empty>
      );
    }
    if (history.length === 0) return <Empty icon={History} title="No run has ended yet" />;
    return (
      <>
        <div className="row">
          <span className="grow muted">Tick two runs to compare them.</span>
          <Button
            icon={Columns2}
            disabled={picked.length < 2}
            onClick={() => navigate(url`/workflows/compare?a=${picked[0]}&b=${picked[1]}`)}
          >
            Compare runs
          </Button>
        </div>
        <RunList runs={history} picking={{ picked, toggle }} />
      </>
    );
  }

  return (
    <Page title="Workflows">
      <div className="tab-bar">
        <Tabs label="Workflows" tabs={tabs} selected={tab} onSelect={(id) => setParams({ tab: id })} />
        <ImportButton workspace={workspace} />
      </div>
      <div className="scroll padded" role="tabpanel" aria-label={tab}>
        <div className="stack sheet">
          {tab === 'saved' && locked && <LockNote />}
          {content()}
          {tab !== 'saved' && listing.hasNextPage && (
            <Button onClick={() => void listing.fetchNextPage()}>Show older runs</Button>
          )}
        </div>
      </div>
    </Page>
  );
}
