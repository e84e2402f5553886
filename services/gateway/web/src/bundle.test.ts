import { gzipSync } from 'node:zlib';
import { build, type Rolldown } from 'vite';
import { expect, test, vi } from 'vitest';

const LIMIT = 250_000;

test('no page can load more than 250 KB of gzipped JavaScript, whichever tabs and panels it restores', async () => {
  vi.stubEnv('NODE_ENV', 'production');
  const { output } = (await build({ logLevel: 'error', build: { write: false } })) as Rolldown.RolldownOutput;
  const chunks = new Map(output.flatMap((file) => (file.type === 'chunk' ? [[file.fileName, file] as const] : [])));
  const entry = [...chunks.values()].find((chunk) => chunk.isEntry);

  /** The entry, a page, and all that the page may load later. The entry's other pages do not count. */
  function weigh(page: string): number {
    const files = new Set([entry?.fileName ?? '', page]);
    for (const file of files) {
      const { imports = [], dynamicImports = [], isEntry } = chunks.get(file) ?? {};
      for (const next of isEntry ? imports : [...imports, ...dynamicImports]) files.add(next);
    }
    return [...files].reduce((sum, file) => sum + gzipSync(chunks.get(file)?.code ?? '').length, 0);
  }

  const pages = Object.fromEntries(
    entry?.dynamicImports.map((file) => [chunks.get(file)?.name ?? '', weigh(file)]) ?? [],
  );
  console.info(pages);
  expect(Object.keys(pages)).toEqual(expect.arrayContaining(['RunPage', 'SessionPage']));
  for (const [page, bytes] of Object.entries(pages)) expect(bytes, page).toBeLessThanOrEqual(LIMIT);
});
