/** The value of JSON text; undefined if it does not parse. */
export function parseJson(text: string | undefined): unknown {
  try {
    return JSON.parse(text ?? '');
  } catch {
    return undefined;
  }
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Longer text stays as it is: indenting it would stall the page, and can overflow the pattern's stack. */
const MAX_INDENTED = 2_000_000;
/** Deeper levels share a margin, so that the text cannot grow with the square of its depth. */
const MAX_DEPTH = 32;

/**
 * Indents JSON text. It works on the text, because a round trip through
 * JSON.parse would round long numbers and move keys that look like integers.
 */
export function indentJson(text: string): string {
  if (text.length > MAX_INDENTED || parseJson(text) === undefined) return text;
  let depth = 0;
  const newline = () => '\n' + '  '.repeat(Math.min(depth, MAX_DEPTH));
  return text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|\{\s*\}|\[\s*\]|[{}[\],:]|\s+/g, (token) => {
    switch (token) {
      case '{':
      case '[':
        depth++;
        return token + newline();
      case '}':
      case ']':
        depth--;
        return newline() + token;
      case ',':
        return token + newline();
      case ':':
        return ': ';
      default:
        return token.trim();
    }
  });
}
