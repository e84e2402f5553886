import { useMutation } from '@tanstack/react-query';
import { url } from '@/api/http';
import type { AnswerRequestRequest, Approval, Request, Run } from '@/api/types';
import { dotted, toMillis } from '@/lib/format';
import { Ask, Evidence, TextAnswer } from '@/ui/Ask';
import { Button } from '@/ui/Button';
import { toolVerb } from '@/ui/ToolCall';
import { postRun } from './data';
import { isLive } from './model';

/** The oldest of a run's approvals and checkpoints. */
export function Requests({ run }: { run: Run }) {
  const [request, ...others] = run.requests ?? [];
  return request && <RequestCard key={request.id} run={run} request={request} behind={others.length} />;
}

function RequestCard({ run, request, behind }: { run: Run; request: Request; behind: number }) {
  const { mutate, isPending, isSuccess } = useMutation({
    mutationFn: (answer: AnswerRequestRequest) => postRun(url`/v1/runs/${run.id}/requests/${request.id}`, answer),
  });
  const disabled = isPending || isSuccess;
  const { action, allowRule, choices = [] } = request;

  if (!action) {
    return (
      <Ask
        kind="Checkpoint"
        title={request.question ?? ''}
        behind={behind}
        note={!isLive(run) && 'The answer is kept, and the run goes on when you resume it.'}
        actions={
          choices.length > 0 ? (
            choices.map((answer) => (
              <Button key={answer} disabled={disabled} onClick={() => mutate({ answer })}>
                {answer}
              </Button>
            ))
          ) : (
            <TextAnswer disabled={disabled} onAnswer={(answer) => mutate({ answer })} />
          )
        }
      />
    );
  }

  const choice = (approval: Approval, text: string) => (
    <Button
      variant={approval === 'APPROVAL_ONCE' ? 'primary' : undefined}
      disabled={disabled}
      onClick={() => mutate({ approval })}
    >
      {text}
    </Button>
  );
  return (
    <Ask
      kind="Approval"
      title={dotted(request.label, toolVerb(action.tool ?? ''))}
      behind={behind}
      deadline={toMillis(request.deadline)}
      rule={allowRule}
      actions={
        <>
          {choice('APPROVAL_ONCE', 'Allow once')}
          {allowRule && choice('APPROVAL_RUN', 'Allow for this run')}
          {allowRule && choice('APPROVAL_ALWAYS', 'Always allow')}
          {choice('APPROVAL_DENY', 'Refuse')}
        </>
      }
    >
      <Evidence text={action.command || action.summary || ''} />
      {action.detail && action.detail !== action.command && <Evidence text={action.detail} />}
    </Ask>
  );
}
