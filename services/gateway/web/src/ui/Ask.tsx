import { Hand } from 'lucide-react';
import { useState, type ReactNode } from 'react';
import { dotted, formatClock } from '@/lib/format';
import { Button } from './Button';

interface Props {
  kind: string;
  title: string;
  /** How many more requests wait. */
  behind: number;
  deadline?: number;
  note?: ReactNode;
  actions: ReactNode;
  children?: ReactNode;
}

/** A request that waits for a person. It never takes the focus, so a key meant for something else cannot answer it. */
export function Ask({ kind, title, behind, deadline, note, actions, children }: Props) {
  return (
    <section className="ask card" aria-label={kind} data-tone="wait">
      <header className="row small" role="status">
        <Hand className="toned" />
        <b className="toned grow">{kind}</b>
        <span className="muted">
          {dotted(deadline && `Refused at ${formatClock(deadline)}`, behind && `${behind} more waiting`)}
        </span>
      </header>
      <div className="stack ask-body">
        <h3 className="verbatim">{title}</h3>
        {children}
        {note && <p className="muted small verbatim">{note}</p>}
      </div>
      <footer className="row wrap">{actions}</footer>
    </section>
  );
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
