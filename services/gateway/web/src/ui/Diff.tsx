import { useMemo, useState } from 'react';
import { parsePatch, type DiffLine } from '@/lib/diff';
import { plural, spellOutControls } from '@/lib/format';

/** Laying out more lines than this at once stalls the page. */
const LINE_PAGE = 500;

const signs: Partial<Record<DiffLine['kind'], string>> = { added: '+', removed: '-' };

/** One file's unified diff, or just lines that start with +, - or a space. */
export function Diff({ patch, label = 'Diff' }: { patch: string; label?: string }) {
  const lines = useMemo(() => parsePatch(spellOutControls(patch)), [patch]);
  const [shown, setShown] = useState(LINE_PAGE);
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
                <LineText line={line} />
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

function LineText({ line: { kind, text, changed } }: { line: DiffLine }) {
  const content = changed ? (
    <>
      {text.slice(0, changed[0])}
      <mark>{text.slice(...changed)}</mark>
      {text.slice(changed[1])}
    </>
  ) : (
    text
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
