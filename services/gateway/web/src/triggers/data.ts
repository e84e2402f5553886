import { useQuery } from '@tanstack/react-query';
import { get, post, remove, url } from '@/api/http';
import { queryClient } from '@/api/server';
import type {
  CreateTriggerRequestJson,
  CreateTriggerResponseJson,
  FiringJson as Firing,
  GetTriggerResponseJson,
  ListTriggersResponseJson,
  RunTriggerResponseJson,
  TriggerJson as Trigger,
} from '@/gen/skein/triggers/v1/triggers_pb';

export type { Firing, Trigger };

/** No stream tells of a firing or of an edited script, so a visible page asks again this often. */
const REFRESH_MS = 3000;

export function useTriggers(workspace: string) {
  return useQuery({
    queryKey: ['triggers', workspace],
    queryFn: () => get<ListTriggersResponseJson>(url`/v1/triggers?workspace=${workspace}`),
    refetchInterval: REFRESH_MS,
  });
}

/** The edit to a trigger's script. It is read once, so that what is confirmed is what was shown. */
export function useScriptEdit({ workspace, spec }: Trigger) {
  return useQuery({
    queryKey: ['trigger-edit', workspace, spec?.name],
    queryFn: () => get<GetTriggerResponseJson>(url`/v1/triggers/${spec?.name}?workspace=${workspace}`),
    staleTime: Infinity,
    gcTime: 0,
  });
}

async function thenRefresh<Reply>(call: Promise<Reply>): Promise<Reply> {
  const reply = await call;
  await queryClient.invalidateQueries({ queryKey: ['triggers'] });
  return reply;
}

const act = <Reply>({ workspace, spec }: Trigger, verb: string, body: object) =>
  thenRefresh(post<Reply>(url`/v1/triggers/${spec?.name}/${verb}`, { workspace, ...body }));

export const createTrigger = (request: CreateTriggerRequestJson) =>
  thenRefresh(post<CreateTriggerResponseJson>('/v1/triggers', request));
export const runTrigger = (trigger: Trigger) => act<RunTriggerResponseJson>(trigger, 'run', {});
export const togglePause = (trigger: Trigger) => act(trigger, 'pause', { resume: trigger.paused ?? false });
export const confirmTrigger = (trigger: Trigger) => act(trigger, 'confirm', { digest: trigger.confirmDigest });

export async function deleteTrigger({ workspace, spec }: Trigger) {
  await thenRefresh(remove(url`/v1/triggers/${spec?.name}?workspace=${workspace}`));
}

/** The server gives no secret back, so the page makes it. */
export function newSecret(): string {
  return `whsec_${btoa(String.fromCharCode(...crypto.getRandomValues(new Uint8Array(24))))}`;
}
