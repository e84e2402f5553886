import { getDefaults, Lexer, Tokenizer, type MarkedToken, type Token, type Tokens } from 'marked';
import { Fragment, memo, useMemo, type ReactNode } from 'react';
import { Code, TEXT_PAGE } from './Content';

/**
 * Markdown as React elements. No markup is ever parsed, so that in the source
 * shows as text; and an image is only a link, so a model cannot make the page fetch anything.
 */
export const Markdown = memo(function Markdown({ text }: { text: string }) {
  const blocks = useMemo(() => lex(text), [text]);
  if (!blocks) return <Code text={text} tall />;
  return (
    <div className="markdown">
      {blocks.map((token, index) => (
        <Block key={index} token={token} />
      ))}
    </div>
  );
});

const LINKABLE = /^(https?:\/\/|mailto:)/i;

/** A link's definition is not shown. A line such as `[ERROR]: timeout` has that form too, and must not vanish. */
class KeepsLookalikes extends Tokenizer {
  override def(source: string) {
    const definition = super.def(source);
    return definition && LINKABLE.test(definition.href) && !definition.title ? definition : undefined;
  }
}

/** Undefined for text too long or too deeply nested to format. */
function lex(text: string): Token[] | undefined {
  if (text.length > TEXT_PAGE) return undefined;
  try {
    return Lexer.lex(text, { ...getDefaults(), tokenizer: new KeepsLookalikes() });
  } catch {
    return undefined;
  }
}

// While an answer streams in, only its last block renders again.
const Block = memo(
  function Block({ token }: { token: Token }) {
    return render(token as MarkedToken);
  },
  (before, after) => before.token.raw === after.token.raw,
);

function renderAll(tokens: Token[]): ReactNode {
  return tokens.map((token, index) => <Fragment key={index}>{render(token as MarkedToken)}</Fragment>);
}

function render(token: MarkedToken): ReactNode {
  switch (token.type) {
    case 'space':
    case 'def':
      return null;
    case 'paragraph':
      return <p className="verbatim">{renderAll(token.tokens)}</p>;
    case 'heading':
      return token.depth <= 2 ? <h3>{renderAll(token.tokens)}</h3> : <h4>{renderAll(token.tokens)}</h4>;
    case 'code':
      return <Code text={token.text} />;
    case 'blockquote':
      return <blockquote>{renderAll(token.tokens)}</blockquote>;
    case 'list':
      return token.ordered ? (
        <ol start={Number(token.start)}>{renderAll(token.items)}</ol>
      ) : (
        <ul>{renderAll(token.items)}</ul>
      );
    case 'list_item':
      return <li>{renderAll(token.tokens)}</li>;
    case 'checkbox':
      return token.checked ? '☑ ' : '☐ ';
    case 'table':
      return renderTable(token);
    case 'hr':
      return <hr />;
    case 'br':
      return <br />;
    case 'strong':
      // Models write bold with stars, and mean a name by __init__.
      return /^__\w+__$/.test(token.raw) ? token.raw : <strong>{renderAll(token.tokens)}</strong>;
    case 'em':
    case 'del':
      return <token.type>{renderAll(token.tokens)}</token.type>;
    case 'codespan':
      return <code>{token.text}</code>;
    case 'link':
      return renderLink(token, renderAll(token.tokens));
    case 'image':
      return renderLink(token, token.text || token.href);
    case 'text':
      return token.tokens ? renderAll(token.tokens) : decodeEntities(token.text);
    case 'escape':
      return token.text;
    case 'html':
      return token.block ? <p className="verbatim">{token.raw.trimEnd()}</p> : token.raw;
  }
}

/** Only a lone entity such as `&amp;` is given to the browser's parser, never the text around it. */
function decodeEntities(text: string): string {
  return text.replace(/&#?\w{1,32};/g, (entity) => {
    const decoded = new DOMParser().parseFromString(`<pre> ${entity}`, 'text/html').body.textContent.slice(1);
    // HTML would read `&notable;` as `&not` and the rest.
    return decoded.length <= 2 ? decoded : entity;
  });
}

function renderLink({ href, raw }: Tokens.Link | Tokens.Image, label: ReactNode): ReactNode {
  if (!LINKABLE.test(href)) return raw;
  const address = decodeEntities(href);
  return (
    <a href={address} title={address} target="_blank" rel="noreferrer">
      {label}
    </a>
  );
}

function renderTable({ header, rows }: Tokens.Table): ReactNode {
  const renderRow = (cells: Tokens.TableCell[], Cell: 'th' | 'td') =>
    cells.map((cell, index) => (
      <Cell key={index} style={{ textAlign: cell.align ?? undefined }}>
        {renderAll(cell.tokens)}
      </Cell>
    ));
  return (
    <div className="table card">
      <table>
        <thead>
          <tr>{renderRow(header, 'th')}</tr>
        </thead>
        <tbody>
          {rows.map((cells, index) => (
            <tr key={index}>{renderRow(cells, 'td')}</tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
