import { useMutation } from '@tanstack/react-query';
import { useState } from 'react';
import { errorDetail, url } from '@/api/http';
import type { OutsideChanges, ResumeRunRequest } from '@/api/types';
import { plural } from '@/lib/format';
import { Code, Fold, Notice } from '@/ui/Content';
import { Dialog } from '@/ui/Dialog';
import { argsProblem, AttemptFields, toPolicy, type AttemptForm } from './AttemptFields';
import { postRun, useRunValues } from './data';
import { capReached, type RunView } from './model';

/** What a resume dialog opens with. */
export interface ResumeDraft {
  /** Files that changed since the run stopped. */
  changed?: string[];
  /** Labels to run again. */
  fresh?: string[];
}

export function changedFiles(error: unknown): string[] | undefined {
  const detail: OutsideChanges | undefined = errorDetail(error, 'skein.runner.v1.OutsideChanges');
  return detail?.files;
}

const choices = {
  keep: 'Keep finished results',
  some: 'Run some agents again',
  all: 'Run every agent again',
};
type Choice = keyof typeof choices;

export function ResumeDialog({
  view: { run, calls },
  draft,
  onClose,
}: {
  view: RunView;
  draft: ResumeDraft;
  onClose: () => void;
}) {
  const [changed, setChanged] = useState(draft.changed);
  // When files changed, no choice is safe enough to be the default.
  const [choice, setChoice] = useState<Choice | undefined>(draft.fresh ? 'some' : changed ? undefined : 'keep');
  const [fresh, setFresh] = useState(draft.fresh ?? []);
  // Only the fields that were edited, because the args may still be on their way.
  const [edited, setEdited] = useState<Partial<AttemptForm>>({});
  const args = useRunValues(run).data?.argsJson ?? '';
  const form = {
    args,
    approvalMode: '',
    maxCost: String(Number(run.caps?.maxCost ?? 0) || ''),
    maxTokens: String(Number(run.caps?.maxTotalTokens ?? 0) || ''),
    ...edited,
  };

  const resume = useMutation({
    meta: { showsError: true },
    mutationFn: () =>
      postRun(url`/v1/runs/${run.id}/resume`, {
        argsJson: form.args === args ? undefined : form.args.trim(),
        policy: toPolicy(form),
        // Only someone who has seen the changed files can accept them.
        keep: choice === 'keep' && changed !== undefined,
        fresh: choice === 'some' ? fresh : [],
        freshAll: choice === 'all',
      } satisfies ResumeRunRequest),
    onSuccess: onClose,
    onError(error) {
      if (!changedFiles(error)) return;
      setChanged(changedFiles(error));
      setChoice(undefined);
    },
  });

  const fields = (
    <AttemptFields form={form} unchosenMode="As before" onChange={(edit) => setEdited({ ...edited, ...edit })} />
  );
  return (
    <Dialog
      title={changed ? 'Files changed since this run stopped' : `Resume ${run.name ?? ''}`}
      confirm="Resume"
      disabled={resume.isPending || !choice || (choice === 'some' && fresh.length === 0) || Boolean(argsProblem(form))}
      error={changedFiles(resume.error) ? null : resume.error}
      onSubmit={resume.mutate}
      onClose={onClose}
    >
      {changed && (
        <>
          <p className="muted">Finished results may be out of date about {plural(changed.length, 'file')}:</p>
          <Code text={changed.join('\n')} />
        </>
      )}
      {capReached({ ...run, caps: toPolicy(form).caps }) && (
        <Notice tone="wait">The run has reached its cap. Raise or clear the cap to go on.</Notice>
      )}
      <fieldset className="stack" aria-label="Finished results">
        {(Object.keys(choices) as Choice[]).map((one) => (
          <label key={one} className="row">
            <input type="radio" name="choice" checked={choice === one} onChange={() => setChoice(one)} />
            {choices[one]}
          </label>
        ))}
      </fieldset>
      {choice === 'some' && (
        <select
          className="input labels"
          multiple
          size={6}
          aria-label="Agents to run again"
          value={fresh}
          onChange={(event) => setFresh([...event.target.selectedOptions].map((option) => option.value))}
        >
          {[...new Set(calls.map((call) => call.label))].map(
            (label) =>
              label && (
                <option key={label} value={label}>
                  {label}
                </option>
              ),
          )}
        </select>
      )}
      {changed || draft.fresh ? <Fold summary="Args, approvals and caps">{fields}</Fold> : fields}
    </Dialog>
  );
}
