import { CalendarClock, ChartColumn, Folder, Settings, SquarePen, User, Users, Workflow } from 'lucide-react';
import { useState, type MouseEvent, type ReactNode } from 'react';
import { Link, useLocation } from 'wouter';
import { url } from '@/api/http';
import { useCaller, useServer } from '@/api/server';
import { useWorkspace, withWorkspace, workspaceName } from '@/api/workspace';
import { baseName, formatMoment, formatRecent } from '@/lib/format';
import { Button } from '@/ui/Button';
import { Glyph } from '@/ui/Status';
import { useSessions } from './sessions';

/** A column on a wide screen. Otherwise it is a popover, which the header's menu button opens. */
export function Sidebar() {
  const { workspaces = [], demo } = useServer().data ?? {};
  const workspace = useWorkspace();
  const [path, navigate] = useLocation();
  const { name, isAdmin, isViewer } = useCaller();

  function closeOnLink(event: MouseEvent<HTMLElement>) {
    if ((event.target as Element).closest('a')) event.currentTarget.togglePopover(false);
  }

  return (
    <>
      <nav id="sidebar" className="sidebar" popover="auto" aria-label="Main" onClick={closeOnLink}>
        <div className="row brand">
          <img src="/icon.svg" alt="" width={24} height={24} />
          <span className="grow">Skein</span>
          {demo && (
            <span className="badge" data-tone="wait" title="The model is scripted.">
              Demo
            </span>
          )}
        </div>
        {!isViewer && (
          <NavItem href="/">
            <SquarePen />
            New task
          </NavItem>
        )}
        <NavItem href="/workflows" current={/^\/(workflows|runs)/.test(path)}>
          <Workflow />
          Workflows
        </NavItem>
        <NavItem href="/triggers">
          <CalendarClock />
          Triggers
        </NavItem>
        {isViewer ? <div className="scroll" /> : <SessionList key={workspace} workspace={workspace} />}
        <NavItem href="/spend">
          <ChartColumn />
          Spend
        </NavItem>
        {isAdmin && (
          <NavItem href="/people">
            <Users />
            People
          </NavItem>
        )}
        <NavItem href="/settings">
          <Settings />
          Settings
        </NavItem>
        <div className="nav-item muted" title={workspace}>
          <Folder />
          {workspaces.length > 1 ? (
            <select
              className="bare grow"
              aria-label="Workspace"
              value={workspace}
              onChange={(event) => navigate(withWorkspace(counterpart(path), event.target.value))}
            >
              {workspaces.map((one) => (
                <option key={one} value={one}>
                  {workspaceName(one, workspaces)}
                </option>
              ))}
            </select>
          ) : (
            <span className="clip">{baseName(workspace)}</span>
          )}
        </div>
        {name !== 'admin' && (
          <div className="nav-item muted">
            <User />
            <span className="clip">{name}</span>
          </div>
        )}
      </nav>
      {/* A popover's own backdrop lets a press through to the page. */}
      <button
        type="button"
        className="scrim"
        aria-label="Close menu"
        tabIndex={-1}
        popoverTarget="sidebar"
        popoverTargetAction="hide"
      />
    </>
  );
}

/** Where a switch of workspace leads. A session, a run or a saved workflow belongs to one, and is left behind. */
function counterpart(path: string): string {
  if (path.startsWith('/session/')) return '/';
  return path.startsWith('/runs/') ? '/workflows' : `/${path.split('/')[1] ?? ''}`;
}

function NavItem({ href, current, children }: { href: string; current?: boolean; children: ReactNode }) {
  const [path] = useLocation();
  return (
    <Link href={href} className="nav-item" aria-current={(current ?? path === href) ? 'page' : undefined}>
      {children}
    </Link>
  );
}

function SessionList({ workspace }: { workspace: string }) {
  const [search, setSearch] = useState('');
  const sessions = useSessions(workspace, search.trim());
  const listed = sessions.data?.pages.flatMap((page) => page.sessions ?? []);
  return (
    <>
      <h2 className="eyebrow">Sessions</h2>
      <input
        className="input session-search"
        type="search"
        aria-label="Search sessions"
        placeholder="Search"
        value={search}
        onChange={(event) => setSearch(event.target.value)}
      />
      <div className="scroll">
        {listed?.map(({ sessionId, displayName, updatedAt, hasActivePrompt, isWaitingForPermission }) => (
          <NavItem key={sessionId} href={url`/session/${sessionId}`}>
            <span className="clip grow" title={displayName}>
              {displayName}
            </span>
            {isWaitingForPermission ? <Glyph state="waiting" /> : hasActivePrompt && <Glyph state="running" />}
            <time className="muted small figure" dateTime={updatedAt} title={formatMoment(updatedAt)}>
              {formatRecent(updatedAt)}
            </time>
          </NavItem>
        ))}
        {listed?.length === 0 && <p className="muted small nav-note">{search ? 'None matches' : 'None yet'}</p>}
        {sessions.hasNextPage && (
          <Button variant="quiet" onClick={() => void sessions.fetchNextPage()}>
            Show older
          </Button>
        )}
      </div>
    </>
  );
}
