import { useEffect, useId } from 'react';
import type { GetStatusResponse, PlanEntry } from '@/api/types';
import { useFollowEnd } from '@/lib/hooks';
import { Button } from '@/ui/Button';
import { Notice } from '@/ui/Content';
import { Glyph, Strand } from '@/ui/Status';
import { Composer } from './Composer';
import type { Feed } from './data';
import { confirmSent, useDraft } from './drafts';
import { Messages, Unsent } from './Messages';
import { Permissions } from './Permission';
import { todoState } from './plan';
import { sendPrompt } from './sending';
import { TodoList } from './Tiles';

interface Props {
  sessionId: string;
  feed: Feed;
  status: GetStatusResponse;
  /** Absent when the todos are an ordinary list. */
  onOpenWorkflow: (() => void) | undefined;
}

export function ChatView({ sessionId, feed, status, onOpenWorkflow }: Props) {
  const scroller = useFollowEnd();
  const requests = status.pendingInteractions ?? [];
  const todos = feed.chat?.todos ?? [];

  // The transcript may know that a message arrived although the reply was lost.
  const sentId = useDraft(sessionId).sent?.id;
  const arrived = sentId !== undefined && feed.chat?.promptIds.has(sentId);
  useEffect(() => {
    if (arrived) confirmSent(sessionId, sentId);
  }, [arrived, sessionId, sentId]);

  function dock() {
    if (status.closed) {
      return (
        <Notice tone="idle" title="This session is closed here">
          <div>
            <Button onClick={() => location.reload()}>Reopen</Button>
          </div>
        </Notice>
      );
    }
    return (
      <>
        <Permissions sessionId={sessionId} requests={requests} tasks={feed.chat?.tasks} />
        <Composer
          sessionId={sessionId}
          draftKey={sessionId}
          state={status.state ?? {}}
          busy={status.hasActivePrompt}
          deliver={(message) => {
            scroller.current?.scrollTo({ top: scroller.current.scrollHeight });
            return sendPrompt(sessionId, message);
          }}
        />
      </>
    );
  }

  return (
    <>
      <div
        className="scroll"
        ref={scroller}
        role="log"
        aria-label="Chat"
        aria-busy={status.hasActivePrompt}
        tabIndex={0}
      >
        <div className="column transcript">
          <Messages feed={feed} sessionId={sessionId} workspace={status.workspaceCwd} />
          {status.hasActivePrompt && requests.length === 0 && (
            <p className="row muted working">
              <Glyph state={feed.chat?.waiting ? 'waiting' : 'running'} />
              <span className="verbatim sentence grow">{feed.chat?.waiting ?? 'Working'}</span>
            </p>
          )}
          <div className="flow">
            {feed.chat?.queued.map(({ promptId, text }) => (
              <Unsent key={promptId} text={text} why="Queued until this turn ends" />
            ))}
          </div>
        </div>
      </div>
      <div className="column dock">
        {todos.some((todo) => todo.status !== 'completed') && <TodoSummary todos={todos} onOpen={onOpenWorkflow} />}
        {dock()}
      </div>
    </>
  );
}

function TodoSummary({ todos, onOpen }: { todos: PlanEntry[]; onOpen: (() => void) | undefined }) {
  const listId = useId();
  const current =
    todos.find((todo) => todo.status === 'in_progress') ?? todos.find((todo) => todo.status !== 'completed') ?? {};
  return (
    <div className="todo-summary">
      <button type="button" className="card row" aria-describedby={listId} onClick={onOpen}>
        <Strand parts={todos.map((todo) => [todoState(todo), 1])} label="" />
        <b className="figure">
          Step {todos.indexOf(current) + 1} / {todos.length}
        </b>
        <span className="muted clip">{current.content}</span>
      </button>
      <div id={listId} className="card" role="tooltip">
        <TodoList entries={todos} />
      </div>
    </div>
  );
}
