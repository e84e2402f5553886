import type { FindingJson, SeverityJson } from '@/gen/skein/runner/v1/report_pb';
import type { Tone } from '@/ui/Status';

export type Finding = FindingJson;
export type Column = 'severity' | 'where' | 'finding';

/** In the order of the table. An unknown severity is first, since it could be any. */
export const severities: Record<SeverityJson, { label: string; tone: Tone }> = {
  SEVERITY_UNSPECIFIED: { label: 'Unknown', tone: 'bad' },
  SEVERITY_CRITICAL: { label: 'Critical', tone: 'bad' },
  SEVERITY_HIGH: { label: 'High', tone: 'bad' },
  SEVERITY_MEDIUM: { label: 'Medium', tone: 'wait' },
  SEVERITY_LOW: { label: 'Low', tone: 'idle' },
  SEVERITY_INFO: { label: 'Info', tone: 'idle' },
};

export const severityOf = (finding: Finding): SeverityJson => finding.severity ?? 'SEVERITY_UNSPECIFIED';

export function placeOf({ file = '', line, endLine }: Finding): string {
  if (!line) return file;
  const lines = endLine ? `${line}-${endLine}` : String(line);
  return file ? `${file}:${lines}` : `line ${lines}`;
}

const collator = new Intl.Collator('en', { numeric: true });
const ranks = Object.keys(severities);
const comparisons: Record<Column, (a: Finding, b: Finding) => number> = {
  severity: (a, b) => ranks.indexOf(severityOf(a)) - ranks.indexOf(severityOf(b)),
  where: (a, b) => collator.compare(a.file ?? '', b.file ?? '') || (a.line ?? 0) - (b.line ?? 0),
  finding: (a, b) => collator.compare(a.title ?? '', b.title ?? ''),
};

export interface Arrangement {
  /** Words that a finding must all have. */
  search: string;
  /** Empty for any. */
  severity: string;
  column: Column;
  reversed: boolean;
}

export function arrange(all: Finding[], { search, severity, column, reversed }: Arrangement): Finding[] {
  const words = search.toLowerCase().split(/\s+/).filter(Boolean);
  const hasWords = (finding: Finding) => {
    const { title, detail, fix, category, status } = finding;
    const text = [placeOf(finding), title, detail, fix, category, status].join('\n').toLowerCase();
    return words.every((word) => text.includes(word));
  };
  return all
    .filter((finding) => (!severity || severityOf(finding) === severity) && (words.length === 0 || hasWords(finding)))
    .sort((a, b) => (reversed ? -1 : 1) * comparisons[column](a, b));
}
