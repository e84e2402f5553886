import { useMutation } from '@tanstack/react-query';
import { post, url } from '@/api/http';
import { modeName } from '@/api/modes';
import { useCaller } from '@/api/server';
import type { AnswerPermissionRequest, Interaction, Step, Task } from '@/api/types';
import { dotted, plural } from '@/lib/format';
import { NARROW, useMedia } from '@/lib/hooks';
import { Ask, Evidence, namesFile, NEEDS_ADMIN, RequestQueue, Words } from '@/ui/Ask';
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
  asker: string | undefined;
}

/** A session's open requests. */
export function Permissions({
  sessionId,
  requests,
  tasks,
}: {
  sessionId: string;
  requests: Interaction[];
  tasks: Map<string, Task> | undefined;
}) {
  const open = requests.map((request) => {
    const asker = tasks?.get(request.taskId ?? '')?.label;
    return {
      id: request.requestId ?? '',
      title: request.kind === 'plan' ? 'Plan review' : dotted(asker, request.action?.title),
      deadline: Number(request.deadline ?? 0),
      card: <Permission sessionId={sessionId} request={request} asker={asker} />,
    };
  });
  return <RequestQueue requests={open} />;
}

/** The server's names for these spell out the rule, which can be longer than the card is wide. */
const shortNames: Partial<Record<string, string>> = {
  proceed_session: 'Allow for this session',
  proceed_run: 'Allow for this run',
  proceed_always: 'Always allow',
};

function Permission({ sessionId, request, asker }: Props) {
  const { isAdmin } = useCaller();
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
  const deadline = Number(request.deadline ?? 0);
  const refusal = (label: string, submit: string) => (
    <Words
      key="cancel"
      refusal
      label={label}
      submit={submit}
      disabled={disabled}
      onSubmit={(text) => mutate({ optionId: 'cancel', text })}
    />
  );

  if (kind === 'plan') {
    const steps = revisionSteps(action?._meta?.qwenTodoApproval?.entries ?? []);
    const approve = planExecutionMode
      ? `Approve · ${modeName(planExecutionMode) ?? ''}`
      : options.find(({ optionId }) => optionId === 'restore_previous')?.name;
    return (
      <Ask
        deadline={deadline}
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
            {refusal('What should change?', 'Keep planning')}
          </>
        }
      >
        <Markdown text={detail} />
        {steps.length > 0 && <Revision steps={steps} />}
      </Ask>
    );
  }

  const isCheckpoint = kind === 'checkpoint';
  const barred = request.needsAdmin && !isAdmin;
  // "Always" changes the settings, which is an admin's right.
  const offered = options.filter(
    ({ optionId }) => optionId === 'cancel' || (!barred && (isAdmin || optionId !== 'proceed_always')),
  );

  function choice({ optionId = '', name = '' }: (typeof options)[number]) {
    if (optionId === 'cancel' && !isCheckpoint) return refusal('Why not? (optional)', name);
    if (optionId === 'answer' && acceptsText) {
      const answer = (text: string) => mutate({ optionId, text });
      return <Words key={optionId} label="Your answer" submit="Answer" disabled={disabled} onSubmit={answer} />;
    }
    return (
      <Button
        key={optionId}
        variant={optionId === 'proceed_once' ? 'primary' : undefined}
        disabled={disabled}
        onClick={() => mutate({ optionId })}
      >
        {shortNames[optionId] ?? name}
      </Button>
    );
  }

  const rule = options.find(({ optionId }) => optionId === 'proceed_always')?.name?.replace(/^Always allow /, '');
  const isEdit = action?.kind === 'edit';
  const detailSaysAll =
    detail && (kind === 'workflow' || detail === action?.title || (isEdit && namesFile(detail, action.title)));
  return (
    <Ask
      deadline={deadline}
      kind={isCheckpoint ? 'Checkpoint' : 'Approval'}
      title={isCheckpoint ? (action?.title ?? '') : dotted(asker, toolVerb(action?._meta?.toolName ?? ''))}
      note={barred ? NEEDS_ADMIN : isCheckpoint && asker && `Asked by the workflow ${asker}.`}
      rule={barred ? undefined : rule}
      actions={offered.map(choice)}
    >
      {!isCheckpoint && action?.title && !detailSaysAll && <Evidence text={action.title} />}
      {detail && !(isCheckpoint && detailSaysAll) && <Evidence text={detail} isEdit={isEdit} />}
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
