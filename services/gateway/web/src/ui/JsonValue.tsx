import { useMemo } from 'react';
import { indentJson, parseJson } from '@/lib/json';
import { Code } from './Content';
import { FormatToggle, PlainOrMarkdown } from './PlainOrMarkdown';

/** A JSON value, indented. A string shows as it was written, since it may be no Markdown, or else formatted. */
export function JsonValue({ json }: { json: string }) {
  const shown = useMemo(() => {
    const value = parseJson(json);
    return typeof value === 'string' && value ? { text: value } : { code: indentJson(json) };
  }, [json]);
  if (shown.text === undefined) return <Code text={shown.code} tall />;
  return (
    <>
      <PlainOrMarkdown text={shown.text} plain={<Code text={shown.text} tall />} />
      <FormatToggle />
    </>
  );
}
