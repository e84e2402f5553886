import { useEffect, useState } from 'react';
import { get, hasCode, post, url } from '@/api/http';
import { coalesce, persist, readStream } from '@/api/stream';
import type { GetStatusResponse, GetTranscriptResponse, SessionEvent, WatchWorkflowResponse } from '@/api/types';
import { emptyChat, foldChat, type Chat } from './chat';
import { applyChange, type Projection } from './plan';

export const sessionPath = (id: string): string => url`/v1/sessions/${id}`;

export interface Feed {
  chat?: Chat;
  status?: GetStatusResponse;
  error?: Error;
  /** Present while there are earlier events. */
  loadEarlier?: () => Promise<void>;
}

/** Events that can change a session's status. */
const changesStatus = ({ type = '' }: SessionEvent) =>
  !['session_update', 'task_changed', 'artifact_changed'].includes(type);

/**
 * A session's chat and status, kept current. A subagent's transcript is a
 * session too: `readOnly` neither opens it nor asks for its status.
 */
export function useFeed(id: string, { readOnly = false, live = true } = {}): Feed {
  const [feed, setFeed] = useState<Feed>({});
  useEffect(() => {
    const stop = new AbortController();
    const path = sessionPath(id);
    const publish = (patch: Feed) => stop.signal.aborted || setFeed((before) => ({ ...before, ...patch }));
    let events: SessionEvent[] | undefined;
    let chat = emptyChat;

    async function loadEarlier() {
      const page = await get<GetTranscriptResponse>(
        path + url`/transcript?backward=true&cursor=${events?.[0]?.id ?? 0}`,
        stop.signal,
      );
      events = [...(page.events ?? []), ...(events ?? [])];
      chat = { ...foldChat(emptyChat, events), tasks: chat.tasks };
      publish({ chat, loadEarlier: page.hasMore ? loadEarlier : undefined });
    }

    const refreshStatus = coalesce(() =>
      persist(
        stop.signal,
        async (signal) => void publish({ status: await get<GetStatusResponse>(path, signal) }),
      ).catch((error: unknown) => void publish({ error: error as Error })),
    );

    persist(stop.signal, async (signal, connected) => {
      if (!readOnly) await openSession(id);
      if (!events) await loadEarlier();
      if (!live) return;
      await readStream<SessionEvent>(
        path + url`/events?after=${events?.at(-1)?.id ?? 0}&withTasks=${String(!readOnly)}`,
        signal,
        connected,
        (batch) => {
          for (const event of batch) if (event.id) events?.push(event);
          chat = foldChat(chat, batch);
          publish({ chat });
          if (!readOnly && batch.some(changesStatus)) refreshStatus();
        },
      );
      if (!readOnly) refreshStatus();
    }).catch((error: unknown) => publish({ error: error as Error }));
    return () => stop.abort();
  }, [id, readOnly, live]);
  return feed;
}

/** Opens a session, as after a restart of the server. One that another process works in can still be read. */
async function openSession(id: string) {
  try {
    await post(`${sessionPath(id)}/load`, { limit: 1 });
  } catch (error) {
    if (!hasCode(error, 'session_in_use')) throw error;
  }
}

/** The Session Workflow, kept current. Undefined until it is known. */
export function useProjection(id: string, enabled: boolean): { projection?: Projection; error?: Error } {
  const [state, setState] = useState<{ projection?: Projection; error?: Error }>({});
  useEffect(() => {
    if (!enabled) return;
    const stop = new AbortController();
    persist(stop.signal, async (signal, connected) => {
      await openSession(id);
      await readStream<WatchWorkflowResponse>(`${sessionPath(id)}/workflow/events`, signal, connected, (changes) =>
        setState(({ projection }) => ({ projection: changes.reduce(applyChange, projection) })),
      );
    }).catch((error: unknown) => setState({ error: error as Error }));
    return () => stop.abort();
  }, [id, enabled]);
  return enabled ? state : {};
}
