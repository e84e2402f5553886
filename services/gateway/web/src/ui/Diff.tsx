import { memo, useEffect, useMemo, useRef, useState } from 'react';
import { parsePatch, type DiffLine } from '@/lib/diff';
import { plural, spellOutControls } from '@/lib/format';
import type { Token } from '@/lib/syntax';

/** Lines are drawn in blocks of this many, and the browser lays out only the blocks that are near the screen. */
const BLOCK_LINES = 100;
const FIRST_BLOCKS = 5;

const signs: Partial<Record<DiffLine['kind'], string>> = { added: '+', removed: '-' };
const tags = { added: 'ins', removed: 'del', context: 'span' } as const;

/** One file's unified diff, or just lines that start with +, - or a space. */
export function Diff({ patch, label = 'Diff' }: { patch: string; label?: string }) {
  const lines = useMemo(() => parsePatch(spellOutControls(patch)), [patch]);
  const digits = useMemo(() => numberWidth(lines), [lines]);
  const [blocks, setBlocks] = useState(FIRST_BLOCKS);
  const tokenize = useTokenizer(patch);
  if (lines.length === 0) return null;
  const shown = Math.min(lines.length, blocks * BLOCK_LINES);
  const starts = Array.from({ length: Math.ceil(shown / BLOCK_LINES) }, (_, block) => block * BLOCK_LINES);
  return (
    <div className="diff" role="group" aria-label={label}>
      {starts.map((start) => (
        <Block key={start} lines={lines} start={start} digits={digits} tokenize={tokenize} />
      ))}
      {lines.length > shown && (
        <button type="button" className="link small" onClick={() => setBlocks(blocks * 4)}>
          Show more ({plural(lines.length - shown, 'line')} left)
        </button>
      )}
    </div>
  );
}

/** How many digits the highest line number has; 0 if the lines have no numbers. */
function numberWidth(lines: DiffLine[]): number {
  const highest = lines.reduce((most, { oldNumber = 0, newNumber = 0 }) => Math.max(most, oldNumber, newNumber), 0);
  return highest && String(highest).length;
}

interface BlockProps {
  lines: DiffLine[];
  start: number;
  digits: number;
  tokenize: Tokenizer;
}

const Block = memo(function Block({ lines, start, digits, tokenize }: BlockProps) {
  // Colours make several elements of each line, so a later block gets them when it comes into view.
  const [coloured, setColoured] = useState(start === 0);
  const block = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const observer = new IntersectionObserver((entries) => {
      if (entries.some((entry) => entry.isIntersecting)) setColoured(true);
    });
    if (block.current) observer.observe(block.current);
    return () => observer.disconnect();
  }, []);
  return (
    <div ref={block} className="diff-block mono" data-later={start > 0}>
      {lines.slice(start, start + BLOCK_LINES).map((line, index) => (
        <div key={index} data-kind={line.kind} data-gutter={gutterOf(line, digits)}>
          <LineText line={line} tokenize={coloured ? tokenize : plainText} />
        </div>
      ))}
    </div>
  );
});

/** The line's old number, its new number and its sign, in columns. */
function gutterOf({ oldNumber, newNumber, kind }: DiffLine, digits: number): string {
  const numbers = digits ? [oldNumber, newNumber].map((number) => String(number ?? '').padStart(digits)) : [];
  return [...numbers, signs[kind] ?? ' '].join(' ');
}

type Tokenizer = (line: string) => Token[];

const plainText: Tokenizer = (text) => [{ text }];

/** Gives plain text until the highlighter has loaded, and for a patch that names no file. */
function useTokenizer(patch: string): Tokenizer {
  const path = useMemo(() => /^diff --git .* "?b\/(.*?)"?$/m.exec(patch)?.[1], [patch]);
  const [syntax, setSyntax] = useState<typeof import('@/lib/syntax')>();
  useEffect(() => {
    // A diff reads well enough without colours, so a failure to load them is not shown.
    if (path) import('@/lib/syntax').then(setSyntax, () => undefined);
  }, [path]);
  return useMemo(() => (syntax && path ? (text) => syntax.tokenizeLine(text, path) : plainText), [syntax, path]);
}

/** Draws the part of a line between two offsets. */
function paint(tokens: Token[], from: number, to = Infinity) {
  let end = 0;
  return tokens.map(({ text, kind }, index) => {
    const start = end;
    end += text.length;
    const part = text.slice(Math.max(from - start, 0), Math.max(to - start, 0));
    return part && kind ? (
      <span key={index} data-token={kind}>
        {part}
      </span>
    ) : (
      part
    );
  });
}

function LineText({ line: { kind, text, changed }, tokenize }: { line: DiffLine; tokenize: Tokenizer }) {
  if (kind === 'hunk' || kind === 'note') return <span className="verbatim">{text}</span>;
  const tokens = tokenize(text);
  const content = changed ? (
    <>
      {paint(tokens, 0, changed[0])}
      <mark>{paint(tokens, ...changed)}</mark>
      {paint(tokens, changed[1])}
    </>
  ) : (
    paint(tokens, 0)
  );
  const Tag = tags[kind];
  return <Tag className="verbatim">{content}</Tag>;
}

/** Counts of added and removed lines, such as "+12 −3". */
export function DiffStat({ additions = 0, deletions = 0 }: { additions?: number; deletions?: number }) {
  return (
    <span className="figure small">
      {additions > 0 && (
        <span className="toned" data-tone="good">
          +{additions}
        </span>
      )}{' '}
      {deletions > 0 && (
        <span className="toned" data-tone="bad">
          −{deletions}
        </span>
      )}
    </span>
  );
}
