import { useMutation } from '@tanstack/react-query';
import { url } from '@/api/http';
import { useCaller } from '@/api/server';
import type { AnswerRequestRequest, Approval, Request, Run } from '@/api/types';
import { dotted, toMillis } from '@/lib/format';
import { Ask, Evidence, namesFile, NEEDS_ADMIN, RequestQueue, Words } from '@/ui/Ask';
import { Button } from '@/ui/Button';
import { toolVerb } from '@/ui/ToolCall';
import { postRun } from './data';
import { isLive, isUnfinished } from './model';

/** A run's open approvals and checkpoints. */
export function Requests({ run }: { run: Run }) {
  const open = (run.requests ?? []).map((request) => ({
    id: request.id ?? '',
    title: request.action ? dotted(request.label, request.action.summary) : (request.question ?? ''),
    deadline: toMillis(request.deadline),
    card: <RequestCard run={run} request={request} />,
  }));
  return <RequestQueue requests={open} />;
}

function RequestCard({ run, request }: { run: Run; request: Request }) {
  const { isAdmin, mayControl } = useCaller();
  // A pause with no cause is one that a person asked for, and an answer does not undo it.
  const stayPaused = !run.error || !isUnfinished(run);
  const afterAnswer = stayPaused
    ? 'The answer is kept, and the run goes on when you resume it.'
    : 'The run goes on once its checkpoints are answered.';
  const { mutate, isPending, isSuccess } = useMutation({
    mutationFn: (answer: AnswerRequestRequest) =>
      postRun(url`/v1/runs/${run.id}/requests/${request.id}`, { ...answer, stayPaused }),
  });
  const disabled = isPending || isSuccess;
  const { action, choices = [] } = request;
  const mayAnswer = mayControl(run.owner);
  const whoAnswers = !mayAnswer && 'Only whoever started the run, or an admin, can answer.';

  if (!action) {
    const answers =
      choices.length > 0 ? (
        choices.map((answer) => (
          <Button key={answer} disabled={disabled} onClick={() => mutate({ answer })}>
            {answer}
          </Button>
        ))
      ) : (
        <Words label="Your answer" submit="Answer" disabled={disabled} onSubmit={(answer) => mutate({ answer })} />
      );
    return (
      <Ask
        kind="Checkpoint"
        title={request.question ?? ''}
        note={whoAnswers || (!isLive(run) && afterAnswer)}
        actions={mayAnswer && answers}
      />
    );
  }

  const barred = request.needsAdmin && !isAdmin;
  const rule = mayAnswer && !barred ? request.allowRule : undefined;
  const choice = (approval: Approval, text: string) => (
    <Button
      variant={approval === 'APPROVAL_ONCE' ? 'primary' : undefined}
      disabled={disabled}
      onClick={() => mutate({ approval })}
    >
      {text}
    </Button>
  );
  const answers = (
    <>
      {!barred && choice('APPROVAL_ONCE', 'Allow once')}
      {rule && choice('APPROVAL_RUN', 'Allow for this run')}
      {rule && isAdmin && choice('APPROVAL_ALWAYS', 'Always allow')}
      <Words
        refusal
        label="Why not? (optional)"
        submit="Refuse"
        disabled={disabled}
        onSubmit={(answer) => mutate({ approval: 'APPROVAL_DENY', answer })}
      />
    </>
  );
  const isEdit = action.kind === 'ACTION_KIND_EDIT';
  return (
    <Ask
      kind="Approval"
      title={dotted(request.label, toolVerb(action.tool ?? ''))}
      deadline={toMillis(request.deadline)}
      note={whoAnswers || (barred && NEEDS_ADMIN)}
      rule={rule}
      actions={mayAnswer && answers}
    >
      {!(isEdit && namesFile(action.detail, action.summary)) && (
        <Evidence text={action.command || action.summary || ''} />
      )}
      {action.detail && action.detail !== action.command && <Evidence text={action.detail} isEdit={isEdit} />}
    </Ask>
  );
}
