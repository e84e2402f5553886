import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import type { StartRunResponse } from '@/api/types';
import { gate } from './model';
import { TOKEN } from './server';
import {
  button,
  checkView,
  gone,
  onPhone,
  openSite,
  pressCard,
  runStatus,
  say,
  shows,
  startRun,
  tab,
  uncoverPage,
} from './site';

test('a run that is retried from its page is true in the chat, folded or not', async () => {
  const { page, model, save, visit } = await openSite({
    settings: { tools: { workflowsEnabled: true, approvalMode: 'yolo' } },
  });
  save('flaky', `if (!(await agent('Try it'))) throw new Error('No luck'); await agent('Doomed'); return 'got there';`);
  model.on('Try it', [{ error: 'Not now.' }]);
  model.on('Doomed', [{ error: 'Never.' }]);
  model.on('got there', [{ text: 'The result arrived.' }]);
  model.on('', [{ text: 'Noted.' }]);
  await visit('/');
  await say(page, '/flaky ');
  await page.getByRole('link', { name: 'Open run' }).click();
  await runStatus(page, 'Failed');
  model.on('Try it', [{ text: 'Fine.' }]);
  await button(page, 'Retry').click();
  await runStatus(page, 'Completed with failures');
  await page.getByRole('link', { name: 'Session', exact: true }).click();

  const chat = page.getByRole('log');
  await shows(chat, 'The result arrived.', 'Open run');
  await shows(chat.locator('summary'), 'flaky', '1 failure');
  expect(await chat.locator('details').textContent()).not.toContain('No luck');
  await checkView(page, 'retried-in-chat');
});

test('the chat shows text and deliverables as they are', async () => {
  const { page, model, visit } = await openSite({ settings: { tools: { approvalMode: 'auto-edit' } } });
  model.on('Report', [
    { calls: [['write_file', { file_path: 'report.html', content: '<p>Draft</p>' }]] },
    { text: 'See pkg/__init__.py &amp; `a &amp; b` &notable;' },
  ]);
  model.on('Amend', [{ calls: [['edit', { file_path: 'report.html', old_string: 'Draft', new_string: 'Final' }]] }]);
  await visit('/');
  await say(page, 'Report');
  await shows(page.getByRole('log'), 'See pkg/__init__.py & a &amp; b &notable;');
  await button(page, /report\.html \d+ B/).click();
  await shows(page.getByRole('tabpanel'), '<p>Draft</p>');
  await uncoverPage(page);
  await say(page, 'Amend');
  if (onPhone) await button(page, 'Show panel').click();
  await shows(page.getByRole('tabpanel'), '<p>Final</p>');
  const [download] = await Promise.all([page.waitForEvent('download'), button(page, 'Download').click()]);
  expect(readFileSync(await download.path(), 'utf8')).toBe('<p>Final</p>');
});

test.for([429, 503] as const)('the chat says why the model is silent after status %i', async (status) => {
  const { page, model, visit } = await openSite();
  model.on('Hurry', [{ comeBack: status }]);
  await visit('/');
  await say(page, 'Hurry');
  await shows(page.locator('.working'), String(status));
  await checkView(page, 'model-waiting');
});

test("a run's page has its declared phases, failed commands, ends of paths and plain text", async () => {
  const { page, model, save, visit } = await openSite({ settings: { tools: { approvalMode: 'yolo' } } });
  const auditing = gate();
  save(
    'audit',
    `export const meta = { name: 'audit', description: 'Audits.', phases: [{ title: 'Check' }, { title: 'Report' }] };
     phase('Check');
     await exec('exit 3', { label: 'lint' });
     await exec('sleep 600', { label: 'build', timeoutMs: 50 });
     await agent('Audit', { label: 'audit services/gateway/internal/origin/origin.go' });
     phase('Report');
     return '**Fix** pkg/__init__.py';`,
  );
  model.on('Audit', [{ text: [auditing, 'Sound.'] }]);
  await visit('/workflows');
  await startRun(page, 'audit');
  await shows(page.getByRole('list', { name: 'Phases' }), /Check.*Report \(not reached\)/);
  await shows(button(page, /^Failed lint/), 'Exit code 3');
  await shows(button(page, /^Failed build/), 'Timed out');
  const endIsShown = await button(page, /origin\.go/)
    .locator('bdi')
    .evaluate(
      (text) => text.getBoundingClientRect().right <= (text.parentElement?.getBoundingClientRect().right ?? 0) + 1,
    );
  expect(endIsShown).toBe(true);
  await checkView(page, 'phases');
  auditing.open();
  await tab(page, 'Result').click();
  await shows(page.getByRole('tabpanel'), '**Fix** pkg/__init__.py');
  await page.getByLabel('Format as Markdown').check();
  await shows(page.getByRole('tabpanel').locator('strong'), 'Fix');
});

test('a comparison pairs calls by what they asked, in few requests, and lets go of a deleted run', async () => {
  const { page, model, save, api, origin, visit } = await openSite();
  const preamble = 'The same start. '.repeat(50);
  save('fan', `await parallel(args.map((file) => () => agent('${preamble}Verify ' + file, { label: 'verify' })));`);
  model.on('Verify', ({ prompt }) => ({
    text: prompt + (prompt.endsWith('c') ? String(model.count('Verify c')) : ''),
  }));
  const ids: string[] = [];
  for (const files of ['abc', 'cab']) {
    const { run } = await api<StartRunResponse>('/v1/runs', { script: { name: 'fan' }, args: Array.from(files) });
    ids.push(run?.id ?? '');
    await visit(`/runs/${run?.id ?? ''}`);
    await runStatus(page, 'Completed');
  }

  const reads: string[] = [];
  page.on('request', (request) => request.url().includes('/calls/') && reads.push(request.url()));
  await visit(`/workflows/compare?a=${ids[0] ?? ''}&b=${ids[1] ?? ''}`);
  const rows = page.getByRole('rowheader', { name: /verify/ });
  await expect.poll(() => rows.allTextContents()).toEqual(['verify', 'verify', 'verify (differs)']);
  expect(reads).toEqual([]);

  const other = await page.context().newPage();
  await other.goto(`${origin}/runs/${ids[0] ?? ''}#token=${TOKEN}`);
  await button(other, 'Delete run').click();
  await button(other.getByRole('dialog'), 'Delete').click();
  await shows(page.getByRole('main'), 'was deleted');
});

test('one of three agents with a label runs again, and a rerun asks about an edited script', async () => {
  const { page, model, save, write, visit } = await openSite();
  save(
    'trio',
    `await agent('Write it'); await parallel([1, 2, 3].map((n) => () => agent('Verify ' + n, { label: 'verify' }))); return 'old';`,
  );
  model.on('Write it', [{ calls: [['write_file', { file_path: 'made.txt', content: 'Made' }]] }]);
  model.on('Verify', ({ prompt }) => ({ text: `${prompt} holds` }));
  await visit('/workflows');
  await button(page, 'Run trio').click();
  await page.getByLabel('Approvals').selectOption('Allow all');
  await button(page, 'Start run').click();
  await runStatus(page, 'Completed');
  write('README.md', 'Changed by a person.');
  await pressCard(page, /Verify 2 holds/);
  await button(page, 'Run this again').click();
  await button(page.getByRole('dialog'), 'Resume').click();
  await shows(page.getByRole('dialog'), 'Files changed', 'README.md');
  expect(await page.getByRole('dialog').textContent()).not.toMatch(/--[a-z]/);
  await button(page.getByRole('dialog'), 'Resume').click();
  await gone(page.getByRole('dialog'));
  await uncoverPage(page);
  await shows(page.getByRole('main'), /Attempts\s*2/);
  await runStatus(page, 'Completed');
  expect([1, 2, 3].map((n) => model.count(`Verify ${n}`))).toEqual([1, 2, 1]);

  save('trio', `return 'new';`);
  const first = page.url();
  for (const [script, result] of [
    ['as it was', 'old'],
    ['as it is now', 'new'],
  ] as const) {
    await page.goto(first);
    await button(page, 'Rerun').click();
    await page.getByLabel(script).check();
    await checkView(page, 'rerun-edited');
    await button(page.getByRole('dialog'), 'Rerun').click();
    await shows(page.getByRole('main'), 'Rerun of');
    if (result === 'old') await button(page, 'Allow once').click();
    await tab(page, 'Result').click();
    await shows(page.getByRole('tabpanel'), result);
    await tab(page, 'Script').click();
    await shows(page.getByRole('tabpanel'), 'Ask first');
  }
});

test('a paused run is listed, however many have ended since', async () => {
  const { page, api, visit } = await openSite();
  await api('/v1/runs', {
    script: { source: `export const meta = { name: 'elder', description: 'Waits.' }; await checkpoint('Go?');` },
  });
  for (let count = 0; count < 101; count++) await api('/v1/runs', { script: { source: 'return 1;' } });
  await visit('/workflows?tab=running');
  await shows(page.getByRole('listitem'), 'elder', 'Paused');
  await gone(page.getByText('Nothing is running'));
});

test("a session's own commands cost nothing, and deleting it stops its run", async () => {
  const { page, model, save, visit } = await openSite({
    settings: { tools: { workflowsEnabled: true, approvalMode: 'yolo' } },
  });
  save('endless', `await agent('Never end');`);
  model.on('Never end', [{ text: [gate()] }]);
  model.on('Begin', [{ calls: [['workflow', { name: 'endless', run_in_background: true }]] }, { text: 'Begun.' }]);
  await visit('/');
  await say(page, '/nonsense');
  await shows(page.getByRole('log'), /nonsense.*nonsense/);
  expect(model.count('')).toBe(0);
  await say(page, 'Begin');
  await shows(page.getByRole('log'), 'Begun.');
  await button(page, 'Delete session').click();
  await button(page.getByRole('dialog'), 'Delete').click();
  await shows(page.getByRole('main'), 'What should be done');
  await visit('/workflows?tab=history');
  await shows(page.getByRole('listitem'), 'endless', 'Cancelled');
});

test("a run's time covers all its attempts, as its cost does", async () => {
  const { page, save, visit } = await openSite({ settings: { tools: { approvalMode: 'yolo' } } });
  save('slow', `await exec('sleep 2'); throw new Error('No luck');`);
  await visit('/workflows');
  await startRun(page, 'slow');
  await runStatus(page, 'Failed');
  // The retry takes the command's result from the first attempt, and so next to no time.
  await button(page, 'Retry').click();
  await shows(page.getByRole('main'), /Attempts\s*2/);
  await runStatus(page, 'Failed');
  await shows(page.getByRole('main'), /Time\s*([2-9]\.\d|\d\d) s/);
});

test("with workflows off, a workflow's command says how to turn them on", async () => {
  const { page, model, save, visit } = await openSite();
  save('deploy', 'return 1;');
  await visit('/');
  await say(page, '/deploy ');
  await shows(page.getByRole('log'), 'tools.workflowsEnabled');
  await checkView(page, 'workflows-off');
  expect(model.count('')).toBe(0);
});
