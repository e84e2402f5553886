import { useMutation } from '@tanstack/react-query';
import { Square } from 'lucide-react';
import { post, url } from '@/api/http';
import type { CancelTaskResponse, Task } from '@/api/types';
import { AgentChanges } from '@/changes/AgentChanges';
import { dotted } from '@/lib/format';
import { useFollowEnd } from '@/lib/hooks';
import { Button } from '@/ui/Button';
import { Elapsed, Notice, Pending } from '@/ui/Content';
import { Badge } from '@/ui/Status';
import { toast } from '@/ui/Toasts';
import { sessionPath, useFeed } from './data';
import { Messages } from './Messages';
import { taskSpan, taskState, taskUsage } from './plan';

export default function AgentTab({
  sessionId,
  task,
  workspace,
}: {
  sessionId: string;
  task: Task;
  workspace: string | undefined;
}) {
  const running = task.status === 'running';
  const feed = useFeed(task.transcriptSessionId ?? '', { readOnly: true, live: running });
  const scroller = useFollowEnd(running);
  const stop = useMutation({
    mutationFn: () =>
      post<CancelTaskResponse>(sessionPath(sessionId) + url`/tasks/${task.id}/cancel`, { kind: 'agent' }),
    onSuccess: ({ cancelled }) => cancelled || toast('The agent had already ended.', 'idle'),
  });
  return (
    <>
      <div className="row tab-head">
        <Badge state={taskState(task)} />
        <span className="muted small clip grow">
          <Elapsed {...taskSpan(task)} /> · {dotted(taskUsage(task), task.subagentType)}
        </span>
        {running && (
          <Button icon={Square} disabled={stop.isPending} onClick={() => stop.mutate()}>
            Stop
          </Button>
        )}
      </div>
      <div className="scroll" ref={scroller}>
        <div className="stack panel-body">
          {feed.chat ? (
            <Messages feed={feed} sessionId={sessionId} workspace={workspace} />
          ) : (
            <Pending error={feed.error} />
          )}
          {task.waiting && <Notice tone="wait">{task.waiting}</Notice>}
          {task.error && feed.chat?.items.at(-1)?.kind !== 'error' && <Notice tone="bad">{task.error}</Notice>}
          <AgentChanges owner={{ path: sessionPath(sessionId), version: task.status ?? '' }} call={task.id ?? ''} />
        </div>
      </div>
    </>
  );
}
