export interface DiffLine {
  kind: 'hunk' | 'context' | 'added' | 'removed' | 'note';
  /** Without its sign. */
  text: string;
  oldNumber?: number;
  newNumber?: number;
  /** The part of `text` that differs from the line that it replaces, or that replaces it. */
  changed?: [start: number, end: number];
}

const HUNK = /^@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@/;

/** Reads a unified diff, and leaves out file headers. Text with no `@@` line is read as one hunk without numbers. */
export function parsePatch(patch: string): DiffLine[] {
  const texts = patch.replace(/\n$/, '').split('\n');
  const lines: DiffLine[] = [];
  let inHeader = texts.some((text) => HUNK.test(text));
  let at: { old: number; new: number } | undefined;
  for (const text of patch ? texts : []) {
    const hunk = HUNK.exec(text);
    if (hunk) {
      [inHeader, at] = [false, { old: Number(hunk[1]), new: Number(hunk[2]) }];
      lines.push({ kind: 'hunk', text });
    } else if (inHeader || text.startsWith('diff --git ')) {
      inHeader = true;
    } else if (text.startsWith('+')) {
      lines.push({ kind: 'added', text: text.slice(1), newNumber: at && at.new++ });
    } else if (text.startsWith('-')) {
      lines.push({ kind: 'removed', text: text.slice(1), oldNumber: at && at.old++ });
    } else if (text.startsWith(' ') || text === '') {
      lines.push({ kind: 'context', text: text.slice(1), oldNumber: at && at.old++, newNumber: at && at.new++ });
    } else {
      lines.push({ kind: 'note', text });
    }
  }
  markReplacements(lines);
  return lines;
}

/** Pairs a run of removed lines with the run of added lines after it, if they are equally long. */
function markReplacements(lines: DiffLine[]) {
  const endOfRun = (start: number, kind: DiffLine['kind']) => {
    let end = start;
    while (lines[end]?.kind === kind) end++;
    return end;
  };
  for (let start = 0; start < lines.length;) {
    const middle = endOfRun(start, 'removed');
    const end = endOfRun(middle, 'added');
    if (end - middle === middle - start) {
      lines.slice(start, middle).forEach((removed, index) => markDifference(removed, lines[middle + index]));
    }
    start = Math.max(end, start + 1);
  }
}

const WORD = /[\p{L}\p{N}_]+|[^]/gu;

function markDifference(removed: DiffLine, added: DiffLine | undefined) {
  if (!added) return;
  const [before, after] = [removed.text.match(WORD) ?? [], added.text.match(WORD) ?? []];
  const shorter = Math.min(before.length, after.length);
  let [head, tail] = [0, 0];
  while (head < shorter && before[head] === after[head]) head++;
  while (head + tail < shorter && before.at(-1 - tail) === after.at(-1 - tail)) tail++;
  const [start, end] = [before.slice(0, head).join(''), before.slice(before.length - tail).join('')];
  if ((start + end).trim() === '') return; // the whole line differs
  for (const line of [removed, added]) line.changed = [start.length, line.text.length - end.length];
}

/** Parts an edit's description into its opening sentence and its hunks, of which there may be none. */
export function splitEdit(detail: string): { sentence: string; patch: string } {
  const at = detail.search(new RegExp(HUNK, 'm'));
  return at < 0
    ? { sentence: detail, patch: '' }
    : { sentence: detail.slice(0, at).trimEnd(), patch: detail.slice(at) };
}
