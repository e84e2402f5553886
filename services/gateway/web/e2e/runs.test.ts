import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { gate } from './model';
import {
  button,
  checkView,
  gone,
  onPhone,
  openSite,
  pressCard,
  region,
  runStatus,
  shows,
  startRun,
  tab,
  uncoverPage,
} from './site';

test('an approval and checkpoints are answered from the page, on a paused run too', async () => {
  const { page, model, workspace, save, visit } = await openSite();
  save(
    'release',
    `await exec('cat README.md');
     await agent('Write the notes', { label: 'notes' });
     const channel = await checkpoint('Which channel?', { choices: ['beta', 'stable'] });
     return channel + ' ' + await checkpoint('Which version?');`,
  );
  model.on('Write the notes', [
    { calls: [['write_file', { file_path: join(workspace, 'NOTES.md'), content: 'Faster builds.' }]] },
    { text: 'Written.' },
  ]);

  await visit('/workflows');
  await startRun(page, 'release');
  await shows(region(page, 'Approval'), 'notes', 'NOTES.md', 'Faster builds.');
  await shows(button(page, /Waiting notes/), /approval/i);
  await checkView(page, 'run-approval');
  await button(page, 'Allow once').click();
  await button(region(page, 'Checkpoint'), 'stable').click();
  expect(readFileSync(join(workspace, 'NOTES.md'), 'utf8')).toBe('Faster builds.');

  await shows(region(page, 'Checkpoint'), 'Which version?');
  await button(page, 'Pause').click();
  await runStatus(page, 'Paused');
  await page.getByLabel('Your answer').fill('2.1');
  await checkView(page, 'run-checkpoint');
  await page.keyboard.press('Enter');
  await gone(region(page, 'Checkpoint'));
  await button(page, 'Resume').click();
  await tab(page, 'Result').click();
  await shows(page.getByRole('tabpanel'), 'stable 2.1');
  await tab(page, 'Graph').click();
  await button(page, /cat README/).press('Enter');
  await shows(region(page, 'Result'), 'Exit code 0', '# Lantern');
  await uncoverPage(page);
  await pressCard(page, /notes/);
  await region(page, 'Transcript').locator('summary', { hasText: 'Write' }).click();
  await shows(region(page, 'Transcript').getByRole('insertion'), 'Faster builds.');
});

test('a cost cap pauses a run, and files that changed meanwhile need a choice', async () => {
  const { page, model, save, write, visit } = await openSite();
  save(
    'chain',
    `await exec('touch made');
    for (const step of ['one', 'two', 'three']) await agent('Do ' + step, { label: step });`,
  );
  model.on('Do ', [{ text: 'Done.' }]);

  await visit('/workflows');
  await startRun(page, 'chain', { 'Pause at cost': '0.007' });
  await button(page, 'Allow once').click();
  await runStatus(page, 'Paused');
  await shows(page.getByRole('main'), '0.0080 of 0.0070');

  write('README.md', 'Changed by a person.');
  await button(page, 'Resume').click();
  const dialog = page.getByRole('dialog');
  await dialog.getByLabel('Pause at cost').fill('');
  await button(dialog, 'Resume').click();
  await shows(dialog, 'Files changed', 'README.md');
  expect(await dialog.getByLabel(/^Recheck/).isChecked()).toBe(true);
  await dialog.getByLabel('Run some calls again').check();
  await dialog.getByLabel('Calls to run again').selectOption('two (#3)');
  await checkView(page, 'resume');
  await button(dialog, 'Resume').click();
  await runStatus(page, 'Completed');
  expect(['one', 'two', 'three'].map((step) => model.count(`Do ${step}`))).toEqual([1, 2, 1]);
  await shows(button(page, /two/), 'Forced');

  await button(page, 'Delete run').click();
  await button(dialog, 'Delete').click();
  await shows(page.getByRole('tabpanel'), 'No run has ended yet');
});

test('a stale command is held until someone chooses to run it again', async () => {
  const { page, model, save, visit } = await openSite();
  save(
    'ship',
    `await agent('Fix it', { label: 'fix' });
    return (await exec('echo opened >> ../requests; cat ../requests', { label: 'open' })).stdout;`,
  );
  model.on('Fix it', [{ calls: [['write_file', { file_path: 'fix.txt', content: 'x' }]] }, { text: 'Done.' }]);

  await visit('/workflows');
  await startRun(page, 'ship');
  await button(page, 'Allow once').click();
  await shows(page.getByRole('main'), 'echo opened');
  await button(page, 'Allow once').click();
  await runStatus(page, 'Completed');

  await pressCard(page, /fix/);
  await button(page, 'Run this again').click();
  const dialog = page.getByRole('dialog');
  await button(dialog, 'Resume').click();
  await button(page, 'Allow once').click();
  await runStatus(page, 'Paused');
  if (onPhone) await pressCard(page, /fix/);
  await shows(page.getByRole('complementary'), 'Previous answer', 'System message');
  await uncoverPage(page);

  await button(page, 'Resume').click();
  await shows(dialog, 'open is held', 'echo opened');
  expect(await button(dialog, 'Resume').isDisabled()).toBe(true);
  await checkView(page, 'held');
  await dialog.getByLabel('Go on without').check();
  await button(dialog, 'Resume').click();
  await runStatus(page, 'Completed');
  await tab(page, 'Result').click();
  await shows(page.getByRole('tabpanel'), 'was not run again');
});

test('a resume keeps args that were slow to load, and a large result downloads whole', async () => {
  const { page, model, save, visit } = await openSite();
  save('echo', `await agent('Do it', { label: args.word.repeat(80) }); return { text: args.word.repeat(1e6) };`);
  model.on('Do it', [{ text: 'Done.' }]);

  await visit('/workflows');
  await startRun(page, 'echo', { Args: '{ "word": "skein" }' });
  await runStatus(page, 'Completed');
  const loading = gate();
  await page.route(/\/v1\/runs\/\w+$/, (route) => loading.then(() => route.continue()), { times: 1 });
  await button(page, 'Resume with changes').click();
  await page.getByLabel('Pause at tokens').fill('90000');
  loading.open();
  await expect.poll(() => page.getByLabel('Args').inputValue()).toContain('skein');
  await button(page.getByRole('dialog'), 'Resume').click();
  await shows(page.getByRole('main'), /Attempts\s*2/);
  await button(page, /Reused.*skeinskein/).click();
  await uncoverPage(page);
  await tab(page, 'Result').click();
  await shows(page.getByRole('tabpanel'), 'Show more');
  await checkView(page, 'large-result');
  const [download] = await Promise.all([page.waitForEvent('download'), button(page, 'Download JSON').click()]);
  expect(readFileSync(await download.path(), 'utf8')).toHaveLength(5e6 + '{"text":""}'.length);
});

test('a comparison sees a difference at the end of a long result', async () => {
  const { page, model, save, visit } = await openSite();
  save('pair', `await agent('Stay', { label: 'steady' }); await agent('Vary', { label: 'fickle' });`);
  const start = 'The same start. '.repeat(50);
  model.on('Stay', [{ text: start }]);
  model.on('Vary', () => ({ text: `${start}${model.count('Vary')}` }));

  await visit('/workflows');
  await startRun(page, 'pair');
  await button(page, 'Rerun').click();
  await shows(page.getByRole('main'), 'Rerun of', '2 of 2');
  await page.getByRole('link', { name: /^wf_/ }).click();
  await page.getByLabel('Only those that differ').check();
  await shows(page.getByRole('rowheader', { name: 'fickle (differs)' }));
  await gone(page.getByRole('rowheader', { name: /steady/ }));
});

test('a run that a restart cuts off goes on in the open page', async () => {
  const { page, model, save, visit, restart } = await openSite();
  const second = gate();
  save(
    'pair',
    `log('begun'); await agent('Do first', { label: 'first' }); return await agent('Do second', { label: 'second' });`,
  );
  model.on('Do first', [{ text: 'First done.' }]);
  model.on('Do second', [{ text: [second, 'Second done.'] }]);

  await visit('/workflows');
  await startRun(page, 'pair');
  await shows(button(page, /Running.*second/));
  await restart(() => shows(page.getByText('Reconnecting')));
  second.open();
  await runStatus(page, 'Completed');
  await gone(page.getByText('Reconnecting'));
  await shows(button(page, /Reused.*first/));
  await tab(page, 'Logs').click();
  await shows(page.getByRole('log').getByText('begun'));
});
