import { GitMerge, GitPullRequestArrow, Trash2 } from 'lucide-react';
import { useState } from 'react';
import type { Change } from '@/api/types';
import { plural } from '@/lib/format';
import { Button, IconButton } from '@/ui/Button';
import { Empty, Fold, Notice, Pending } from '@/ui/Content';
import { DiffStat } from '@/ui/Diff';
import { canApply, canDiscard, isOpen, useChanges, useMayChange, type Owner } from './data';
import { ApplyDialog, DiscardDialog } from './Dialogs';
import { Files, StateBadge } from './Files';

/** Each open change costs a request for its patches, so with more than this they start folded. */
const UNFOLDED_CHANGES = 5;

export default function ChangesTab({ owner }: { owner: Owner }) {
  const { changes, setAside, error } = useChanges(owner);
  const [choices, setChoices] = useState<Partial<Record<string, boolean>>>({});
  const [applying, setApplying] = useState<Change[]>();
  const [discarding, setDiscarding] = useState<Change>();
  const mayChange = useMayChange(owner);
  if (!changes) return <Pending error={error} />;
  if (changes.length === 0 && !setAside) {
    return (
      <Empty icon={GitPullRequestArrow} title="No changes in worktrees">
        What isolated agents change waits here, until you apply or discard it.
      </Empty>
    );
  }
  const open = changes.filter(isOpen);
  const accepted = open.filter(
    (change) => canApply(change) && (choices[change.name ?? ''] ?? change.state === 'CHANGE_STATE_READY'),
  );
  return (
    <div className="scroll padded stack">
      {mayChange && open.length > 0 && (
        <div className="row">
          <span className="muted grow">
            {accepted.length} of {plural(open.length, 'change')} accepted
          </span>
          <Button
            icon={GitMerge}
            variant="primary"
            disabled={accepted.length === 0}
            onClick={() => setApplying(accepted)}
          >
            Apply…
          </Button>
        </div>
      )}
      {setAside && (
        <Notice tone="idle" title="Files from removed worktrees that are in no change were set aside">
          <code>{setAside}</code>
        </Notice>
      )}
      {changes.map((change) => (
        <section key={change.name} className="card change" aria-label={change.label}>
          <header className="row">
            <h3 className="clip" title={change.label}>
              {change.label}
            </h3>
            <StateBadge change={change} />
            <span className="grow" />
            {mayChange && canApply(change) && (
              <label className="row">
                <input
                  type="checkbox"
                  checked={accepted.includes(change)}
                  onChange={(event) => setChoices({ ...choices, [change.name ?? '']: event.target.checked })}
                />
                Accept
              </label>
            )}
            {mayChange && canDiscard(change) && (
              <IconButton icon={Trash2} label="Discard" onClick={() => setDiscarding(change)} />
            )}
          </header>
          {Boolean(change.files?.length) && (
            <Fold unfolded={open.length <= UNFOLDED_CHANGES} summary={<Totals change={change} />}>
              <Patches owner={owner} name={change.name ?? ''} />
            </Fold>
          )}
        </section>
      ))}
      {applying && <ApplyDialog owner={owner} changes={applying} onClose={() => setApplying(undefined)} />}
      {discarding && <DiscardDialog owner={owner} change={discarding} onClose={() => setDiscarding(undefined)} />}
    </div>
  );
}

function Totals({ change: { files = [] } }: { change: Change }) {
  const sum = (count: 'additions' | 'deletions') => files.reduce((total, file) => total + (file[count] ?? 0), 0);
  return (
    <>
      <span className="muted figure">{plural(files.length, 'file')}</span>
      <DiffStat additions={sum('additions')} deletions={sum('deletions')} />
    </>
  );
}

function Patches({ owner, name }: { owner: Owner; name: string }) {
  const { changes, error } = useChanges(owner, name);
  return changes ? <Files files={changes[0]?.files} /> : <Pending error={error} />;
}
