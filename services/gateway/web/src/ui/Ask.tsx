import { Hand } from 'lucide-react';
import { useState, type ReactNode } from 'react';
import { splitEdit } from '@/lib/diff';
import { formatClock, formatCountdown, spellOutControls } from '@/lib/format';
import { useNow } from '@/lib/hooks';
import { Button } from './Button';
import { Code } from './Content';
import { Diff } from './Diff';
import { WorkspaceName } from './WorkspaceName';

export interface OpenRequest {
  id: string;
  title: string;
  deadline: number | undefined;
  card: ReactNode;
}

/** Every open request with its deadline, and the card of the one that was chosen, or else of the oldest. */
export function RequestQueue({ requests }: { requests: OpenRequest[] }) {
  // A card that was opened stays mounted, so that what was typed into it is kept. The latest choice comes first.
  const [opened, setOpened] = useState<string[]>([]);
  const front = requests.find(({ id }) => id === opened[0]) ?? requests[0];
  if (!front) return null;
  return (
    <div className="stack tight requests">
      {requests.length > 1 && (
        <div className="row wrap" role="group" aria-label="Open requests">
          {requests.map(({ id, title, deadline }) => (
            <button
              key={id}
              type="button"
              className="chip"
              aria-pressed={id === front.id}
              onClick={() => setOpened([...new Set([id, front.id, ...opened])])}
            >
              <span className="clip">{title}</span>
              {deadline ? <Countdown deadline={deadline} /> : null}
            </button>
          ))}
        </div>
      )}
      {requests
        .filter(({ id }) => id === front.id || opened.includes(id))
        .map(({ id, card }) => (
          <div key={id} className="stack" hidden={id !== front.id}>
            {card}
          </div>
        ))}
    </div>
  );
}

function Countdown({ deadline }: { deadline: number }) {
  const now = useNow(true);
  return (
    <span
      className="muted small figure"
      role="timer"
      title={`Refused at ${formatClock(deadline)}, unless it is answered`}
    >
      {formatCountdown(deadline - now)} left
    </span>
  );
}

interface Props {
  kind: string;
  title: string;
  deadline?: number;
  note?: ReactNode;
  /** The rule that the lasting choices add. */
  rule?: string;
  actions: ReactNode;
  children?: ReactNode;
}

/** A request that waits for a person. It never takes the focus, so a key meant for something else cannot answer it. */
export function Ask({ kind, title, deadline, note, rule, actions, children }: Props) {
  return (
    <section className="ask card" aria-label={kind} data-tone="wait">
      <header className="row small">
        <Hand className="toned" />
        <b className="toned figure" role="status">
          {kind}
        </b>
        <WorkspaceName />
        <span className="grow" />
        {deadline ? <Countdown deadline={deadline} /> : null}
      </header>
      <div className="stack ask-body" tabIndex={0}>
        <h3 className="verbatim">{title}</h3>
        {children}
      </div>
      {note && <p className="muted small">{note}</p>}
      {rule && (
        <p className="muted small verbatim">
          Allowing it for longer adds the rule <code>{spellOutControls(rule)}</code>
        </p>
      )}
      {actions && <footer className="row wrap">{actions}</footer>}
    </section>
  );
}

export const NEEDS_ADMIN = 'This reaches beyond what a member may do, so only an admin can allow it.';

/** Whether an edit's opening sentence has the file's whole name, which then needs no line of its own. */
export const namesFile = (detail = '', file = ''): boolean => splitEdit(detail).sentence.includes(` ${file} `);

/** What is being approved. Characters that would hide or reorder text are spelt out. */
export function Evidence({ text, isEdit }: { text: string; isEdit?: boolean }) {
  const shown = spellOutControls(text);
  if (!isEdit) return <Code text={shown} tall />;
  const { sentence, patch } = splitEdit(shown);
  return (
    <>
      <p className="verbatim">{sentence}</p>
      <Diff patch={patch} />
    </>
  );
}

interface WordsProps {
  label: string;
  /** The text of the button that sends the words. */
  submit: string;
  /** A refusal needs no words, and is not the main choice. */
  refusal?: boolean;
  disabled: boolean;
  onSubmit: (text: string) => void;
}

/** An answer in words, or a refusal that may have some. */
export function Words({ label, submit, refusal, disabled, onSubmit }: WordsProps) {
  const [text, setText] = useState('');
  return (
    <form
      className="row words"
      onSubmit={(event) => {
        event.preventDefault();
        onSubmit(text);
      }}
    >
      <input
        className="input"
        aria-label={label}
        placeholder={label}
        value={text}
        onChange={(event) => setText(event.target.value)}
      />
      <Button type="submit" variant={refusal ? undefined : 'primary'} disabled={disabled || !(refusal || text.trim())}>
        {submit}
      </Button>
    </form>
  );
}
