import { useMutation } from '@tanstack/react-query';
import { ArrowUpRight, FileText, ListTodo } from 'lucide-react';
import { memo } from 'react';
import { Link, useLocation } from 'wouter';
import { url } from '@/api/http';
import type { Artifact, PlanEntry, Task } from '@/api/types';
import { formatBytes } from '@/lib/format';
import { isRecord } from '@/lib/json';
import { useRunView } from '@/run/data';
import { progressText, runState, spendText } from '@/run/model';
import { RunGraph } from '@/run/RunGraph';
import { Button } from '@/ui/Button';
import { Elapsed, Fold, Notice, Pending } from '@/ui/Content';
import { Markdown } from '@/ui/Markdown';
import { Badge, Glyph, type State } from '@/ui/Status';
import { Thought, ToolCall, toolVerb } from '@/ui/ToolCall';
import type { Item, ToolItem } from './chat';
import type { Feed } from './data';
import { openTab } from './panel';
import { taskSpan, taskState, taskUsage, todoState } from './plan';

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

const toolStates: Partial<Record<string, State>> = {
  pending: 'waiting',
  in_progress: 'running',
  completed: 'completed',
};

function Tool({
  tool: { name, status, input, output, refused },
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
  return (
    <ToolCall
      // An unfolded run holds one of the browser's few connections.
      group={task && 'runs'}
      unfolded={unfolded}
      name={name}
      argumentsJson={JSON.stringify(input)}
      state={state}
      output={output}
      workspace={workspace}
    >
      {task?.id ? <InlineRun key={task.status} id={task.id} /> : plan}
    </ToolCall>
  );
}

function InlineRun({ id }: { id: string }) {
  const { view, error } = useRunView(id);
  const [, navigate] = useLocation();
  if (!view) return <Pending error={error} />;
  const { run, calls } = view;

  return (
    <>
      <div className="row wrap">
        <Badge state={runState(run)} />
        <span className="muted small grow">
          {progressText(run.agents)} agents · {spendText(run.usage)}
        </span>
        <Link className="button quiet" href={url`/runs/${id}`}>
          Open run
          <ArrowUpRight />
        </Link>
      </div>
      <RunGraph
        inline
        calls={calls}
        onSelectCall={(call) => navigate(url`/runs/${id}?call=${call}`)}
        onSelectPhase={(phase) => navigate(url`/runs/${id}?tab=timeline&phase=${phase}`)}
      />
    </>
  );
}

export function TodoList({ entries }: { entries: PlanEntry[] }) {
  return (
    <ol className="stack todos">
      {entries.map((entry, index) => (
        <li key={index} className="row">
          <Glyph state={todoState(entry)} />
          <span className={`verbatim grow ${entry.status === 'completed' ? 'muted' : ''}`}>{entry.content}</span>
        </li>
      ))}
    </ol>
  );
}

interface AgentProps {
  sessionId: string;
  title: string | undefined;
  state: State;
  /** Absent for a call that started no agent. */
  task: Task | undefined;
  error?: string;
}

/** An agent with its activity and usage, which opens its transcript. */
export function AgentCard({ sessionId, title = 'Agent', state, task, error = task?.error }: AgentProps) {
  const activity = task?.recentActivities?.at(-1);
  return (
    <button
      type="button"
      className="tile agent"
      disabled={!task}
      onClick={() => openTab(sessionId, { kind: 'agent', id: task?.id ?? '', title })}
    >
      <Glyph state={state} />
      <span className="grow">
        <span className="row">
          <b className="clip">{title}</b>
          <span className="muted small grow clip">{task?.subagentType}</span>
          {task && (
            <span className="muted small figure">
              <Elapsed {...taskSpan(task)} />
            </span>
          )}
        </span>
        <span className="row small muted">
          {error ? (
            <span className="clip grow toned" data-tone="bad">
              {error}
            </span>
          ) : (
            <span className="clip grow">
              {activity && `${toolVerb(activity.name ?? '')} ${activity.description ?? ''}`}
            </span>
          )}
          {task && <span className="figure">{taskUsage(task)}</span>}
        </span>
      </span>
    </button>
  );
}

export function Deliverable({
  sessionId,
  artifact: { id = '', title = '', sizeBytes = 0, status },
}: {
  sessionId: string;
  artifact: Artifact;
}) {
  return (
    <button type="button" className="tile" onClick={() => openTab(sessionId, { kind: 'deliverable', id, title })}>
      <FileText className="muted" />
      <b className="clip grow">{title}</b>
      <span className="muted small figure">{status === 'missing' ? 'Missing' : formatBytes(Number(sizeBytes))}</span>
    </button>
  );
}
