import { test } from 'vitest';
import { gate } from './model';
import { button, checkView, openSite, runStatus, shows, startRun, tab, uncoverPage } from './site';

test('a run with reuse shows its saving, and what made an agent pay', async () => {
  const { page, model, save, write, visit } = await openSite();
  const files = ['README.md', 'package.json'];
  save('audit', `await parallel(${JSON.stringify(files)}.map((f) => () => agent('Audit ' + f, { label: f })));`);
  for (const file of files)
    model.on(`Audit ${file}`, [{ calls: [['read_file', { file_path: file }]] }, { text: 'Sound.' }]);
  await visit('/workflows');
  await startRun(page, 'audit');
  await runStatus(page, 'Completed');

  write('README.md', 'Changed by a person.');
  await visit('/workflows');
  await button(page, 'Run audit').click();
  await page.getByLabel('Replies of earlier runs').selectOption('true');
  await checkView(page, 'reuse-dialog');
  await button(page, 'Start run').click();
  await runStatus(page, 'Completed');
  await shows(page.getByRole('main'), /Saved\s*3 turns/);
  await shows(button(page, /package\.json/), 'Turns reused');
  await button(page, /Paid: README\.md changed/).click();
  await shows(page.getByRole('complementary'), 'Why it asked the model', 'README.md changed', 'Reused turn');
  await checkView(page, 'reuse-run');
});

test('one agent is stopped from its panel, and the run goes on', async () => {
  const { page, model, save, visit } = await openSite();
  save('pair', `return 'got ' + await agent('Think', { label: 'thinker' });`);
  model.on('Think', [{ text: [gate(), 'Never said.'] }]);
  await visit('/workflows');
  await startRun(page, 'pair');
  await button(page, /Running.*thinker/).click();
  await button(page, 'Stop this agent').click();
  await shows(page.getByRole('complementary'), 'stopped on request');
  await uncoverPage(page);
  await tab(page, 'Result').click();
  await shows(page.getByRole('tabpanel'), 'got null');
});
