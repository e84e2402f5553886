import { gzipSync } from 'node:zlib';
import { build, type Rolldown } from 'vite';
import { expect, test, vi } from 'vitest';

const LIMIT = 250_000;

test('no page loads more than 250 KB of gzipped JavaScript at first', async () => {
  vi.stubEnv('NODE_ENV', 'production');
  const { output } = (await build({ logLevel: 'error', build: { write: false } })) as Rolldown.RolldownOutput;
  const chunks = new Map(output.flatMap((file) => (file.type === 'chunk' ? [[file.fileName, file] as const] : [])));

  function weigh(...names: string[]): number {
    const loaded = new Set(names.map((name) => [...chunks.values()].find((chunk) => chunk.name === name)));
    for (const chunk of loaded) for (const file of chunk?.imports ?? []) loaded.add(chunks.get(file));
    expect(loaded).not.toContain(undefined);
    return [...loaded].reduce((sum, chunk) => sum + gzipSync(chunk?.code ?? '').length, 0);
  }

  const pages = {
    newTask: weigh('index'),
    chat: weigh('index', 'SessionPage'),
    workflows: weigh('index', 'WorkflowsPage'),
    canvas: weigh('index', 'SessionPage', 'Canvas'),
    run: weigh('index', 'RunPage', 'Canvas', 'CallPanel'),
    runWithDiff: weigh('index', 'RunPage', 'Canvas', 'CallPanel', 'syntax'),
    formattedResult: weigh('index', 'RunPage', 'CallPanel', 'Markdown'),
  };
  console.info(pages);
  for (const [page, bytes] of Object.entries(pages)) expect(bytes, page).toBeLessThanOrEqual(LIMIT);
});
