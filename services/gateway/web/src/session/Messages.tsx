import { useMutation } from '@tanstack/react-query';
import { ListTodo } from 'lucide-react';
import { memo } from 'react';
import type { Task } from '@/api/types';
import { plural } from '@/lib/format';
import { isRecord } from '@/lib/json';
import { spendText } from '@/run/model';
import { Button } from '@/ui/Button';
import { Fold, Notice } from '@/ui/Content';
import { Markdown } from '@/ui/Markdown';
import type { State } from '@/ui/Status';
import { Thought, ToolCall } from '@/ui/ToolCall';
import type { Item, ToolItem } from './chat';
import type { Feed } from './data';
import { InlineRun } from './InlineRun';
import { taskState } from './plan';
import { AgentCard, Deliverable, TodoList } from './Tiles';

interface Place {
  /** The session whose panel opens agents and deliverables. */
  sessionId: string;
  workspace: string | undefined;
}

export function Messages({ feed: { chat, loadEarlier }, ...place }: Place & { feed: Feed }) {
  const earlier = useMutation({ mutationFn: async () => loadEarlier?.() });
  const latestRun = chat?.items.findLast((item) => item.kind === 'tool' && item.name === 'workflow');
  return (
    <div className="flow">
      {loadEarlier && (
        <Button disabled={earlier.isPending} onClick={() => earlier.mutate()}>
          Show earlier messages
        </Button>
      )}
      {chat?.items.map((item) => (
        <Message
          key={item.key}
          item={item}
          latestRun={item === latestRun}
          task={item.kind === 'tool' ? chat.tasks.get(item.taskId ?? '') : undefined}
          {...place}
        />
      ))}
    </div>
  );
}

const Message = memo(function Message({
  item,
  task,
  latestRun,
  sessionId,
  workspace,
}: Place & { item: Item; task: Task | undefined; latestRun: boolean }) {
  switch (item.kind) {
    case 'user':
      return <p className="said verbatim">{item.text}</p>;
    case 'dropped':
      return <Unsent text={item.text} why="Not sent: the turn before it was stopped" />;
    case 'spend':
      return (
        <p className="small muted" title="This turn's own requests. Its agents and runs count apart.">
          {spendText(item.usage)}
        </p>
      );
    case 'answer':
      return <Markdown text={item.text} />;
    case 'thought':
      return <Thought text={item.text} />;
    case 'note':
      return (
        <p className="aside-note small muted">
          <span className="clamp">{item.text}</span>
        </p>
      );
    case 'warning':
    case 'error':
      return <Notice tone={item.kind === 'error' ? 'bad' : 'wait'}>{item.text}</Notice>;
    case 'artifact':
      return <Deliverable sessionId={sessionId} artifact={item.artifact} />;
    case 'todos':
      return (
        <Fold
          summary={
            <>
              <ListTodo className="muted" />
              Todos
              <span className="muted">
                {item.entries.filter(({ status }) => status === 'completed').length} of {item.entries.length} done
              </span>
            </>
          }
        >
          <TodoList entries={item.entries} />
        </Fold>
      );
    case 'tool':
      if (task?.kind === 'agent')
        return (
          <AgentCard sessionId={sessionId} task={task} title={task.description || task.label} state={taskState(task)} />
        );
      return <Tool tool={item} task={task} unfolded={latestRun && task !== undefined} workspace={workspace} />;
  }
});

/** A message that the model has not seen. */
export function Unsent({ text, why }: { text: string; why: string }) {
  return (
    <div className="said unsent">
      <p className="verbatim">{text}</p>
      <p className="small muted">{why}</p>
    </div>
  );
}

const toolStates: Partial<Record<string, State>> = {
  pending: 'waiting',
  in_progress: 'running',
  completed: 'completed',
};

function Tool({
  tool: { name, status, input, output, detail, refused },
  task,
  unfolded,
  workspace,
}: {
  tool: ToolItem;
  unfolded: boolean;
  task: Task | undefined;
  workspace: string | undefined;
}) {
  const state = task ? taskState(task) : refused ? 'refused' : (toolStates[status] ?? 'failed');
  const plan =
    name === 'exit_plan_mode' && isRecord(input) && typeof input.plan === 'string' ? (
      <Markdown text={input.plan} />
    ) : undefined;
  // Why a workflow did not start, such as the name-only lock, is for the person to see.
  const notStarted = name === 'workflow' && !task && status === 'failed' && output;
  // What the call said of an earlier attempt is no longer true.
  const outdated = (task?.attempt ?? 1) > 1;
  return (
    <>
      <ToolCall
        // An unfolded run holds one of the browser's few connections.
        group={task && 'runs'}
        unfolded={unfolded}
        name={name}
        argumentsJson={JSON.stringify(input)}
        state={state}
        output={outdated || notStarted ? undefined : output}
        detail={detail}
        note={task?.failureCount ? plural(task.failureCount, 'failure') : undefined}
        workspace={workspace}
      >
        {task?.id ? <InlineRun key={`${task.attempt ?? 1} ${task.status ?? ''}`} id={task.id} /> : plan}
      </ToolCall>
      {notStarted && (
        <Notice tone="wait" title="The workflow did not start">
          {output}
        </Notice>
      )}
    </>
  );
}
