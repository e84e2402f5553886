import { useEffect } from 'react';
import { navigate } from 'wouter/use-browser-location';
import { create } from 'zustand';
import { persist } from 'zustand/middleware';
import { url } from '@/api/http';
import { readStream } from '@/api/stream';
import type { Run, WatchRunsResponse } from '@/api/types';
import { withWorkspace } from '@/api/workspace';
import { toMillis } from '@/lib/format';
import { shareAcrossTabs } from '@/lib/storage';
import { isLive, runState } from '@/run/model';
import { labelOf } from '@/ui/Status';

const RECONNECT_MS = 2000;
/** A new connection asks for this much of the past, for what the last one missed, and for a clock that is off. */
const OVERLAP_MS = 60_000;

export const useNotifications = shareAcrossTabs(
  create(persist(() => ({ wanted: false }), { name: 'skein.notifications' })),
);

export const canNotify = (): boolean => isSecureContext && 'Notification' in window;

/** Raises the browser's notifications for a workspace's runs, if they are wanted. One tab does it for all, hidden or not. */
export function useRunNotifications(workspace: string) {
  const wanted = useNotifications((state) => state.wanted);
  useEffect(() => {
    if (!wanted || !canNotify()) return;
    const stop = new AbortController();
    const { signal } = stop;
    // It rejects only when it is aborted.
    navigator.locks.request(`skein.notify:${workspace}`, { signal }, () => watch(workspace, signal)).catch(() => {});
    return () => stop.abort();
  }, [wanted, workspace]);
}

/** Makes a function that gives the words for a run's news, each once. `since` is when the news may have begun. */
export function newsReader() {
  const told = new Set<string>();
  const seenLive = new Set<string | undefined>();
  return (run: Run, since: number): string | undefined => {
    if (isLive(run)) seenLive.add(run.id);
    const ranElsewhere = (run.attempt ?? 1) <= (run.importedAttempt ?? 0);
    const stoppedEarlier = !seenLive.has(run.id) && (toMillis(run.endTime) ?? since) < since;
    const [request] = run.requests ?? [];
    const key = [run.id, run.attempt, request?.id ?? run.status].join();
    const isWorking = isLive(run) && !request;
    if (ranElsewhere || stoppedEarlier || isWorking || told.has(key)) return undefined;
    told.add(key);
    // A pause at a checkpoint has been told as the question.
    if (request && !isLive(run)) told.add([run.id, run.attempt, run.status].join());
    return request ? 'Needs an answer' : labelOf(runState(run));
  };
}

async function watch(workspace: string, signal: AbortSignal) {
  const newsOf = newsReader();
  const began = Date.now();
  let heard = began;

  while (!signal.aborted) {
    const since = new Date(Math.max(began, heard - OVERLAP_MS)).toISOString();
    let catchingUp = true;
    await readStream<WatchRunsResponse>(
      url`/v1/watch/runs?workspace=${workspace}&since=${since}`,
      signal,
      () => {},
      (frames) => {
        const newsSince = (catchingUp ? heard : Date.now()) - OVERLAP_MS;
        catchingUp = false;
        heard = Date.now();
        for (const run of frames.flatMap(({ runs = [] }) => runs)) {
          const news = newsOf(run, newsSince);
          if (news) show(run, news);
        }
      },
    ).catch(() => {}); // The page itself says when the server is away.
    await new Promise((resolve) => setTimeout(resolve, RECONNECT_MS));
  }
}

function show(run: Run, body: string) {
  const page = url`/runs/${run.id}`;
  if (document.hasFocus() && location.pathname === page) return;
  const notification = new Notification(run.name ?? 'A run', { body, tag: `${run.id} ${body}`, icon: '/icon.svg' });
  notification.onclick = () => {
    window.focus();
    navigate(withWorkspace(page, run.workspace));
    notification.close();
  };
}
