import { useMutation } from '@tanstack/react-query';
import { post, url } from '@/api/http';
import { modeName } from '@/api/modes';
import type { AnswerPermissionRequest, Interaction, Task } from '@/api/types';
import { dotted, plural } from '@/lib/format';
import { Ask, TextAnswer } from '@/ui/Ask';
import { Button } from '@/ui/Button';
import { Code } from '@/ui/Content';
import { Markdown } from '@/ui/Markdown';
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
      ? `Approve and run: ${modeName(planExecutionMode) ?? ''}`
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
        {steps.length > 0 && <PlanGraph steps={steps} inline />}
      </Ask>
    );
  }

  const asker = task?.description || task?.label;
  return (
    <Ask
      {...common}
      kind={kind === 'checkpoint' ? 'Checkpoint' : 'Approval'}
      title={kind === 'checkpoint' ? (action?.title ?? '') : dotted(asker, action?._meta?.toolName)}
      actions={options.map(({ optionId, name }) =>
        acceptsText && optionId === 'answer' ? (
          <TextAnswer key={optionId} disabled={disabled} onAnswer={(text) => mutate({ optionId, text })} />
        ) : (
          <Button
            key={optionId}
            variant={optionId === 'proceed_once' ? 'primary' : undefined}
            disabled={disabled}
            onClick={() => mutate({ optionId })}
          >
            {name}
          </Button>
        ),
      )}
    >
      {kind !== 'checkpoint' && action?.title && <Code text={action.title} />}
      {detail && detail !== action?.title && <Code text={detail} />}
    </Ask>
  );
}
