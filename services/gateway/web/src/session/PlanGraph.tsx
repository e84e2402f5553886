import { Bot } from 'lucide-react';
import type { Agent, Step } from '@/api/types';
import { Graph, type GraphNode, type GraphProps } from '@/graph/Graph';
import { Glyph, labelOf, toneOf } from '@/ui/Status';
import { agentState, stepState } from './plan';

const AGENTS_SHOWN = 2;

interface Props extends Pick<GraphProps, 'selected' | 'locate' | 'inline' | 'onSelect'> {
  steps: Step[];
  /** Absent for a plan that waits for approval, whose steps have no status yet. */
  agents?: Agent[];
}

export function PlanGraph({ steps, agents, ...rest }: Props) {
  const nodes = steps.map((step): GraphNode => {
    const shape = { id: step.id ?? '', column: step.column ?? 0, after: step.dependsOn ?? [] };
    const number = <span className="step-number">{step.number}</span>;
    const text = (
      <span className="clamp" title={step.text}>
        {step.text}
      </span>
    );
    if (!agents)
      return {
        ...shape,
        height: 60,
        tone: 'good',
        content: (
          <span className="row step-brief">
            {number}
            {text}
          </span>
        ),
      };

    const state = stepState(step);
    const own = agents.filter((agent) => agent.stepId === step.id);
    const shown = own.slice(0, AGENTS_SHOWN);
    return {
      ...shape,
      height: 86 + 26 * shown.length,
      tone: toneOf(state),
      content: (
        <>
          <span className="row small">
            {number}
            <span className="grow" />
            <span className="toned">{labelOf(state)}</span>
            <Glyph state={state} />
          </span>
          <b className="step-text">{text}</b>
          {shown.map((agent, index) => (
            <span key={agent.id} className="row small muted step-agent">
              <Bot />
              <span className="clip grow">{agent.title}</span>
              {index === AGENTS_SHOWN - 1 && own.length > AGENTS_SHOWN && `+${own.length - AGENTS_SHOWN}`}
              <Glyph state={agentState(agent)} />
            </span>
          ))}
        </>
      ),
    };
  });
  return <Graph label="Dependency graph" nodes={nodes} {...rest} />;
}
