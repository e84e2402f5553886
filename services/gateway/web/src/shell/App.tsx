import { Compass } from 'lucide-react';
import { lazy } from 'react';
import { Link, Redirect, Route, Switch, useLocation } from 'wouter';
import { useCaller, useServer, useWorkspace } from '@/api/server';
import { useOutages } from '@/api/stream';
import { useToken } from '@/api/token';
import { NewTask } from '@/session/NewTask';
import { SessionPage } from '@/session/SessionPage';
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
const SettingsPage = lazy(() => import('@/settings/SettingsPage'));
const ComparePage = lazy(() => import('@/workflows/ComparePage'));
const SavedPage = lazy(() => import('@/workflows/SavedPage'));
const WorkflowsPage = lazy(() => import('@/workflows/WorkflowsPage'));

export function App() {
  const { token } = useToken();
  return <div className="app">{token ? <Shell key={token} /> : <WithoutToken />}</div>;
}

/** Behind a sign-in proxy, the server knows the person without a token. */
function WithoutToken() {
  const { data, isLoading } = useServer();
  const { refused } = useToken();
  if (isLoading && refused === undefined) return <Pending />;
  return data ? <Shell /> : <TokenPage />;
}

function Shell() {
  const { data, error } = useServer();
  const workspace = useWorkspace();
  const { isViewer } = useCaller();
  const reconnecting = useOutages() > 0;
  const [path] = useLocation();
  if (!data) return <Pending error={error} />;
  return (
    <>
      <a className="button skip" href="#main">
        Skip to content
      </a>
      <Sidebar />
      <Boundary key={path}>
        <Switch>
          <Route path="/">{isViewer ? <Redirect to="/workflows" replace /> : <NewTask key={workspace} />}</Route>
          <Route path="/session/:id">{({ id }) => <SessionPage id={id} />}</Route>
          <Route path="/workflows">
            <WorkflowsPage key={workspace} />
          </Route>
          <Route path="/workflows/compare">
            <ComparePage />
          </Route>
          <Route path="/workflows/saved">
            <SavedPage />
          </Route>
          <Route path="/runs/:id">{({ id }) => <RunPage id={id} />}</Route>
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
