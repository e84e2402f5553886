import { GitMerge, Trash2 } from 'lucide-react';
import { useState } from 'react';
import { Button } from '@/ui/Button';
import { Code, Notice, Section } from '@/ui/Content';
import { canApply, canDiscard, isOpen, useChanges, useMayChange, type Owner } from './data';
import { ApplyDialog, DiscardDialog } from './Dialogs';
import { Files, StateBadge } from './Files';

interface Props {
  owner: Owner;
  /** A call's number, or a subagent's id. */
  call: string;
  /** What to say if its worktree has no change. Without it, nothing is shown then. */
  unchanged?: string;
}

/** What one agent changed in its worktree, for its panel. */
export function AgentChanges({ owner, call, unchanged }: Props) {
  const { changes, error } = useChanges(owner, call);
  const [dialog, setDialog] = useState<'apply' | 'discard'>();
  const change = changes?.[0];
  const mayChange = useMayChange(owner);
  if (error) return <Notice tone="bad">{error.message}</Notice>;
  if (!change) {
    return changes && unchanged ? (
      <Section title="Changes">
        <p className="muted">{unchanged}</p>
      </Section>
    ) : null;
  }
  const close = () => setDialog(undefined);
  return (
    <Section title="Changes" aside={<StateBadge change={change} />}>
      <Files files={change.files} />
      {isOpen(change) && <Code text={`${change.path ?? ''}\n${change.branch ?? ''}`} />}
      {mayChange && canDiscard(change) && (
        <div className="row wrap">
          <Button icon={GitMerge} disabled={!canApply(change)} onClick={() => setDialog('apply')}>
            Apply…
          </Button>
          <Button icon={Trash2} onClick={() => setDialog('discard')}>
            Discard
          </Button>
        </div>
      )}
      {dialog === 'apply' && <ApplyDialog owner={owner} changes={[change]} onClose={close} />}
      {dialog === 'discard' && <DiscardDialog owner={owner} change={change} onClose={close} />}
    </Section>
  );
}
