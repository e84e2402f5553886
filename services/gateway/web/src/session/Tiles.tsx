import { FileText } from 'lucide-react';
import type { Artifact, PlanEntry, Task } from '@/api/types';
import { formatBytes } from '@/lib/format';
import { Clip, Elapsed } from '@/ui/Content';
import { Glyph, type State } from '@/ui/Status';
import { toolVerb } from '@/ui/ToolCall';
import { openTab } from './panel';
import { taskSpan, taskUsage, todoState } from './plan';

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
  const doing = activity ? `${toolVerb(activity.name ?? '')} ${activity.description ?? ''}` : '';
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
          <Clip className="name" text={title} />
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
            <Clip className="grow" text={task?.waiting ?? doing} />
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
      <Clip className="name grow" text={title} />
      <span className="muted small figure">{status === 'missing' ? 'Missing' : formatBytes(Number(sizeBytes))}</span>
    </button>
  );
}
