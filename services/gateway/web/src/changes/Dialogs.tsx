import { useMutation } from '@tanstack/react-query';
import { useEffect, useRef, useState } from 'react';
import { useLocation } from 'wouter';
import { url } from '@/api/http';
import { useCaller } from '@/api/server';
import type { ApplyOutcome, Change } from '@/api/types';
import { plural } from '@/lib/format';
import { postRun } from '@/run/data';
import { Button } from '@/ui/Button';
import { Code, Notice } from '@/ui/Content';
import { Dialog } from '@/ui/Dialog';
import { toast } from '@/ui/Toasts';
import { applyChanges, discardChange, type Owner } from './data';

export function DiscardDialog({ owner, change, onClose }: { owner: Owner; change: Change; onClose: () => void }) {
  const { mutate, isPending, error } = useMutation({
    meta: { showsError: true },
    mutationFn: () => discardChange(owner, change),
    onSuccess: onClose,
  });
  return (
    <Dialog
      title="Discard these changes?"
      confirm="Discard"
      danger
      disabled={isPending}
      error={error}
      onSubmit={mutate}
      onClose={onClose}
    >
      <p className="muted verbatim">
        The worktree and the branch of “{change.label}” are deleted. A resume does not bring them back.
      </p>
    </Dialog>
  );
}

export function ApplyDialog({ owner, changes, onClose }: { owner: Owner; changes: Change[]; onClose: () => void }) {
  const [, navigate] = useLocation();
  // A test or a commit runs as the server's user.
  const { isAdmin } = useCaller();
  const [test, setTest] = useState('');
  const [commit, setCommit] = useState(false);
  const [noVerify, setNoVerify] = useState(false);
  const [message, setMessage] = useState('');
  const [branch, setBranch] = useState('');
  // A test can take minutes, and goes on when the dialog is closed.
  const isOpen = useRef(false);
  useEffect(() => {
    isOpen.current = true;
    return () => void (isOpen.current = false);
  }, []);
  const { mutate, isPending, error, data } = useMutation({
    meta: { showsError: true },
    async mutationFn({ resolve }: { resolve: boolean }) {
      const calls = changes.map(({ name }) => name ?? '');
      const committing = commit && { commit, message, branch: branch.trim(), noVerify };
      const outcome = await applyChanges(owner, { calls, test: test.trim(), resolve, ...committing });
      if (outcome.resolution) {
        const { workspace, script } = outcome.resolution;
        const run = await postRun('/v1/runs', { workspace, script: { source: script }, policy: { attended: true } });
        toast('When this run ends, its resolution is among the changes, for you to review.', 'idle');
        navigate(url`/runs/${run.id}`);
      } else if (!describeObstacle(outcome)) {
        announce(outcome);
        if (isOpen.current) onClose();
      }
      return outcome;
    },
    onSettled(outcome, failure) {
      const problem = failure?.message ?? (outcome && !outcome.resolution && describeObstacle(outcome));
      if (problem && !isOpen.current) toast(problem);
    },
  });
  const field = (label: string, value: string, set: (value: string) => void, placeholder: string) => (
    <label className="field">
      <span>{label}</span>
      <input
        className="input"
        value={value}
        placeholder={placeholder}
        spellCheck={false}
        autoCapitalize="off"
        onChange={(event) => set(event.target.value)}
      />
    </label>
  );
  return (
    <Dialog
      title={`Apply ${plural(changes.length, 'change')}`}
      confirm={isPending ? 'Applying…' : 'Apply'}
      disabled={isPending}
      error={error}
      onSubmit={() => mutate({ resolve: false })}
      onClose={onClose}
    >
      <p className="muted">All are merged into the checkout, or none. Your uncommitted edits stay.</p>
      {isAdmin && field('Test first', test, setTest, 'A command that must pass, such as npm test')}
      <label className="row" hidden={!isAdmin}>
        <input type="checkbox" checked={commit} onChange={(event) => setCommit(event.target.checked)} />
        Commit the changes
      </label>
      {commit && field('Message', message, setMessage, 'A list of the changes')}
      {commit && field('New branch', branch, setBranch, 'Stay on the present one')}
      <label className="row" hidden={!commit}>
        <input type="checkbox" checked={noVerify} onChange={(event) => setNoVerify(event.target.checked)} />
        Skip git’s hooks
      </label>
      {data && <Obstacle outcome={data} onResolve={() => mutate({ resolve: true })} />}
    </Dialog>
  );
}

function announce({ applied = [], commit, setAside = [] }: ApplyOutcome) {
  toast(
    `Applied ${plural(applied.length, 'change')}${commit ? `, as the commit ${commit.slice(0, 12)}` : ''}.`,
    'good',
  );
  if (setAside.length > 0) toast(`Files that were not applied are set aside in:\n${setAside.join('\n')}`, 'wait');
}

/** Undefined if the changes were applied. */
function describeObstacle({ conflicts = [], test }: ApplyOutcome): string | undefined {
  if (test?.exitCode) return `Nothing was applied: the test exited with code ${test.exitCode}`;
  return conflicts.length > 0 ? `Nothing was applied: conflicts in ${plural(conflicts.length, 'file')}` : undefined;
}

function Obstacle({ outcome, onResolve }: { outcome: ApplyOutcome; onResolve: () => void }) {
  const { conflicts = [], test } = outcome;
  if (test?.exitCode) {
    return (
      <Notice tone="bad" title={describeObstacle(outcome)}>
        {test.output && <Code text={test.output} />}
      </Notice>
    );
  }
  if (conflicts.length === 0) return null;
  const lines = conflicts.map(({ path = '', labels = [], checkout }) => {
    return `${path}: ${[...labels, ...(checkout ? ['the checkout'] : [])].join(', ')}`;
  });
  return (
    <Notice tone="bad" title={describeObstacle(outcome)}>
      <Code text={lines.join('\n')} />
      <div>
        <Button onClick={onResolve}>Have an agent resolve them</Button>
      </div>
    </Notice>
  );
}
