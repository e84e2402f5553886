import { useMemo } from 'react';
import { usePreferences } from '@/api/server';
import { indentJson, parseJson } from '@/lib/json';
import { Code } from './Content';
import { LazyMarkdown } from './LazyMarkdown';

/** A JSON value, indented. A string shows as it was written, since it may be no Markdown, or else formatted. */
export function JsonValue({ json }: { json: string }) {
  const formatted = usePreferences(({ formatResults = false }) => formatResults);
  const shown = useMemo(() => {
    const value = parseJson(json);
    return typeof value === 'string' && value ? { text: value } : { code: indentJson(json) };
  }, [json]);
  if (shown.text === undefined) return <Code text={shown.code} tall />;
  return (
    <>
      {formatted ? <LazyMarkdown text={shown.text} /> : <Code text={shown.text} tall />}
      <label className="row small muted">
        <input
          type="checkbox"
          checked={formatted}
          onChange={(event) => usePreferences.setState({ formatResults: event.target.checked })}
        />
        Format as Markdown
      </label>
    </>
  );
}
