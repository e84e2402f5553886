import { useMutation } from '@tanstack/react-query';
import { Play, Trash2 } from 'lucide-react';
import { useState } from 'react';
import { Link, useLocation } from 'wouter';
import { url } from '@/api/http';
import { modeName } from '@/api/modes';
import { useCaller } from '@/api/server';
import { dotted, formatCost, formatCount, formatMoment } from '@/lib/format';
import { runState } from '@/run/model';
import { Button, IconButton } from '@/ui/Button';
import { Facts, Notice, Pending } from '@/ui/Content';
import { DeleteDialog, Dialog } from '@/ui/Dialog';
import { Diff } from '@/ui/Diff';
import { Badge, type State } from '@/ui/Status';
import {
  confirmTrigger,
  deleteTrigger,
  runTrigger,
  togglePause,
  useScriptEdit,
  type Firing,
  type Trigger,
} from './data';
import './triggers.css';

export function TriggerCard({ trigger }: { trigger: Trigger }) {
  const { isAdmin } = useCaller();
  const [reviewing, setReviewing] = useState(false);
  const { spec: { name } = {}, paused, blocked, confirmDigest, firings = [] } = trigger;
  return (
    <section className="card stack trigger" aria-label={name}>
      <header className="row">
        <h2 className="clip">{name}</h2>
        <span className="grow">{paused && <Badge state="paused" />}</span>
        {isAdmin && <Actions trigger={trigger} />}
      </header>
      {blocked && (
        <Notice tone="wait" title="Its runs wait for an admin">
          <p className="sentence">{blocked}</p>
          {isAdmin && confirmDigest && (
            <div>
              <Button onClick={() => setReviewing(true)}>Review</Button>
            </div>
          )}
        </Notice>
      )}
      <Facts facts={describe(trigger)} />
      {firings.length > 0 ? (
        <ol className="divided" aria-label="Last results">
          {firings.map((firing) => (
            <FiringRow key={firing.id} firing={firing} />
          ))}
        </ol>
      ) : (
        <p className="muted small">It has not fired yet.</p>
      )}
      {reviewing && <ReviewDialog trigger={trigger} onClose={() => setReviewing(false)} />}
    </section>
  );
}

function describe({ spec = {}, nextTime, webhookPath, owner }: Trigger) {
  const { workflow, schedule, gitRef, argsJson, policy = {} } = spec;
  const { maxCost, maxTotalTokens } = policy.caps ?? {};
  return {
    Workflow: (
      <Link className="link" href={url`/workflows/saved?name=${workflow}`}>
        {workflow}
      </Link>
    ),
    Schedule: schedule && <code>{dotted(schedule.cron, schedule.timeZone || 'UTC')}</code>,
    Next: formatMoment(nextTime),
    Ref: gitRef,
    Approvals: policy.approvalMode && modeName(policy.approvalMode),
    'Pauses at': dotted(
      Number(maxCost ?? 0) > 0 && `cost ${formatCost(Number(maxCost))}`,
      Number(maxTotalTokens ?? 0) > 0 && `${formatCount(maxTotalTokens)} tokens`,
    ),
    Reuse: policy.reuse && 'On',
    Owner: owner?.name,
    Args: argsJson && <code className="clip">{argsJson}</code>,
    Webhook: webhookPath && <code>{location.origin + webhookPath}</code>,
  };
}

function Actions({ trigger }: { trigger: Trigger }) {
  const [, navigate] = useLocation();
  const [deleting, setDeleting] = useState(false);
  const pause = useMutation({ mutationFn: () => togglePause(trigger) });
  const run = useMutation({
    mutationFn: () => runTrigger(trigger),
    onSuccess: ({ firing }) => navigate(url`/runs/${firing?.runId}`),
  });
  return (
    <>
      <Button icon={Play} disabled={run.isPending || Boolean(trigger.blocked)} onClick={() => run.mutate()}>
        Run now
      </Button>
      <Button disabled={pause.isPending} onClick={() => pause.mutate()}>
        {trigger.paused ? 'Resume' : 'Pause'}
      </Button>
      <IconButton icon={Trash2} label="Delete trigger" onClick={() => setDeleting(true)} />
      {deleting && (
        <DeleteDialog noun="trigger" erase={() => deleteTrigger(trigger)} onClose={() => setDeleting(false)}>
          It never fires again. The runs that it started stay.
        </DeleteDialog>
      )}
    </>
  );
}

const causes = { CAUSE_UNSPECIFIED: '', CAUSE_SCHEDULE: 'schedule', CAUSE_WEBHOOK: 'webhook', CAUSE_MANUAL: 'by hand' };

function stateOf({ state, run }: Firing): State | undefined {
  if (run) return run.requests?.length ? 'waiting' : runState(run);
  if (state === 'FIRING_STATE_FAILED') return 'failed';
  return state === 'FIRING_STATE_WAITING' || state === 'FIRING_STATE_STARTING' ? 'queued' : undefined;
}

function FiringRow({ firing }: { firing: Firing }) {
  const { time, cause, reason, run, runId } = firing;
  const state = stateOf(firing);
  return (
    <li className="row small">
      <span className="muted">{dotted(formatMoment(time), cause && causes[cause])}</span>
      <span className="grow verbatim">
        {run ? (
          <Link className="link" href={url`/runs/${run.id}`}>
            {run.id}
          </Link>
        ) : (
          reason || runId
        )}
      </span>
      {state ? <Badge state={state} /> : <span className="badge">{runId ? 'Deleted' : 'Skipped'}</span>}
    </li>
  );
}

function ReviewDialog({ trigger, onClose }: { trigger: Trigger; onClose: () => void }) {
  const { data, error } = useScriptEdit(trigger);
  const confirm = useMutation({ meta: { showsError: true }, mutationFn: confirmTrigger, onSuccess: onClose });
  return (
    <Dialog
      title={`Let ${trigger.spec?.name} run unattended?`}
      confirm="Confirm"
      disabled={!data || confirm.isPending}
      error={confirm.error}
      onSubmit={() => data?.trigger && confirm.mutate(data.trigger)}
      onClose={onClose}
    >
      {!data && <Pending error={error} />}
      <p className="muted sentence">{data?.trigger?.blocked}</p>
      <Diff patch={data?.scriptDiff ?? ''} label="The edit to the script" />
    </Dialog>
  );
}
