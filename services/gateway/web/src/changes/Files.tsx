import { useState } from 'react';
import type { Change, ChangeState, FileChange } from '@/api/types';
import { dotted, plural, spellOutControls } from '@/lib/format';
import { Fold } from '@/ui/Content';
import { Diff, DiffStat } from '@/ui/Diff';
import type { Tone } from '@/ui/Status';

const states: Partial<Record<ChangeState, [label: string, tone: Tone, meaning: string]>> = {
  CHANGE_STATE_READY: ['Ready', 'active', 'Finished, and not yet in the checkout'],
  CHANGE_STATE_WORKING: ['In use', 'active', 'An agent or the script is still at work in it'],
  CHANGE_STATE_UNFINISHED: ['Unfinished', 'wait', 'Its agent failed or was cut off'],
  CHANGE_STATE_SUPERSEDED: ['Superseded', 'idle', 'Later work stands in for it'],
  CHANGE_STATE_APPLIED: ['Applied', 'good', 'It is in the checkout'],
  CHANGE_STATE_DISCARDED: ['Discarded', 'idle', 'It was dropped'],
  CHANGE_STATE_LOST: ['Lost', 'bad', 'Its worktree was deleted; a resume runs it again'],
};

export function StateBadge({ change: { state } }: { change: Change }) {
  const [label, tone, meaning] = (state && states[state]) ?? [];
  return (
    <span className="badge" data-tone={tone} title={meaning}>
      {label}
    </span>
  );
}

/** With more files than this, each starts folded. */
const UNFOLDED_FILES = 12;
const FILE_PAGE = 200;

export function Files({ files = [] }: { files: FileChange[] | undefined }) {
  const [shown, setShown] = useState(FILE_PAGE);
  return (
    <div>
      {files.slice(0, shown).map((file) => (
        <Fold key={file.path} unfolded={files.length <= UNFOLDED_FILES} summary={<FileSummary file={file} />}>
          {file.patchOmitted ? (
            <p className="muted">This is too large to show here.</p>
          ) : (
            <Diff patch={file.patch ?? ''} label={`Diff of ${file.path ?? ''}`} />
          )}
        </Fold>
      ))}
      {files.length > shown && (
        <button type="button" className="link small" onClick={() => setShown(shown * 4)}>
          Show more ({plural(files.length - shown, 'file')} left)
        </button>
      )}
    </div>
  );
}

function FileSummary({ file }: { file: FileChange }) {
  const path = spellOutControls((file.oldPath ? `${file.oldPath} → ` : '') + (file.path ?? ''));
  const notes = dotted(
    file.status === 'FILE_STATUS_ADDED' && 'new',
    file.status === 'FILE_STATUS_DELETED' && 'deleted',
    file.newMode && `mode ${file.newMode}`,
    file.binary && 'binary',
    file.ignored && 'ignored by git',
  );
  return (
    <>
      <code className="clip" title={path}>
        {path}
      </code>
      <span className="muted small figure">{notes}</span>
      <span className="grow" />
      <DiffStat additions={file.additions} deletions={file.deletions} />
    </>
  );
}
