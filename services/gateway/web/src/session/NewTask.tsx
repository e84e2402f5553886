import { CornerDownRight } from 'lucide-react';
import { useEffect, useRef, useState } from 'react';
import { useLocation } from 'wouter';
import { post, remove, url } from '@/api/http';
import { useServer } from '@/api/server';
import type { CreateSessionResponse } from '@/api/types';
import { useWorkspace } from '@/api/workspace';
import { baseName } from '@/lib/format';
import { useTitle } from '@/lib/hooks';
import { Page } from '@/shell/Page';
import { Notice, Pending } from '@/ui/Content';
import { Composer } from './Composer';
import { sendPrompt, sessionPath, useFeed } from './data';
import { NEW_TASK, setDraft } from './drafts';

/** The composer needs a session for its modes, models and commands, so this page makes one, and erases it if it gets no prompt. */
export function NewTask() {
  const workspace = useWorkspace();
  const [session, setSession] = useState<{ id?: string; error?: Error }>({});
  const [visit, setVisit] = useState(0);
  const used = useRef(false);
  const [, navigate] = useLocation();
  useTitle(undefined);

  useEffect(() => {
    const left = new AbortController();
    let id: string | undefined;
    function discard() {
      left.abort();
      if (id && !used.current) remove(sessionPath(id)).catch(console.warn);
      id = undefined;
    }
    post<CreateSessionResponse>('/v1/sessions', { cwd: workspace, sessionScope: 'thread' }).then(
      ({ sessionId }) => {
        id = sessionId;
        if (left.signal.aborted) discard();
        else setSession({ id });
      },
      (error: unknown) => setSession({ error: error as Error }),
    );
    // The browser may bring the page back from its cache, and it then needs a new session.
    const leave = () => {
      discard();
      setVisit(visit + 1);
    };
    addEventListener('pagehide', leave, { signal: left.signal });
    return discard;
  }, [workspace, visit]);

  async function send(text: string) {
    used.current = true;
    await sendPrompt(session.id ?? '', text);
    navigate(url`/session/${session.id}`);
  }

  return (
    <Page title="New task">
      <div className="scroll welcome">
        <div className="stack loose column">
          <Threads />
          <h2>What should be done in {baseName(workspace)}?</h2>
          {session.id ? <Draft key={session.id} id={session.id} onSend={send} /> : <Pending error={session.error} />}
        </div>
      </div>
    </Page>
  );
}

function Draft({ id, onSend }: { id: string; onSend: (text: string) => Promise<void> }) {
  const { status, error } = useFeed(id);
  const { demoPrompts = [] } = useServer().data ?? {};
  if (!status?.state) return <Pending error={error} />;
  return (
    <>
      <Composer sessionId={id} state={status.state} busy={false} draftKey={NEW_TASK} onSend={onSend} />
      {status.state.warnings?.map((warning) => (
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
                setDraft(NEW_TASK, prompt);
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
