import { useMutation } from '@tanstack/react-query';
import { backoff, isTransient, post } from '@/api/http';
import type { PromptRequest } from '@/api/types';
import { sessionPath } from './data';
import { confirmSent, draftOf, editDraft, type ModeChoice } from './drafts';

export interface Outgoing {
  id: string;
  text: string;
  /** The mode goes with the message, so that the message can never run under another. */
  choice?: ModeChoice;
}

/** crypto.randomUUID() exists only over HTTPS. */
export const newPromptId = (): string => crypto.getRandomValues(new BigUint64Array(2)).join('-');

/** Takes the session over first: one that `skein chat -p` last used would refuse every request unasked. */
export async function sendPrompt(sessionId: string, { id, text, choice }: Outgoing) {
  // `![` starts an image in Markdown.
  const shell = /^![^[]/.test(text);
  await post(`${sessionPath(sessionId)}/load`, { limit: 1, mode: 'interactive' });
  await post(`${sessionPath(sessionId)}/prompt`, {
    prompt: [{ type: 'text', text: shell ? text.slice(1) : text }],
    promptId: id,
    approvalMode: choice?.mode,
    planMode: choice?.planMode,
    shell,
  } satisfies PromptRequest);
}

/** Sends a draft. Its text stays in the box until it is known to have arrived, so none is lost and none runs twice. */
export function useSend(draftKey: string, deliver: (message: Outgoing) => Promise<void>) {
  const { mutate, isPending, error } = useMutation({
    meta: { showsError: true },
    async mutationFn(message: Outgoing) {
      await deliver(message);
      confirmSent(draftKey, message.id);
    },
    retry: (failures, error) => failures < 2 && isTransient(error),
    retryDelay: backoff,
  });

  function send(choice: ModeChoice | undefined) {
    const { text = '', sent } = draftOf(draftKey);
    if (isPending || !text.trim()) return;
    const id = sent?.text === text ? sent.id : newPromptId();
    editDraft(draftKey, { sent: { id, text } });
    mutate({ id, text, choice });
  }
  return { send, isPending, error };
}
