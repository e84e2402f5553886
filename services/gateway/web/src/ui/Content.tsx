import {
  Check,
  ChevronRight,
  CircleAlert,
  Copy,
  Info,
  LoaderCircle,
  TriangleAlert,
  type LucideIcon,
} from 'lucide-react';
import { useId, useState, type ReactNode } from 'react';
import { formatDuration, plural } from '@/lib/format';
import { useNow } from '@/lib/hooks';
import { Button, IconButton } from './Button';
import type { Tone } from './Status';

const noticeIcons: Partial<Record<Tone, LucideIcon>> = { bad: CircleAlert, wait: TriangleAlert };

export function Notice({
  tone,
  icon,
  title,
  children,
}: {
  tone: Tone;
  icon?: LucideIcon;
  title?: string;
  children?: ReactNode;
}) {
  const Icon = icon ?? noticeIcons[tone] ?? Info;
  return (
    <div className="notice" data-tone={tone} role={tone === 'bad' ? 'alert' : undefined}>
      <Icon />
      <div className="stack grow verbatim">
        {title && <h3>{title}</h3>}
        {children}
      </div>
    </div>
  );
}

export function Empty({
  icon: Icon,
  title,
  children,
  action,
}: {
  icon: LucideIcon;
  title: string;
  children?: ReactNode;
  action?: ReactNode;
}) {
  return (
    <div className="empty">
      <Icon />
      <h2>{title}</h2>
      {children && <p>{children}</p>}
      {action}
    </div>
  );
}

/** Stands in for data that has not come: a spinner, or why it will not. */
export function Pending({ error }: { error?: Error | null }) {
  if (error) {
    return (
      <Empty
        icon={CircleAlert}
        title="This could not be loaded"
        action={<Button onClick={() => location.reload()}>Reload</Button>}
      >
        {error.message}
      </Empty>
    );
  }
  return (
    <div className="empty loading" role="status" aria-label="Loading">
      <LoaderCircle className="spin" />
    </div>
  );
}

export function Section({ title, aside, children }: { title: string; aside?: ReactNode; children: ReactNode }) {
  const id = useId();
  return (
    <section className="stack" aria-labelledby={id}>
      <div className="row">
        <h3 id={id} className="eyebrow grow">
          {title}
        </h3>
        {aside}
      </div>
      {children}
    </section>
  );
}

/** One line of text. If it ends in a path and is too long, its start is cut, since paths differ at their end. */
export function Clip({ text, className = '' }: { text: string; className?: string }) {
  const endsInPath = text.slice(text.lastIndexOf(' ') + 1).includes('/');
  return (
    <span className={`clip ${endsInPath ? 'keep-end' : ''} ${className}`} title={text}>
      <bdi>{text}</bdi>
    </span>
  );
}

/** Labelled values. Those that are absent are left out. */
export function Facts({ facts }: { facts: Record<string, ReactNode> }) {
  return (
    <dl className="facts">
      {Object.entries(facts)
        .filter(([, value]) => value !== undefined && value !== '' && value !== false)
        .map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}

export interface FoldProps {
  /** Of the folds in a group, one at most is open. */
  group?: string;
  /** Opens it on becoming true. The reader can still close it. */
  unfolded?: boolean;
}

/** A disclosure whose content is rendered only while it is open. */
export function Fold({ summary, group, unfolded, children }: FoldProps & { summary: ReactNode; children: ReactNode }) {
  const [open, setOpen] = useState(false);
  return (
    <details className="fold" name={group} open={unfolded} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        {summary}
        <ChevronRight className="chevron" />
      </summary>
      {open && <div className="stack">{children}</div>}
    </details>
  );
}

/** Laying out more text than this at once stalls the page. */
export const TEXT_PAGE = 100_000;

export function Code({ text, tall }: { text: string; tall?: boolean }) {
  const [shown, setShown] = useState(TEXT_PAGE);
  const [copied, setCopied] = useState(false);
  return (
    <div className={tall ? 'code tall' : 'code'}>
      <pre>{text.slice(0, shown)}</pre>
      {text.length > shown && (
        <button type="button" className="link small" onClick={() => setShown(shown * 4)}>
          Show more ({plural(text.length - shown, 'character')} left)
        </button>
      )}
      {isSecureContext && (
        <IconButton
          icon={copied ? Check : Copy}
          label={copied ? 'Copied' : 'Copy'}
          onClick={() => void navigator.clipboard.writeText(text).then(() => setCopied(true))}
          onBlur={() => setCopied(false)}
        />
      )}
    </div>
  );
}

/** The time from `start` to `end`, counting up while there is no end. */
export function Elapsed({ start, end }: { start: number | undefined; end: number | undefined }) {
  const now = useNow(start !== undefined && end === undefined);
  if (start === undefined) return null;
  if (end !== undefined) return formatDuration(end - start);
  const seconds = Math.max(0, Math.floor((now - start) / 1000));
  return seconds < 10 ? `${seconds} s` : formatDuration(seconds * 1000);
}
