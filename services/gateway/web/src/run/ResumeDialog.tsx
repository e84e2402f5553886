import { useMutation } from '@tanstack/react-query';
import { useState } from 'react';
import { errorDetail, url } from '@/api/http';
import type { OutsideChanges, ResumeRunRequest } from '@/api/types';
import { plural, spellOutControls } from '@/lib/format';
import { Code, Fold, Notice } from '@/ui/Content';
import { Dialog } from '@/ui/Dialog';
import { argsProblem, AttemptFields, toPolicy, type AttemptForm } from './AttemptFields';
import { postRun, useRunValues } from './data';
import { capReached, type RunView } from './model';

/** What a resume dialog opens with. */
export interface ResumeDraft {
  /** Files that were changed outside the run. */
  changed?: OutsideChanges;
  /** The numbers of the calls to run again. */
  fresh?: string[];
}

export function changedFiles(error: unknown): OutsideChanges | undefined {
  return errorDetail(error, 'skein.runner.v1.OutsideChanges');
}

const choices = {
  recheck: 'Recheck: ask again only where an agent would see something else',
  keep: 'Keep finished results as they are',
  some: 'Run some calls again, and recheck the rest',
  all: 'Run every call again',
};
type Choice = keyof typeof choices;

/** With commands held, a recheck alone would only pause at them again. */
const heldChoices: Partial<Record<Choice, string>> = {
  some: 'Run these calls again',
  keep: 'Go on without running the held commands',
  all: choices.all,
};

export function ResumeDialog({
  view: { run, calls },
  draft,
  onClose,
}: {
  view: RunView;
  draft: ResumeDraft;
  onClose: () => void;
}) {
  const [changed, setChanged] = useState(draft.changed ?? run.outsideChanges);
  const files = changed?.files ?? [];
  const held = run.heldCommands ?? [];
  // Whether to repeat a command is never chosen for the user.
  const firstChoice = held.length > 0 ? undefined : 'recheck';
  const [choice, setChoice] = useState<Choice | undefined>(draft.fresh ? 'some' : firstChoice);
  const [fresh, setFresh] = useState(draft.fresh ?? held.map(({ call }) => String(call)));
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
        // Changed files are shown before anything is decided about them.
        recheck: changed !== undefined && (choice === 'recheck' || held.length > 0),
        askAboutChanges: changed === undefined,
        keep: choice === 'keep',
        fresh: choice === 'some' ? fresh.map((id) => `#${id}`) : [],
        freshAll: choice === 'all',
      } satisfies ResumeRunRequest),
    onSuccess: onClose,
    onError(error) {
      if (changedFiles(error)) setChanged(changedFiles(error));
    },
  });

  const fields = (
    <AttemptFields form={form} unchosenMode="As before" onChange={(edit) => setEdited({ ...edited, ...edit })} />
  );
  return (
    <Dialog
      title={changed ? 'Files changed outside this run' : `Resume ${run.name ?? ''}`}
      confirm="Resume"
      disabled={resume.isPending || !choice || (choice === 'some' && fresh.length === 0) || Boolean(argsProblem(form))}
      error={changedFiles(resume.error) ? null : resume.error}
      onSubmit={resume.mutate}
      onClose={onClose}
    >
      {changed && (
        <>
          <p className="muted">Finished results may be out of date about {plural(files.length, 'file')}:</p>
          <Code text={files.join('\n')} />
          {changed.note && <p className="muted sentence">{changed.note}</p>}
        </>
      )}
      {held.map(({ call, label, command, reason }) => (
        <Notice key={call} tone="wait" title={`${label ?? ''} is held`}>
          <Code text={spellOutControls(command ?? '')} />
          <p className="sentence">{reason}</p>
          <span className="muted">It may have had effects beyond the project.</span>
        </Notice>
      ))}
      {capReached({ ...run, caps: toPolicy(form).caps }) && (
        <Notice tone="wait">The run has reached its cap. Raise or clear the cap to go on.</Notice>
      )}
      <fieldset className="stack" aria-label="Finished results">
        {(Object.entries(held.length > 0 ? heldChoices : choices) as [Choice, string][]).map(([one, text]) => (
          <label key={one} className="row">
            <input type="radio" name="choice" checked={choice === one} onChange={() => setChoice(one)} />
            {text}
          </label>
        ))}
      </fieldset>
      {choice === 'some' && (
        <select
          className="input labels"
          multiple
          size={6}
          aria-label="Calls to run again"
          value={fresh}
          onChange={(event) => setFresh([...event.target.selectedOptions].map((option) => option.value))}
        >
          {calls.map(({ id, label }) => (
            <option key={id} value={id}>
              {label} (#{id})
            </option>
          ))}
        </select>
      )}
      {changed || draft.fresh || held.length > 0 ? <Fold summary="Args, approvals and caps">{fields}</Fold> : fields}
    </Dialog>
  );
}
