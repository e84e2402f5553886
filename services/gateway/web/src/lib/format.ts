/** A count of tokens or the like. Protobuf's JSON sends 64-bit integers as strings, and leaves out zeros. */
export type Count = number | string | undefined;

const compact = new Intl.NumberFormat('en', { notation: 'compact', maximumFractionDigits: 1 });

export function formatCount(count: Count): string {
  return compact.format(Number(count ?? 0)).replace('K', 'k');
}

export function plural(count: number, noun: string): string {
  return `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;
}

export function formatDuration(ms: number): string {
  if (ms < 1000) return `${Math.max(0, Math.floor(ms))} ms`;
  if (ms < 10_000) return `${(Math.floor(ms / 100) / 10).toFixed(1)} s`;
  const seconds = Math.floor(ms / 1000);
  if (seconds < 60) return `${seconds} s`;
  const minutes = Math.floor(seconds / 60);
  if (minutes < 60) return `${minutes} min ${seconds % 60} s`;
  return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** The time that is left, as minutes and seconds. */
export function formatCountdown(ms: number): string {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  return seconds < 3600 ? `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, '0')}` : formatDuration(ms);
}

/** Prices are bare numbers in the settings, so a cost has no currency sign. */
export function formatCost(cost: number): string {
  if (cost > 0 && cost < 0.0001) return '<0.0001';
  return cost.toFixed(cost > 0 && cost < 1 ? 4 : 2);
}

export function formatBytes(bytes: number): string {
  if (bytes < 1024) return `${bytes} B`;
  return bytes < 1024 ** 2 ? `${(bytes / 1024).toFixed(1)} KiB` : `${(bytes / 1024 ** 2).toFixed(1)} MiB`;
}

/** Epoch milliseconds of an RFC 3339 time or of epoch milliseconds; undefined for none. */
export function toMillis(time: string | number | undefined): number | undefined {
  if (!time) return undefined;
  return Number(time) || Date.parse(String(time));
}

const clockTime = new Intl.DateTimeFormat(undefined, { timeStyle: 'medium', hourCycle: 'h23' });
const dayAndTime = new Intl.DateTimeFormat(undefined, {
  month: 'short',
  day: 'numeric',
  hour: '2-digit',
  minute: '2-digit',
});

export function formatClock(time: string | number | undefined): string {
  return time ? clockTime.format(toMillis(time)) : '';
}

export function formatMoment(time: string | number | undefined): string {
  return time ? dayAndTime.format(toMillis(time)) : '';
}

/** A moment of today as its time, and an earlier one as its day. */
export function formatRecent(time: string | undefined): string {
  if (!time) return '';
  const [date, today] = [new Date(time), new Date()];
  if (date.toDateString() === today.toDateString()) return date.toLocaleTimeString(undefined, { timeStyle: 'short' });
  const year = date.getFullYear() === today.getFullYear() ? undefined : 'numeric';
  return date.toLocaleDateString(undefined, { year, month: 'short', day: 'numeric' });
}

export function baseName(path: string): string {
  return path.split('/').findLast(Boolean) ?? path;
}

/** Joins the parts that are present with a middle dot. */
export function dotted(...parts: (string | false | 0 | undefined)[]): string {
  return parts.filter(Boolean).join(' · ');
}

export function spellOutControls(text: string): string {
  return text.replace(
    /(?![\t\n]|\r\n)[\p{Cc}\p{Bidi_Control}]/gu,
    (control) => `\\u${control.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}
