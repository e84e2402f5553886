import { useEffect } from 'react';
import { navigate, useBrowserLocation, useLocationProperty } from 'wouter/use-browser-location';
import { baseName } from '@/lib/format';
import { useServer } from './server';

const LAST_USED = 'skein.workspace';

const inAddress = () => new URLSearchParams(location.search).get('workspace') || undefined;

/** Gives a page's address a workspace, unless it names one. */
export function withWorkspace(href: string, workspace: string | undefined): string {
  const address = new URL(href, location.href);
  if (workspace && !address.searchParams.get('workspace')) address.searchParams.set('workspace', workspace);
  return address.pathname + address.search + address.hash;
}

/** The workspace of the address. For one that names none, it is the last that was used on this device. */
export function useWorkspace(): string {
  const served = useServer().data?.workspaces ?? [];
  const named = useLocationProperty(inAddress);
  return named ?? served.find((workspace) => workspace === localStorage.getItem(LAST_USED)) ?? served[0] ?? '';
}

/** The router's location: every move stays in the present workspace, unless it names another. */
export function useWorkspaceLocation(): ReturnType<typeof useBrowserLocation> {
  return [useBrowserLocation()[0], moveWithinWorkspace];
}

const moveWithinWorkspace: typeof navigate = (to, options) => navigate(withWorkspace(String(to), inAddress()), options);

/** Puts a workspace into the address, such as that of the session or the run on the page. */
export function useFollowWorkspace(workspace: string | undefined) {
  const named = useLocationProperty(inAddress);
  useEffect(() => {
    if (!workspace) return;
    localStorage.setItem(LAST_USED, workspace);
    if (workspace === named) return;
    const address = new URL(location.href);
    address.searchParams.set('workspace', workspace);
    navigate(address, { replace: true });
  }, [workspace, named]);
}

/** A workspace's folder name, or its whole path if another has that name too. */
export function workspaceName(workspace: string, served: string[]): string {
  const shared = served.some((other) => other !== workspace && baseName(other) === baseName(workspace));
  return shared ? workspace : baseName(workspace);
}
