// Times the pages at a usual size and at ten times it. Nothing is asserted, since times depend on the machine.
// Elements are found by CSS here: a search by role takes longer on a large page than drawing it does.
import type { Page } from 'playwright-core';
import { expect, test } from 'vitest';
import type { GetRunResponse, StartRunResponse } from '@/api/types';
import { openSite } from '../site';
import { stopwatch } from './stopwatch';

type Site = Awaited<ReturnType<typeof openSite>>;

const range = (count: number) => Array.from({ length: count }, (_, index) => index);
const code = (lines: number, word: string) =>
  range(lines)
    .map((line) => `const ${word}${line} = read('a', ${line}); // ok\n`)
    .join('');

const see = (page: Page, selector: string) => page.locator(selector).first().waitFor();

async function completedRun({ api }: Site, source: string): Promise<string> {
  const id = (await api<StartRunResponse>('/v1/runs', { script: { source } })).run?.id ?? '';
  const status = async () => (await api<GetRunResponse>(`/v1/runs/${id}`)).run?.status;
  await expect.poll(status, { timeout: 200_000 }).toBe('RUN_STATUS_COMPLETED');
  return id;
}

async function startSession({ api, workspace }: Site, text: string): Promise<string> {
  const { sessionId } = await api<{ sessionId: string }>('/v1/sessions', { cwd: workspace, sessionScope: 'thread' });
  await api(`/v1/sessions/${sessionId}/prompt`, { prompt: [{ type: 'text', text }] });
  return sessionId;
}

/** Does something for each number below `count`, twenty at a time. */
async function repeat(count: number, act: (n: number) => Promise<unknown>) {
  for (let start = 0; start < count; start += 20)
    await Promise.all(
      range(count)
        .slice(start, start + 20)
        .map(act),
    );
}

/** Presses a "Show more" until nothing is left. */
async function showAll(page: Page, selector: string) {
  const more = page.locator(selector);
  while (await more.count()) await more.dispatchEvent('click');
}

test.for([30, 300])('the changes of %i agents', async (agents) => {
  const site = await openSite();
  const { page, model, visit } = site;
  model.on('Write ', ({ prompt, turn }) =>
    turn === 0
      ? { calls: [['write_file', { file_path: `${prompt.slice(6)}.js`, content: code(40, 'a') }]] }
      : { text: 'Done.' },
  );
  const id = await completedRun(
    site,
    `await pipeline(${JSON.stringify(range(agents))}, (n) => agent('Write ' + n, { isolation: 'worktree' }));`,
  );
  const time = await stopwatch(page, `Changes of ${agents} agents`);
  await time('open', () => visit(`/runs/${id}?tab=changes`).then(() => see(page, '.change')));
  await time('untick one', () => page.locator('.change input').first().click());
  await time('unfold one', () =>
    page
      .locator('.change summary')
      .last()
      .click()
      .then(() => see(page, '.diff')),
  );
});

test.for([1000, 10_000])('a diff of %i lines', async (lines) => {
  const site = await openSite();
  const { page, model, visit } = site;
  model.on('Write', [{ calls: [['write_file', { file_path: 'long.js', content: code(lines, 'a') }]] }]);
  const id = await completedRun(site, `await agent('Write', { isolation: 'worktree' });`);
  const time = await stopwatch(page, `Diff of ${lines} lines`);
  await time('open', () => visit(`/runs/${id}?tab=changes`).then(() => see(page, '.diff [data-token]')));
  await time('show all', () => showAll(page, '.diff > button'));
  await time('untick it', () => page.locator('.change input').click());
});

test.for([500, 5000])('%i findings', async (count) => {
  const site = await openSite();
  const { page, visit } = site;
  const id = await completedRun(
    site,
    `return { findings: Array.from({ length: ${count} }, (_, n) => ({
      file: 'src/part' + (n * 7919) % 997 + '/main.go', line: n + 1, severity: ['high', 'medium', 'low'][n % 3],
      title: 'The error of call ' + n + ' is dropped', detail: 'Its caller goes on with a nil value. '.repeat(6) })) };`,
  );
  const time = await stopwatch(page, `${count} findings`);
  await time('open', () => visit(`/runs/${id}?tab=result`).then(() => see(page, '.findings td')));
  await time('sort', () => page.locator('.findings th button').nth(1).click());
  await time('show all', () => showAll(page, '.findings > button'));
  await time('sort all', () => page.locator('.findings th button').nth(2).click());
  await time('filter', () =>
    page
      .locator('.findings input')
      .pressSequentially('call 49')
      .then(() => see(page, '.findings [role=status]:has-text(" of ")')),
  );
});

test.for([100, 1000])('the spend of %i workflows', async (count) => {
  const site = await openSite();
  const { page, model, api, visit } = site;
  model.on('Spend', [{ text: 'Spent.' }]);
  const script = (n: number) => `export const meta = { name: 'w${n}', description: 'Spends.' }; await agent('Spend');`;
  await repeat(count - 1, (n) => api('/v1/runs', { script: { source: script(n) } }));
  await completedRun(site, script(count));
  const time = await stopwatch(page, `Spend of ${count} workflows`);
  await time('open', () => visit('/spend').then(() => see(page, '.spend-table td')));
  await time('by workflow', () =>
    page
      .locator('main select')
      .first()
      .selectOption('workflow')
      .then(() => see(page, '.spend-table tr:nth-child(50)')),
  );
});

test.for([100, 1000])('a comparison of two runs of %i agents', async (agents) => {
  const site = await openSite();
  const { page, model, visit } = site;
  model.on('Check', ({ prompt }) => ({ text: `${prompt}: ${'No problems. '.repeat(100)}` }));
  const source = `return pipeline(${JSON.stringify(range(agents))}, (n) => agent('Check file ' + n));`;
  const [a, b] = [await completedRun(site, source), await completedRun(site, source)];
  const time = await stopwatch(page, `Compare two runs of ${agents}`);
  await time('open', () => visit(`/workflows/compare?a=${a}&b=${b}`).then(() => see(page, '.comparison td')));
  await time('only those that differ', () => page.locator('main input').click());
});

test.for([200, 2000])('%i sessions', async (count) => {
  const site = await openSite();
  const { page, model, visit } = site;
  model.on('Topic', [{ text: 'Noted.' }]);
  await repeat(count, (n) => startSession(site, `Topic #${n}.`));
  await expect.poll(() => model.count('Topic')).toBe(count);
  const time = await stopwatch(page, `${count} sessions`);
  await time('open', () => visit('/').then(() => see(page, 'nav time')));
  await time('find the oldest', () =>
    page
      .locator('nav input')
      .pressSequentially('topic #0.')
      .then(() => see(page, 'nav [title="Topic #0."]')),
  );
});

test.for([84, 840])('the approval of a write of %i KB', async (kilobytes) => {
  const site = await openSite();
  const { page, model, visit } = site;
  const content = code(kilobytes * 30, 'a').slice(0, kilobytes * 1000);
  model.on('Write', [{ calls: [['write_file', { file_path: 'long.js', content }]] }]);
  const id = await startSession(site, 'Write');
  const time = await stopwatch(page, `Approval of ${kilobytes} KB`);
  await time('open', () => visit(`/session/${id}`).then(() => see(page, '.ask .diff')));
  await time('show all', () => showAll(page, '.diff > button'));
  await time('type 20 keys', () => page.locator('.ask input').pressSequentially('It is far too long..'));
});

const answer =
  '## Next\n\nI read **README.md** and found:\n\n- a `title`\n- a version\n\n```js\nconst node = 18;\n```\n';

test.for([19, 190])('the transcripts of %i turns with five tool calls each', async (turns) => {
  const site = await openSite();
  const { page, model, visit } = site;
  model.on('Explore', ({ turn }) =>
    turn < turns
      ? { text: answer, calls: range(5).map((n) => ['glob', { pattern: `${turn}-${n}/*` }]) }
      : { text: '> The end.' },
  );
  const session = await startSession(site, 'Explore');
  const run = await completedRun(site, `await agent('Explore');`);
  await expect.poll(() => model.count('Explore')).toBe(2 * (turns + 1));
  const time = await stopwatch(page, `Transcript of ${turns} turns`);
  await time("open an agent's", () => visit(`/runs/${run}?call=1`).then(() => see(page, '.panel .flow summary')));
  await time("open a chat's", () => visit(`/session/${session}`).then(() => see(page, 'blockquote')));
  await time('load earlier messages', async () => {
    while (!(await page.locator('.said').count()))
      await page.locator('.flow > button').evaluateAll((buttons: HTMLElement[]) => buttons[0]?.click());
  });
  await time('type 20 keys', () => page.locator('textarea').pressSequentially('And what comes next?'));
  model.on('And what', [{ text: [...range(200).map((n) => `word ${n} `), '\n\n---'] }]);
  await time('get an answer', () => page.keyboard.press('Enter').then(() => see(page, 'hr')));
});
