import { useMutation } from '@tanstack/react-query';
import { post, url } from '@/api/http';
import { modeName } from '@/api/modes';
import type { AnswerPermissionRequest, Interaction, Step, Task } from '@/api/types';
import { dotted, plural } from '@/lib/format';
import { NARROW, useMedia } from '@/lib/hooks';
import { Ask, Evidence, TextAnswer } from '@/ui/Ask';
import { Button } from '@/ui/Button';
import { Markdown } from '@/ui/Markdown';
import { toolVerb } from '@/ui/ToolCall';
import { contentText } from './chat';
import { sessionPath } from './data';
import { revisionSteps } from './plan';
import { PlanGraph } from './PlanGraph';

interface Props {
  sessionId: string;
  request: Interaction;
  /** The agent or the run that asks. */
  task: Task | undefined;
  behind: number;
}

/** The server's names for these spell out the rule, which can be longer than the card is wide. */
const shortNames: Partial<Record<string, string>> = {
  proceed_session: 'Allow for this session',
  proceed_run: 'Allow for this run',
  proceed_always: 'Always allow',
};

export function Permission({ sessionId, request, task, behind }: Props) {
  const { requestId, kind, action, options = [], acceptsText, planExecutionMode } = request;
  const { mutate, isPending, isSuccess } = useMutation({
    mutationFn: (answer: { optionId: string | undefined; text?: string }) =>
      post(sessionPath(sessionId) + url`/permission/${requestId}`, {
        outcome: { outcome: 'selected', ...answer },
        expectedPlanExecutionMode: answer.optionId === 'restore_previous' ? planExecutionMode : undefined,
      } satisfies AnswerPermissionRequest),
  });
  const disabled = isPending || isSuccess;
  const detail = contentText(action?.content);
  const common = { behind, deadline: Number(request.deadline ?? 0) };

  if (kind === 'plan') {
    const steps = revisionSteps(action?._meta?.qwenTodoApproval?.entries ?? []);
    const approve = planExecutionMode
      ? `Approve · ${modeName(planExecutionMode) ?? ''}`
      : options.find(({ optionId }) => optionId === 'restore_previous')?.name;
    return (
      <Ask
        {...common}
        kind="Plan review"
        title={steps.length > 0 ? `Approve this plan of ${plural(steps.length, 'step')}?` : 'Approve this plan?'}
        note={
          steps.length > 0 &&
          'Approving lets the agents of these steps start. Their tool calls still follow the approval mode.'
        }
        actions={
          <>
            <Button variant="primary" disabled={disabled} onClick={() => mutate({ optionId: 'restore_previous' })}>
              {approve}
            </Button>
            <Button disabled={disabled} onClick={() => mutate({ optionId: 'cancel' })}>
              Keep planning
            </Button>
          </>
        }
      >
        <Markdown text={detail} />
        {steps.length > 0 && <Revision steps={steps} />}
      </Ask>
    );
  }

  const asker = task?.label;
  return (
    <Ask
      {...common}
      kind={kind === 'checkpoint' ? 'Checkpoint' : 'Approval'}
      title={kind === 'checkpoint' ? (action?.title ?? '') : dotted(asker, toolVerb(action?._meta?.toolName ?? ''))}
      note={kind === 'checkpoint' && asker && `Asked by the workflow ${asker}.`}
      rule={options.find(({ optionId }) => optionId === 'proceed_always')?.name?.replace(/^Always allow /, '')}
      actions={options.map(({ optionId = '', name }) =>
        acceptsText && optionId === 'answer' ? (
          <TextAnswer key={optionId} disabled={disabled} onAnswer={(text) => mutate({ optionId, text })} />
        ) : (
          <Button
            key={optionId}
            variant={optionId === 'proceed_once' ? 'primary' : undefined}
            disabled={disabled}
            onClick={() => mutate({ optionId })}
          >
            {shortNames[optionId] ?? name}
          </Button>
        ),
      )}
    >
      {kind !== 'checkpoint' && action?.title && !(kind === 'workflow' && detail) && <Evidence text={action.title} />}
      {detail && detail !== action?.title && <Evidence text={detail} />}
    </Ask>
  );
}

/** The steps as a graph; and as a list too where the graph, fitted to the card, is too small to read. */
function Revision({ steps }: { steps: Step[] }) {
  const narrow = useMedia(NARROW);
  const numbers = new Map(steps.map(({ id, number }) => [id, number]));
  const crowded = steps.length > 4 || steps.some(({ text = '' }) => text.length > 40);
  return (
    <>
      {(narrow || crowded) && (
        <ol className="stack plan-steps">
          {steps.map(({ id, number, text, dependsOn = [] }) => (
            <li key={id} className="row">
              <span className="step-number">{number}</span>
              <span className="verbatim">
                {text}{' '}
                {dependsOn.length > 0 && (
                  <span className="muted small">after {dependsOn.map((other) => numbers.get(other)).join(', ')}</span>
                )}
              </span>
            </li>
          ))}
        </ol>
      )}
      <PlanGraph steps={steps} inline />
    </>
  );
}
