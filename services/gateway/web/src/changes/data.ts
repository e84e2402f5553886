import { keepPreviousData, useQuery } from '@tanstack/react-query';
import { useState } from 'react';
import { get, post } from '@/api/http';
import { queryClient, useCaller } from '@/api/server';
import type { ApplyChangesRequest, ApplyChangesResponse, Change, GetChangesResponse, Run } from '@/api/types';
import { toast } from '@/ui/Toasts';

/** The run or the session that changes belong to. */
export interface Owner {
  /** Its path in the API, such as /v1/runs/wf_3f9a. */
  path: string;
  /** Changes are read again whenever this does. */
  version: string;
  /** For a run: who started it. A session that can be read is the caller's to change. */
  run?: Pick<Run, 'owner'>;
}

export function useMayChange({ run }: Owner): boolean {
  const { mayControl } = useCaller();
  return !run || mayControl(run.owner);
}

/** All changes without their patches, or with `call` that call's, with them. */
export function useChanges({ path, version }: Owner, call?: string) {
  const query = call === undefined ? '' : `?patches=true&calls=${encodeURIComponent(call)}`;
  const [asked, setAsked] = useState(version);
  const { data, error, isFetching } = useQuery({
    queryKey: ['changes', path, call, asked],
    queryFn: ({ signal }) => get<GetChangesResponse>(`${path}/changes${query}`, signal),
    placeholderData: keepPreviousData,
  });
  // Reading many worktrees takes longer than their agents take to end, so a read is finished before the next begins.
  if (asked !== version && !isFetching) setAsked(version);
  return { changes: data && (data.changes ?? []), setAside: data?.setAside, error };
}

async function change<Reply>({ path }: Owner, action: string, body: object): Promise<Reply> {
  try {
    return await post<Reply>(`${path}/changes/${action}`, body);
  } finally {
    void queryClient.invalidateQueries({ queryKey: ['changes', path] });
  }
}

export const applyChanges = async (owner: Owner, request: ApplyChangesRequest) =>
  (await change<ApplyChangesResponse>(owner, 'apply', request)).outcome ?? {};

export const discardChange = (owner: Owner, { name }: Change) => change(owner, 'discard', { calls: [name] });

export const isOpen = ({ state }: Change) => state !== 'CHANGE_STATE_APPLIED' && state !== 'CHANGE_STATE_DISCARDED';

export const canDiscard = (change: Change) => isOpen(change) && change.state !== 'CHANGE_STATE_WORKING';

export const canApply = (change: Change) => canDiscard(change) && change.state !== 'CHANGE_STATE_LOST';

/** Names the worktrees, and the folder of other files, that a deleted run or session has left behind. */
export function announceKept(paths: string[] = [], setAside?: string) {
  if (setAside) toast(`Files that were set aside from its worktrees stay in:\n${setAside}`, 'wait');
  if (paths.length > 0) toast(`These worktrees hold changes, and stay on disk:\n${paths.join('\n')}`, 'wait');
}
