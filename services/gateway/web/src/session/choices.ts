import { useMutation } from '@tanstack/react-query';
import { useEffect } from 'react';
import { post } from '@/api/http';
import type { SessionState } from '@/api/types';
import { sessionPath } from './data';
import { editDraft, useDraft, type ModeChoice } from './drafts';

/**
 * The mode and the model that a composer shows. A mode stays with the draft until the session is seen
 * to have it. So it outlasts a reload and a failed request, and a quick second choice does not undo it.
 */
export function useChoices(draftKey: string, sessionId: string | undefined, state: SessionState) {
  const draft = useDraft(draftKey);
  const change = useMutation({
    // One scope keeps them in order.
    scope: { id: draftKey },
    mutationFn: ({ action, body }: { action: string; body: object }) =>
      post(`${sessionPath(sessionId ?? '')}/${action}`, body),
  });

  const planMode = state.approvalMode === 'plan';
  const inForce = { planMode, mode: (planMode ? state.planExecutionMode : state.approvalMode) || 'default' };
  const taken = !change.isPending && draft.choice?.mode === inForce.mode && draft.choice.planMode === planMode;
  useEffect(() => {
    if (taken && sessionId) editDraft(draftKey, { choice: undefined });
  }, [taken, sessionId, draftKey]);

  return {
    choice: draft.choice ?? inForce,
    /** The session could not be told, so a turn that is under way still has the old mode. */
    deferred: change.isError && draft.choice !== undefined,
    model: draft.model ?? state.model,
    choose: (choice: ModeChoice) => {
      editDraft(draftKey, { choice });
      if (sessionId) change.mutate({ action: 'approval-mode', body: choice });
    },
    chooseModel: (model: string) => {
      if (sessionId) change.mutate({ action: 'model', body: { model } });
      else editDraft(draftKey, { model });
    },
  };
}
