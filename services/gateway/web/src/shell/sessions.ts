import { keepPreviousData, useInfiniteQuery } from '@tanstack/react-query';
import { useEffect } from 'react';
import { get, url } from '@/api/http';
import { coalesce, persist, readStream } from '@/api/stream';
import type { ListSessionsResponse } from '@/api/types';
import { toast } from '@/ui/Toasts';

/** A workspace's sessions whose names have the words of `search`, read again whenever the server has news of one. */
export function useSessions(workspace: string, search: string) {
  const query = useInfiniteQuery({
    queryKey: ['sessions', workspace, search],
    queryFn: ({ pageParam }) =>
      get<ListSessionsResponse>(url`/v1/sessions?cwd=${workspace}&skipBlank=true&query=${search}&cursor=${pageParam}`),
    initialPageParam: '',
    getNextPageParam: (page) => page.nextCursor || undefined,
    placeholderData: keepPreviousData,
    // The watch does that.
    refetchOnWindowFocus: false,
  });
  const { refetch } = query;

  useEffect(() => {
    const stop = new AbortController();
    const refresh = coalesce(refetch);
    // Connections are scarce, so one tab holds the watch and tells the others.
    const name = `skein.sessions:${workspace}`;
    const tabs = new BroadcastChannel(name);

    persist(stop.signal, async (signal, connected) => {
      tabs.onmessage = () => {
        connected();
        refresh();
      };
      const watch = () =>
        readStream(url`/v1/watch/sessions?cwd=${workspace}`, signal, connected, () => {
          tabs.postMessage(null);
          refresh();
        });
      if (isSecureContext) {
        refresh();
        await navigator.locks.request(name, { signal }, watch);
      } else {
        await watch();
      }
      throw new Error('The watch ended.');
    }).catch((error: unknown) => toast((error as Error).message));

    return () => {
      stop.abort();
      tabs.close();
    };
  }, [workspace, refetch]);
  return query;
}
