import { modeName } from '@/api/modes';
import { useAllowedModes } from '@/api/settings';
import type { Policy } from '@/api/types';

/** What a person may choose for a start or a resume, as typed. */
export interface AttemptForm {
  args: string;
  approvalMode: string;
  maxCost: string;
  maxTokens: string;
  /** 'true', 'false', or empty for no choice. */
  reuse?: string;
}

export function argsProblem({ args }: AttemptForm): string | undefined {
  try {
    if (args.trim()) JSON.parse(args);
    return undefined;
  } catch (error) {
    return `This is not JSON; put plain text in double quotes. ${(error as Error).message}`;
  }
}

export function toPolicy({ approvalMode, maxCost, maxTokens, reuse }: AttemptForm): Policy {
  return {
    attended: true,
    approvalMode,
    reuse: reuse ? reuse === 'true' : undefined,
    caps: { maxCost: Number(maxCost), maxTotalTokens: String(Number(maxTokens)) },
  };
}

interface Props {
  form: AttemptForm;
  /** What no choice of approval mode, or of reuse, stands for. */
  unchosenMode: string;
  /** The args come from elsewhere. */
  withoutArgs?: boolean;
  onChange: (edit: Partial<AttemptForm>) => void;
}

export function AttemptFields({ form, unchosenMode, withoutArgs, onChange }: Props) {
  const bind = (name: keyof AttemptForm) => ({
    value: form[name] ?? '',
    onChange: (event: { target: { value: string } }) => onChange({ [name]: event.target.value }),
  });
  const problem = argsProblem(form);
  const modes = useAllowedModes();
  return (
    <>
      {!withoutArgs && (
        <div className="field">
          <label htmlFor="args">Args</label>
          <textarea
            id="args"
            className="input mono"
            rows={4}
            placeholder='{ "topic": "…" }'
            spellCheck={false}
            autoCapitalize="off"
            aria-invalid={Boolean(problem)}
            aria-describedby="args-hint"
            {...bind('args')}
          />
          <p id="args-hint" className="small toned" data-tone={problem ? 'bad' : 'idle'}>
            {problem ?? 'Any JSON value, which the script reads as args. Leave it empty for none.'}
          </p>
        </div>
      )}
      <div className="fields">
        <label className="field">
          <span>Approvals</span>
          <select className="input" {...bind('approvalMode')}>
            <option value="">{unchosenMode}</option>
            {modes.map((mode) => (
              <option key={mode} value={mode}>
                {modeName(mode)}
              </option>
            ))}
          </select>
        </label>
        <label className="field">
          <span>Pause at cost</span>
          <input className="input" type="number" min={0} step="any" placeholder="No cap" {...bind('maxCost')} />
        </label>
        <label className="field">
          <span>Pause at tokens</span>
          <input
            className="input"
            type="number"
            min={0}
            max={Number.MAX_SAFE_INTEGER}
            placeholder="No cap"
            {...bind('maxTokens')}
          />
        </label>
      </div>
      <label className="field">
        <span>Replies of earlier runs</span>
        <select className="input" {...bind('reuse')}>
          <option value="">{unchosenMode}</option>
          <option value="true">Reuse them, and pay only for what changed</option>
          <option value="false">Ask the model anew</option>
        </select>
      </label>
    </>
  );
}
