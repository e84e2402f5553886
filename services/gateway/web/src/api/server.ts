import { MutationCache, QueryClient, useQuery } from '@tanstack/react-query';
import { create } from 'zustand';
import { persist } from 'zustand/middleware';
import { shareAcrossTabs } from '@/lib/storage';
import { toast } from '@/ui/Toasts';
import { backoff, get, isOutage, isTransient } from './http';
import { useToken } from './token';
import type { GetServerResponse, Person } from './types';

export const queryClient = new QueryClient({
  defaultOptions: {
    // The server is often on this machine, so the browser's idea of being offline says nothing.
    queries: {
      networkMode: 'always',
      // An outage is waited out, however long it lasts.
      retry: (failures, error) => isOutage(error) || (failures < 3 && isTransient(error)),
      retryDelay: backoff,
    },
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

interface Preferences {
  theme: Theme;
  /** A run's text results and transcripts are shown as Markdown, and not as they were written. */
  formatResults?: boolean;
}

export const usePreferences = shareAcrossTabs(
  create(persist<Preferences>(() => ({ theme: 'system' }), { name: 'skein.preferences' })),
);

export function useServer() {
  return useQuery({ queryKey: ['server'], queryFn: () => get<GetServerResponse>('/v1/server'), refetchOnMount: false });
}

/** Who is signed in, and what their role lets them do. The server checks too. */
export function useCaller() {
  const { name = '', role } = useServer().data?.caller ?? {};
  const [isAdmin, isViewer] = [role === 'ROLE_ADMIN', role === 'ROLE_VIEWER'];
  /** Whether the caller may stop, resume, answer or remove what `owner` started. */
  const mayControl = (owner: Person | undefined) => isAdmin || (!isViewer && owner?.name === name);
  return { name, isAdmin, isViewer, mayControl };
}
