import { MutationCache, QueryClient, useQuery } from '@tanstack/react-query';
import { useEffect } from 'react';
import { create } from 'zustand';
import { persist } from 'zustand/middleware';
import { toast } from '@/ui/Toasts';
import { get, isTransient } from './http';
import { useToken } from './token';
import type { GetServerResponse } from './types';

export const queryClient = new QueryClient({
  defaultOptions: {
    // The server is often on this machine, so the browser's idea of being offline says nothing.
    queries: { networkMode: 'always', retry: (failures, error) => failures < 3 && isTransient(error) },
    mutations: { networkMode: 'always' },
  },
  // A failed action is never silent: it gets a toast, unless its form shows the error.
  mutationCache: new MutationCache({
    onError(error, _variables, _result, mutation) {
      if (!mutation.meta?.showsError) toast(error.message);
    },
  }),
});

// Another token often means another server, with other workspaces.
useToken.subscribe(() => queryClient.clear());

export type Theme = 'system' | 'light' | 'dark';

export const usePreferences = create(
  persist<{ theme: Theme; workspace?: string }>(() => ({ theme: 'system' }), { name: 'skein.preferences' }),
);

export function useServer() {
  return useQuery({ queryKey: ['server'], queryFn: () => get<GetServerResponse>('/v1/server'), refetchOnMount: false });
}

/** Who is signed in, and what their role lets them do. The server checks too. */
export function useCaller() {
  const { name = '', role } = useServer().data?.caller ?? {};
  return { name, isAdmin: role === 'ROLE_ADMIN', isViewer: role === 'ROLE_VIEWER' };
}

/** The workspace that lists show and new work starts in. */
export function useWorkspace(): string {
  const served = useServer().data?.workspaces ?? [];
  const chosen = usePreferences((preferences) => preferences.workspace);
  return served.find((workspace) => workspace === chosen) ?? served[0] ?? '';
}

/** Moves the lists to the workspace of the session or run that was opened. */
export function useFollowWorkspace(workspace: string | undefined) {
  useEffect(() => {
    if (workspace) usePreferences.setState({ workspace });
  }, [workspace]);
}
