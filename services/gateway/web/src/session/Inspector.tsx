import { Maximize2, RotateCcw } from 'lucide-react';
import { useState } from 'react';
import type { Agent, Plan, Step } from '@/api/types';
import { dotted, plural } from '@/lib/format';
import { Button } from '@/ui/Button';
import { Notice, Section } from '@/ui/Content';
import { Badge, Glyph, labelOf, Strand, toneOf } from '@/ui/Status';
import { agentState, planState, stepState, type Projection } from './plan';
import { AgentCard, Deliverable } from './Tiles';

const RECENT_AGENTS = 6;

export interface InspectorProps {
  sessionId: string;
  projection: Projection;
  plan: Plan;
  selected: Step | undefined;
  /** Beside the canvas, only the selected step shows. */
  reduced: boolean;
  onSelect: (id: string) => void;
  onExpand: () => void;
  onRetry: (step: Step) => void;
}

export function Inspector({
  sessionId,
  projection: { agents, deliverables },
  plan,
  selected,
  reduced,
  onSelect,
  onExpand,
  onRetry,
}: InspectorProps) {
  const [allAgents, setAllAgents] = useState(false);
  const { steps = [] } = plan;
  const cards = (some: Agent[]) =>
    some.map((agent) => (
      <AgentCard
        key={agent.id}
        sessionId={sessionId}
        title={agent.title}
        state={agentState(agent)}
        task={agent.task}
        error={agent.error}
      />
    ));

  const attention = (step: Step) => (
    <Notice key={step.id} tone="bad">
      <button type="button" onClick={() => onSelect(step.id ?? '')}>
        <b>
          {step.number}. {step.text}
        </b>
      </button>
      {step.attentionError || 'Its agent was stopped.'}
      <div>
        <Button icon={RotateCcw} disabled={step.status === 'STEP_STATUS_RUNNING'} onClick={() => onRetry(step)}>
          Ask to retry
        </Button>
      </div>
    </Notice>
  );

  const links = (title: string, ids: string[] = []) =>
    ids.length > 0 && (
      <div className="stack tight" role="group" aria-label={title}>
        <h4 className="small muted">{title}</h4>
        <div className="row wrap">
          {steps
            .filter((step) => ids.includes(step.id ?? ''))
            .map((step) => (
              <button key={step.id} type="button" className="chip" onClick={() => onSelect(step.id ?? '')}>
                <Glyph state={stepState(step)} />
                <span className="clip">
                  {step.number}. {step.text}
                </span>
              </button>
            ))}
        </div>
      </div>
    );

  const own = agents.filter((agent) => agent.stepId === selected?.id);
  const detail = selected && (
    <Section title="Selected step" aside={<Badge state={stepState(selected)} />}>
      <div>
        <h4 className="step-title verbatim">
          {selected.number}. {selected.text}
        </h4>
        <code className="muted verbatim">{selected.id}</code>
      </div>
      {reduced && selected.needsAttention && attention(selected)}
      {links('Depends on', selected.dependsOn)}
      {links('Unblocks', selected.unblocks)}
      {own.length > 0 && (
        <div className="stack tight">
          <h4 className="small muted">Agents</h4>
          {cards(own)}
        </div>
      )}
    </Section>
  );
  if (reduced) return <div className="scroll stack panel-body">{detail}</div>;

  const failing = steps.filter((step) => step.needsAttention);
  const assigned = agents.filter((agent) => agent.stepId);
  const unassigned = agents.filter((agent) => !agent.stepId);
  return (
    <div className="scroll stack loose panel-body">
      <section className="stack" aria-label="Summary">
        <PlanSummary plan={plan} />
        <Strand parts={steps.map((step) => [stepState(step), 1])} label={`${plan.progressPercent ?? 0}% done`} />
        <Button icon={Maximize2} onClick={onExpand}>
          Expand dependency graph
        </Button>
      </section>
      {failing.length > 0 && <Section title="Needs attention">{failing.map(attention)}</Section>}
      <Section title="Steps">
        <ol className="steps">
          {steps.map((step) => (
            <li key={step.id}>
              <button
                type="button"
                aria-pressed={step === selected}
                data-tone={toneOf(stepState(step))}
                onClick={() => onSelect(step.id ?? '')}
              >
                <Glyph state={stepState(step)} />
                <span className="grow">
                  <span className="clamp">
                    {step.number}. {step.text}
                  </span>
                  <code className="clip muted">{step.id}</code>
                </span>
                <span className="small toned figure">{labelOf(stepState(step))}</span>
              </button>
            </li>
          ))}
        </ol>
      </Section>
      {detail}
      {assigned.length > 0 && (
        <Section title="Recent agent activity">
          {cards(allAgents ? assigned : assigned.slice(0, RECENT_AGENTS))}
          {assigned.length > RECENT_AGENTS && (
            <Button variant="quiet" onClick={() => setAllAgents(!allAgents)}>
              {allAgents ? 'Show fewer' : `Show all ${assigned.length}`}
            </Button>
          )}
        </Section>
      )}
      {unassigned.length > 0 && <Section title="Unassigned executions">{cards(unassigned)}</Section>}
      <Section title="Deliverables">
        {deliverables.map((artifact) => (
          <Deliverable key={artifact.id} sessionId={sessionId} artifact={artifact} />
        ))}
        {deliverables.length === 0 && (
          <p className="muted small">Reports, images and tables that this session writes appear here.</p>
        )}
      </Section>
    </div>
  );
}

export function PlanSummary({ plan }: { plan: Plan }) {
  const { steps = [], completedSteps = 0, progressPercent = 0, activeAgents = 0, attentionSteps = 0, approval } = plan;
  return (
    <div className="row wrap plan-summary">
      <Badge state={planState(plan)} />
      <span className="muted small">
        {dotted(
          `${completedSteps} of ${plural(steps.length, 'step')}`,
          `${progressPercent}%`,
          plural(activeAgents, 'active agent'),
          attentionSteps && `${attentionSteps} to look at`,
        )}
      </span>
      {plan.superseded && (
        <span className="badge" data-tone="wait">
          No longer followed
        </span>
      )}
      {approval === 'PLAN_APPROVAL_PENDING' && (
        <span className="badge" data-tone="idle">
          Not approved yet
        </span>
      )}
      {approval === 'PLAN_APPROVAL_CHANGED' && (
        <span className="badge" data-tone="wait">
          Changed since approval
        </span>
      )}
    </div>
  );
}
