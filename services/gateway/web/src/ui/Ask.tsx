import { Hand } from 'lucide-react';
import { useState, type ReactNode } from 'react';
import { dotted, formatClock, spellOutControls } from '@/lib/format';
import { Button } from './Button';
import { Code } from './Content';

interface Props {
  kind: string;
  title: string;
  /** How many more requests wait. */
  behind: number;
  deadline?: number;
  note?: ReactNode;
  /** The rule that the lasting choices add. */
  rule?: string;
  actions: ReactNode;
  children?: ReactNode;
}

/** A request that waits for a person. It never takes the focus, so a key meant for something else cannot answer it. */
export function Ask({ kind, title, behind, deadline, note, rule, actions, children }: Props) {
  return (
    <section className="ask card" aria-label={kind} data-tone="wait">
      <header className="row small" role="status">
        <Hand className="toned" />
        <b className="toned grow">{kind}</b>
        <span className="muted">
          {dotted(deadline && `Expires at ${formatClock(deadline)}`, behind && `${behind} more waiting`)}
        </span>
      </header>
      <div className="stack ask-body">
        <h3 className="verbatim">{title}</h3>
        {children}
      </div>
      {note && <p className="muted small">{note}</p>}
      {rule && (
        <p className="muted small verbatim">
          Allowing it for longer adds the rule <code>{spellOutControls(rule)}</code>
        </p>
      )}
      <footer className="row wrap">{actions}</footer>
    </section>
  );
}

/** What is being approved. Characters that would hide or reorder text are spelt out. */
export function Evidence({ text }: { text: string }) {
  return <Code text={spellOutControls(text)} />;
}

export function TextAnswer({ disabled, onAnswer }: { disabled: boolean; onAnswer: (text: string) => void }) {
  const [text, setText] = useState('');
  return (
    <form
      className="row grow"
      onSubmit={(event) => {
        event.preventDefault();
        onAnswer(text);
      }}
    >
      <input
        className="input"
        aria-label="Your answer"
        placeholder="Your answer"
        value={text}
        onChange={(event) => setText(event.target.value)}
      />
      <Button type="submit" variant="primary" disabled={disabled || !text.trim()}>
        Answer
      </Button>
    </form>
  );
}
