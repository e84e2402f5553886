import { lazy, Suspense } from 'react';

const Markdown = lazy(async () => ({ default: (await import('./Markdown')).Markdown }));

/** Markdown for a page that often shows none, and so does not load the parser at first. */
export function LazyMarkdown({ text }: { text: string }) {
  return (
    <Suspense fallback={<p className="verbatim">{text}</p>}>
      <Markdown text={text} />
    </Suspense>
  );
}
