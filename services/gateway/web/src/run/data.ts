import { useInfiniteQuery, useQuery } from '@tanstack/react-query';
import { useEffect, useMemo, useState } from 'react';
import { create } from 'zustand';
import { ApiError, get, post, url } from '@/api/http';
import { queryClient } from '@/api/server';
import { coalesce, persist, readStream } from '@/api/stream';
import type {
  Call,
  GetCallResponse,
  GetRunResponse,
  GetRunViewResponse,
  ListRunsResponse,
  Message,
  Run,
  RunEvent,
  StartRunResponse,
  WatchRunsResponse,
} from '@/api/types';
import { toast } from '@/ui/Toasts';
import { applyEvents, isLive, isNewer, isUnfinished, markStopped, type RunView } from './model';

/** News of runs since the watch last connected, by id. Null marks a deleted run. */
const useNews = create<{ runs: Map<string, Run | null>; connection: number }>(() => ({
  runs: new Map(),
  connection: 0,
}));

export function noteRuns({ runs = [], deletedIds = [] }: WatchRunsResponse) {
  const next = new Map(useNews.getState().runs);
  for (const run of runs) {
    const known = next.get(run.id ?? '');
    if (known === undefined || (known && !isNewer(known, run))) next.set(run.id ?? '', run);
  }
  for (const id of deletedIds) next.set(id, null);
  useNews.setState({ runs: next });
}

/** Keeps the lists and pages of a workspace's runs current while the caller is mounted. */
export function useRunWatch(workspace: string | undefined) {
  useEffect(() => {
    if (!workspace) return;
    const stop = new AbortController();
    persist(stop.signal, async (signal, connected) => {
      let first = true;
      await readStream<WatchRunsResponse>(url`/v1/watch/runs?workspace=${workspace}`, signal, connected, (frames) => {
        if (first) {
          // The watch has no cursor, so whatever changed before this frame has to be read.
          useNews.setState(({ connection }) => ({ runs: new Map(), connection: connection + 1 }));
          void queryClient
            .cancelQueries({ queryKey: ['runs'] })
            .then(() => queryClient.invalidateQueries({ queryKey: ['runs'] }));
        }
        first = false;
        frames.forEach(noteRuns);
      });
      throw new Error('The watch ended.');
    }).catch((error: unknown) => toast((error as Error).message));
    return () => stop.abort();
  }, [workspace]);
}

/** A workspace's runs, or those of one workflow, the newest first. */
export function useRuns(workspace: string, name?: string, { paused = false, enabled = true } = {}) {
  const query = useInfiniteQuery({
    queryKey: ['runs', workspace, name, paused],
    enabled,
    queryFn: ({ pageParam }) =>
      get<ListRunsResponse>(
        url`/v1/runs?workspace=${workspace}&name=${name}&paused=${String(paused)}&pageSize=100&pageToken=${pageParam}`,
      ),
    initialPageParam: '',
    getNextPageParam: (page) => page.nextPageToken || undefined,
  });
  const news = useNews((state) => state.runs);
  const runs = useMemo(() => {
    if (!query.data) return undefined;
    const byId = new Map(query.data.pages.flatMap((page) => page.runs ?? []).map((run) => [run.id, run]));
    for (const [id, run] of news) {
      const listed = byId.get(id);
      if (!run) byId.delete(id);
      else if (listed ? isNewer(run, listed) : run.workspace === workspace && (!name || run.name === name))
        byId.set(id, run);
    }
    return [...byId.values()].sort((a, b) => Date.parse(b.createTime ?? '') - Date.parse(a.createTime ?? ''));
  }, [query.data, news, workspace, name]);
  return { runs, query };
}

/** The live and the paused runs, given the latest. A paused one may be older than any page that has been read. */
export function useUnfinishedRuns(workspace: string, latest: ReturnType<typeof useRuns>) {
  const enabled = latest.query.hasNextPage;
  const paused = useRuns(workspace, undefined, { paused: true, enabled });
  const { runs, query } = enabled ? paused : latest;
  // The watch adds the live runs to either list.
  return { runs: runs?.filter(isUnfinished), query };
}

/** Whether the watch has seen the run deleted. */
export const useIsDeleted = (id: string): boolean => useNews(({ runs }) => runs.get(id) === null);

/** A run with its calls and logs, kept current. One that is not live is read again when the watch has news of it. */
export function useRunView(id: string): { view?: RunView; error?: Error } {
  const [state, setState] = useState<{ view?: RunView; error?: Error }>({});
  useEffect(() => {
    const stop = new AbortController();
    let view: RunView | undefined;
    let cursor: string | undefined;

    const refresh = coalesce(() =>
      persist(stop.signal, async (signal, connected) => {
        if (!view || !isLive(view.run)) {
          const reply = await get<GetRunViewResponse>(url`/v1/runs/${id}/view`, signal);
          view = { run: reply.run ?? {}, calls: reply.calls ?? [], logs: reply.logs ?? [] };
          cursor = reply.cursor;
          setState({ view });
          if (!isLive(view.run)) return;
        }
        await readStream<RunEvent>(url`/v1/runs/${id}/events?after=${cursor ?? 0}`, signal, connected, (events) => {
          view &&= applyEvents(view, events);
          cursor = events.at(-1)?.cursor ?? cursor;
          setState({ view });
        });
        // The stream is over, yet its last word was that the run is live: its owner died.
        if (isLive(view.run)) {
          view = undefined;
          throw new Error('The run has to be read again.');
        }
      }).catch((error: unknown) => setState({ error: error as Error })),
    );
    refresh();

    const unsubscribe = useNews.subscribe((news, before) => {
      const run = news.runs.get(id);
      if (run === null) setState({ error: new ApiError(404, { error: 'This run was deleted.' }) });
      else if (news.connection !== before.connection || (run && (!view || isNewer(run, view.run)))) refresh();
    });
    return () => {
      stop.abort();
      unsubscribe();
    };
  }, [id]);
  const { view, error } = state;
  return useMemo(() => ({ view: view && { ...view, calls: markStopped(view.run, view.calls) }, error }), [view, error]);
}

/** The args and the result, which change only with the attempt and the status. */
export function useRunValues(run: Run) {
  return useQuery({
    queryKey: ['run', run.id, run.attempt, run.status],
    queryFn: () => get<GetRunResponse>(url`/v1/runs/${run.id}`),
    staleTime: Infinity,
  });
}

/** A call's whole prompt, result and transcript. Each change to the call fetches the messages that are new. */
export function useCallDetail(runId: string, call: Call): { detail?: GetCallResponse; error?: Error } {
  const [state, setState] = useState<{ detail?: GetCallResponse; error?: Error }>({});
  const { id } = call;
  const refresh = useMemo(() => {
    const messages: Message[] = [];
    return coalesce(async () => {
      try {
        const reply = await get<GetCallResponse>(url`/v1/runs/${runId}/calls/${id}?skipMessages=${messages.length}`);
        for (const message of reply.messages ?? []) messages.push(message);
        // These two come only with the first messages.
        setState(({ detail }) => ({
          detail: {
            ...reply,
            system: reply.system || detail?.system,
            previousResultJson: reply.previousResultJson || detail?.previousResultJson,
            messages: [...messages],
          },
        }));
      } catch (error) {
        setState(({ detail }) => ({ detail, error: error as Error }));
      }
    });
  }, [runId, id]);
  useEffect(refresh, [refresh, call]);
  return state;
}

/** Posts to a route that answers with a run, and lets every view know of it. */
export async function postRun(path: string, body?: object): Promise<Run> {
  const { run = {}, warning } = await post<StartRunResponse & { warning?: string }>(path, body);
  if (warning) toast(warning, 'wait');
  noteRuns({ runs: [run] });
  return run;
}
