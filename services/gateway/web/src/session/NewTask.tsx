import { useQuery } from '@tanstack/react-query';
import { CornerDownRight } from 'lucide-react';
import { useState } from 'react';
import { Redirect } from 'wouter';
import { get, hasCode, post, url } from '@/api/http';
import { useServer } from '@/api/server';
import type { CreateSessionResponse, PreviewSessionResponse } from '@/api/types';
import { useWorkspace } from '@/api/workspace';
import { baseName } from '@/lib/format';
import { useTitle } from '@/lib/hooks';
import { Page } from '@/shell/Page';
import { Notice, Pending } from '@/ui/Content';
import { Composer } from './Composer';
import { sessionPath } from './data';
import { confirmSent, draftOf, editDraft, handOverDraft, newTaskKey } from './drafts';
import { sendPrompt, type Outgoing } from './sending';

export function NewTask() {
  const workspace = useWorkspace();
  const { data, error } = useQuery({
    queryKey: ['session-preview', workspace],
    queryFn: () => get<PreviewSessionResponse>(url`/v1/session-preview?cwd=${workspace}`),
    // The settings may have changed since the last visit, and a message must not go out under their old mode.
    gcTime: 0,
  });
  useTitle(undefined);
  return (
    <Page title="New task">
      <div className="scroll welcome">
        <div className="stack loose column">
          <Threads />
          <h2>What should be done in {baseName(workspace)}?</h2>
          {data ? <FirstMessage workspace={workspace} preview={data} /> : <Pending error={error} />}
        </div>
      </div>
    </Page>
  );
}

/** Makes the session only now, so that a visit to the page leaves no blank one. A second try uses the same. */
async function startSession(workspace: string, message: Outgoing) {
  const key = newTaskKey(workspace);
  if (!draftOf(key).sessionId) {
    const { sessionId } = await post<CreateSessionResponse>('/v1/sessions', { cwd: workspace, sessionScope: 'thread' });
    editDraft(key, { sessionId });
  }
  const { sessionId = '', model } = draftOf(key);
  try {
    if (model) await post(`${sessionPath(sessionId)}/model`, { model });
    await sendPrompt(sessionId, message);
  } catch (error) {
    if (hasCode(error, 'session_not_found')) editDraft(key, { sessionId: undefined });
    throw error;
  }
  confirmSent(key, message.id);
  handOverDraft(key, sessionId);
  return sessionId;
}

function FirstMessage({ workspace, preview }: { workspace: string; preview: PreviewSessionResponse }) {
  const { state = {}, availableCommands = [] } = preview;
  const { demoPrompts = [] } = useServer().data ?? {};
  const [sessionId, setSessionId] = useState<string>();
  const draftKey = newTaskKey(workspace);
  if (sessionId) return <Redirect to={url`/session/${sessionId}`} />;
  return (
    <>
      <Composer
        draftKey={draftKey}
        state={state}
        commands={availableCommands}
        deliver={(message) => startSession(workspace, message).then(setSessionId)}
      />
      {state.warnings?.map((warning) => (
        <Notice key={warning} tone="wait">
          {warning}
        </Notice>
      ))}
      {demoPrompts.length > 0 && (
        <div className="stack">
          <p className="muted small">The model is scripted in this demo. It has a part for these prompts:</p>
          {demoPrompts.map((prompt) => (
            <button
              key={prompt}
              type="button"
              className="tile"
              onClick={() => {
                editDraft(draftKey, { text: prompt });
                document.getElementById('message')?.focus();
              }}
            >
              <CornerDownRight className="muted" />
              {prompt}
            </button>
          ))}
        </div>
      )}
    </>
  );
}

/** One thread that parts into several and joins again, as a workflow does. */
function Threads() {
  return (
    <svg className="threads" viewBox="0 0 240 72" aria-hidden>
      {(
        [
          [8, 'active'],
          [27, 'reused'],
          [45, 'wait'],
          [64, 'good'],
        ] as const
      ).map(([y, tone]) => (
        <g key={y} data-tone={tone}>
          <path d={`M30 36C75 36 65 ${y} 120 ${y}S165 36 210 36`} />
          <circle cx={120} cy={y} r={4} />
        </g>
      ))}
      <g data-tone="active">
        <circle cx={28} cy={36} r={4} />
        <circle cx={212} cy={36} r={4} />
      </g>
    </svg>
  );
}
