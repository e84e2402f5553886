import { Compass, FolderX, Unplug } from 'lucide-react';
import { lazy, useCallback } from 'react';
import { Link, Redirect, Route, Router, Switch, useLocation } from 'wouter';
import { isOutage } from '@/api/http';
import { useCaller, useServer } from '@/api/server';
import { useOutages } from '@/api/stream';
import { useToken } from '@/api/token';
import { useFollowWorkspace, useWorkspace, useWorkspaceLocation, withWorkspace, workspaceName } from '@/api/workspace';
import { NewTask } from '@/session/NewTask';
import { useRunNotifications } from '@/triggers/notifications';
import { Boundary } from '@/ui/Boundary';
import { Empty, Pending } from '@/ui/Content';
import { Badge } from '@/ui/Status';
import { Toasts } from '@/ui/Toasts';
import { Page } from './Page';
import { Sidebar } from './Sidebar';
import { TokenPage } from './TokenPage';

const PeoplePage = lazy(() => import('@/team/PeoplePage'));
const SpendPage = lazy(() => import('@/team/SpendPage'));
const RunPage = lazy(() => import('@/run/RunPage'));
const SessionPage = lazy(() => import('@/session/SessionPage'));
const SettingsPage = lazy(() => import('@/settings/SettingsPage'));
const ComparePage = lazy(() => import('@/workflows/ComparePage'));
const SavedPage = lazy(() => import('@/workflows/SavedPage'));
const TriggersPage = lazy(() => import('@/triggers/TriggersPage'));
const WorkflowsPage = lazy(() => import('@/workflows/WorkflowsPage'));

export function App() {
  const { token } = useToken();
  return <div className="app">{token ? <Shell key={token} /> : <WithoutToken />}</div>;
}

/** Behind a sign-in proxy, the server knows the person without a token. */
function WithoutToken() {
  const { data, isLoading, failureReason } = useServer();
  const { refused } = useToken();
  if (isLoading && refused === undefined) return <Unreached error={failureReason} />;
  return data ? <Shell /> : <TokenPage />;
}

function Unreached({ error }: { error: Error | null }) {
  return isOutage(error) ? (
    <Empty icon={Unplug} title="The server cannot be reached">
      This page goes on when it is back.
    </Empty>
  ) : (
    <Pending error={error} />
  );
}

function Shell() {
  const { data, failureReason } = useServer();
  const workspace = useWorkspace();
  const hrefs = useCallback((href: string) => withWorkspace(href, workspace), [workspace]);
  if (!data) return <Unreached error={failureReason} />;
  if (!data.workspaces?.includes(workspace)) return <UnknownWorkspace served={data.workspaces ?? []} />;
  return (
    <Router hook={useWorkspaceLocation} hrefs={hrefs}>
      <Pages />
    </Router>
  );
}

/** Another workspace may have a workflow of the same name, so none stands in for this one. */
function UnknownWorkspace({ served }: { served: string[] }) {
  const workspace = useWorkspace();
  const choices = served.map((one) => (
    <Link key={one} className="button" href={withWorkspace('/', one)}>
      Open {workspaceName(one, served)}
    </Link>
  ));
  return (
    <Empty icon={FolderX} title="This server does not serve that workspace" action={choices}>
      {workspace}
    </Empty>
  );
}

function Pages() {
  const workspace = useWorkspace();
  const { isViewer } = useCaller();
  const reconnecting = useOutages() > 0;
  const [path] = useLocation();
  useFollowWorkspace(workspace);
  useRunNotifications(workspace);
  return (
    <>
      <a className="button skip" href="#main">
        Skip to content
      </a>
      <Sidebar />
      <Boundary key={`${workspace} ${path}`}>
        <Switch>
          <Route path="/">{isViewer ? <Redirect to="/workflows" replace /> : <NewTask />}</Route>
          <Route path="/session/:id">{({ id }) => <SessionPage id={id} />}</Route>
          <Route path="/workflows">
            <WorkflowsPage />
          </Route>
          <Route path="/workflows/compare">
            <ComparePage />
          </Route>
          <Route path="/workflows/saved">
            <SavedPage />
          </Route>
          <Route path="/runs/:id">{({ id }) => <RunPage id={id} />}</Route>
          <Route path="/triggers">
            <TriggersPage />
          </Route>
          <Route path="/spend">
            <SpendPage />
          </Route>
          <Route path="/people">
            <PeoplePage />
          </Route>
          <Route path="/settings">
            <SettingsPage />
          </Route>
          <Route>
            <Page title="Not found">
              <Empty
                icon={Compass}
                title="There is no page at this address"
                action={
                  <Link className="button" href="/">
                    New task
                  </Link>
                }
              />
            </Page>
          </Route>
        </Switch>
      </Boundary>
      {reconnecting && (
        <div className="outage card row loading" role="status">
          <Badge state="offline" />
          <span className="small">What you see may be out of date.</span>
        </div>
      )}
      <Toasts />
    </>
  );
}
