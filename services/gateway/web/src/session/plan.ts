import type {
  Agent,
  AgentStatus,
  Artifact,
  Plan,
  PlanEntry,
  PlanState,
  Step,
  StepStatus,
  Task,
  WatchWorkflowResponse,
} from '@/api/types';
import { dotted, formatCount, plural } from '@/lib/format';
import type { State } from '@/ui/Status';

export interface Projection {
  plan?: Plan;
  /** The latest start first. */
  agents: Agent[];
  deliverables: Artifact[];
}

export function applyChange(before: Projection | undefined, change: WatchWorkflowResponse): Projection {
  const base = change.whole ? undefined : before;
  return {
    plan: change.plan ?? base?.plan,
    agents: upsert(base?.agents, change.agents).sort((a, b) => Number(b.startTime ?? 0) - Number(a.startTime ?? 0)),
    deliverables: upsert(base?.deliverables, change.deliverables),
  };
}

function upsert<Thing extends { id?: string }>(known: Thing[] = [], changed: Thing[] = []): Thing[] {
  return [...new Map([...known, ...changed].map((thing) => [thing.id, thing])).values()];
}

const stepStates: Record<StepStatus, State> = {
  STEP_STATUS_UNSPECIFIED: 'ready',
  STEP_STATUS_RUNNING: 'running',
  STEP_STATUS_PAUSED: 'paused',
  STEP_STATUS_COMPLETED: 'completed',
  STEP_STATUS_BLOCKED: 'blocked',
  STEP_STATUS_IN_PROGRESS: 'in_progress',
  STEP_STATUS_READY: 'ready',
};

/** A step whose agent failed must not read "Ready"; but while another agent works on it, it runs. */
export function stepState(step: Step): State {
  const state = stepStates[step.status ?? 'STEP_STATUS_UNSPECIFIED'];
  return step.needsAttention && state !== 'running' ? 'attention' : state;
}

const planStates: Record<PlanState, State> = {
  PLAN_STATE_UNSPECIFIED: 'waiting',
  PLAN_STATE_ATTENTION: 'attention',
  PLAN_STATE_RUNNING: 'running',
  PLAN_STATE_COMPLETED: 'completed',
  PLAN_STATE_WAITING: 'waiting',
};

export const planState = (plan: Plan): State => planStates[plan.state ?? 'PLAN_STATE_UNSPECIFIED'];

const agentStates: Record<AgentStatus, State> = {
  AGENT_STATUS_UNSPECIFIED: 'queued',
  AGENT_STATUS_PENDING: 'waiting',
  AGENT_STATUS_RUNNING: 'running',
  AGENT_STATUS_PAUSED: 'paused',
  AGENT_STATUS_COMPLETED: 'completed',
  AGENT_STATUS_FAILED: 'failed',
  AGENT_STATUS_CANCELLED: 'cancelled',
  AGENT_STATUS_REFUSED: 'refused',
};

export const agentState = (agent: Agent): State => agentStates[agent.status ?? 'AGENT_STATUS_UNSPECIFIED'];

export function taskState({ status, failureCount, waiting }: Task): State {
  if (status === 'completed' && failureCount) return 'partial';
  if (status === 'running' && waiting) return 'waiting';
  const known = ['running', 'pausing', 'paused', 'completed', 'failed', 'cancelled'] as const;
  return known.find((state) => state === status) ?? 'queued';
}

export function taskSpan({ status, startTime = 0, runtimeMs = 0 }: Task) {
  const start = Number(startTime);
  return { start, end: status === 'running' || status === 'pausing' ? undefined : start + Number(runtimeMs) };
}

export function taskUsage({ stats }: Task): string {
  return dotted(plural(stats?.toolUses ?? 0, 'tool call'), `${formatCount(stats?.totalTokens)} tokens`);
}

export const todoState = ({ status }: PlanEntry): State =>
  status === 'completed' || status === 'in_progress' ? status : 'ready';

/** The steps of a revision that waits for approval, which the projection may already have replaced. */
export function revisionSteps(entries: PlanEntry[]): Step[] {
  const steps = entries.map(({ content, _meta }, index) => ({
    id: _meta?.qwenTodo?.id ?? '',
    number: index + 1,
    text: content,
    dependsOn: _meta?.qwenTodo?.blockedBy ?? [],
  }));
  const byId = new Map(steps.map((step) => [step.id, step]));
  const columns = new Map<string, number>();
  function columnOf(id: string): number {
    if (!columns.has(id)) {
      // Set first, so that a cycle ends.
      columns.set(id, 0);
      columns.set(
        id,
        Math.max(-1, ...(byId.get(id)?.dependsOn ?? []).filter((other) => byId.has(other)).map(columnOf)) + 1,
      );
    }
    return columns.get(id) ?? 0;
  }
  return steps.map((step) => ({ ...step, column: columnOf(step.id) }));
}
