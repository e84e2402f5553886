import { lazy, Suspense, type ReactNode } from 'react';
import { usePreferences } from '@/api/server';

const Markdown = lazy(async () => ({ default: (await import('./Markdown')).Markdown }));

const useFormatted = () => usePreferences(({ formatResults = false }) => formatResults);

/** A run's text may be no Markdown, so it shows as `plain` until the reader asks. Only then does the parser load. */
export function PlainOrMarkdown({ text, plain }: { text: string; plain: ReactNode }) {
  if (!useFormatted()) return plain;
  return (
    <Suspense fallback={plain}>
      <Markdown text={text} />
    </Suspense>
  );
}

export function FormatToggle() {
  return (
    <label className="row small muted">
      <input
        type="checkbox"
        checked={useFormatted()}
        onChange={(event) => usePreferences.setState({ formatResults: event.target.checked })}
      />
      Format as Markdown
    </label>
  );
}
