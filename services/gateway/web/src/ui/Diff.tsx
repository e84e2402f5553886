import { useEffect, useMemo, useState } from 'react';
import { parsePatch, type DiffLine } from '@/lib/diff';
import { plural, spellOutControls } from '@/lib/format';
import type { Token } from '@/lib/syntax';

/** Laying out more lines than this at once stalls the page. */
const LINE_PAGE = 500;

const signs: Partial<Record<DiffLine['kind'], string>> = { added: '+', removed: '-' };

/** One file's unified diff, or just lines that start with +, - or a space. */
export function Diff({ patch, label = 'Diff' }: { patch: string; label?: string }) {
  const lines = useMemo(() => parsePatch(spellOutControls(patch)), [patch]);
  const [shown, setShown] = useState(LINE_PAGE);
  const tokenize = useTokenizer(patch);
  if (lines.length === 0) return null;
  const numbered = lines[0]?.kind === 'hunk';
  return (
    <div className="diff" role="group" aria-label={label}>
      <table className="mono">
        <tbody>
          {lines.slice(0, shown).map((line, index) => (
            <tr key={index} data-kind={line.kind}>
              {numbered && <td className="number" data-text={line.oldNumber} />}
              {numbered && <td className="number" data-text={line.newNumber} />}
              <td className="sign" data-text={signs[line.kind]} />
              <td className="verbatim">
                <LineText line={line} tokenize={tokenize} />
              </td>
            </tr>
          ))}
        </tbody>
      </table>
      {lines.length > shown && (
        <button type="button" className="link small" onClick={() => setShown(shown * 4)}>
          Show more ({plural(lines.length - shown, 'line')} left)
        </button>
      )}
    </div>
  );
}

type Tokenizer = (line: string) => Token[];

/** Gives plain text until the highlighter has loaded, and for a patch that names no file. */
function useTokenizer(patch: string): Tokenizer {
  const path = /^diff --git .* "?b\/(.*?)"?$/m.exec(patch)?.[1];
  const [syntax, setSyntax] = useState<typeof import('@/lib/syntax')>();
  useEffect(() => {
    // A diff reads well enough without colours, so a failure to load them is not shown.
    if (path) import('@/lib/syntax').then(setSyntax, () => undefined);
  }, [path]);
  return (text) => (syntax && path ? syntax.tokenizeLine(text, path) : [{ text }]);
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
  if (kind === 'hunk' || kind === 'note') return text;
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
  if (kind === 'added') return <ins>{content}</ins>;
  return kind === 'removed' ? <del>{content}</del> : content;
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
