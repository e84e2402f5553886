import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import type { ModelRequest, Reply } from './model';
import {
  button,
  checkView,
  MARKUP,
  openSite,
  pressCard,
  region,
  runStatus,
  say,
  shows,
  startRun,
  tab,
  uncoverPage,
} from './site';

/** Follows the order "Write PATH TEXT". */
function writer({ prompt, turn }: ModelRequest): Reply {
  const [, file_path, ...words] = prompt.split(' ');
  return turn === 0 ? { calls: [['write_file', { file_path, content: `${words.join(' ')}\n` }]] } : { text: 'Done.' };
}

test("a run's changes are read, tested, resolved, discarded and applied", async () => {
  const { page, model, workspace, save, visit } = await openSite();
  const orders = {
    title: 'Write README.md # Lantern 2',
    rival: 'Write README.md # Lamp',
    notes: `Write NOTES.md ${MARKUP}`,
    junk: 'Write junk.txt junk',
    reader: 'Only look',
  };
  save(
    'edit',
    `return pipeline(Object.entries(${JSON.stringify(orders)}), ([label, order]) => agent(order, { label, isolation: 'worktree' }))`,
  );
  model.on('Settle the merge', ({ turn }) => writer({ prompt: 'Write README.md # Lantern Lamp', turn }));
  model.on('Write ', writer);
  model.on('Only look', [{ text: 'Looked.' }]);

  await visit('/workflows');
  await startRun(page, 'edit');
  await runStatus(page, 'Completed');
  await pressCard(page, /Completed reader/);
  await shows(region(page, 'Changes'), 'It changed nothing.');
  await uncoverPage(page);
  await pressCard(page, /Completed notes/);
  await shows(region(page, 'Changes'), 'NOTES.md', MARKUP);
  await checkView(page, 'agent-changes');
  await button(page, 'Close agent').click();

  await tab(page, 'Changes').click();
  const changesPage = page.url();
  await shows(region(page, 'title').getByRole('insertion'), '# Lantern 2');
  await shows(region(page, 'title').getByRole('insertion').locator('[data-token=section]'), '#');
  await checkView(page, 'changes');
  const dialog = page.getByRole('dialog');
  await button(region(page, 'junk'), 'Discard').click();
  await button(dialog, 'Discard').click();
  await shows(region(page, 'junk'), 'Discarded');

  await region(page, 'notes').getByLabel('Accept').uncheck();
  await button(page, 'Apply…').click();
  await button(dialog, 'Apply').click();
  await shows(dialog, 'conflicts in 1 file', 'README.md: title, rival');
  await checkView(page, 'changes-conflict');
  await button(dialog, 'Have an agent resolve them').click();
  await page.getByRole('heading', { name: 'resolve-conflicts' }).waitFor();
  await runStatus(page, 'Completed');

  await page.goto(changesPage);
  await shows(region(page, 'rival'), 'Superseded');
  await button(page, 'Apply…').click();
  await dialog.getByLabel('Test first').fill('cat README.md; false');
  await button(dialog, 'Apply').click();
  await shows(dialog, 'the test exited with code 1', '# Lantern Lamp');
  await dialog.getByLabel('Test first').fill('test -f NOTES.md');
  await dialog.getByLabel('Commit the changes').check();
  writeFileSync(join(workspace, '.git/hooks/pre-commit'), '#!/bin/sh\nexit 1\n', { mode: 0o755 });
  await button(dialog, 'Apply').click();
  await shows(dialog.getByRole('alert'), 'hook');
  await checkView(page, 'changes-hook');
  await dialog.getByLabel(/Skip git.s hooks/).check();
  await button(dialog, 'Apply').click();
  await shows(page.getByText(/Applied 2 changes, as the commit/));
  await shows(region(page, 'rival'), 'Applied');
  expect(readFileSync(join(workspace, 'README.md'), 'utf8')).toBe('# Lantern Lamp\n');
  expect(existsSync(join(workspace, 'junk.txt'))).toBe(false);
});

test("a session's isolated agent has its changes applied from its tab", async () => {
  const { page, model, workspace, visit } = await openSite();
  const task = { description: 'Writer', prompt: 'Write NOTES.md Faster', isolation: 'worktree' };
  model.on('Delegate', [{ calls: [['agent', { ...task, run_in_background: false }]] }, { text: 'It is written.' }]);
  model.on('Write ', writer);

  await visit('/');
  await say(page, 'Delegate');
  await button(page, 'Allow once').click();
  await button(page, /Completed Writer/).click();
  await shows(region(page, 'Changes').getByRole('insertion'), 'Faster');
  await button(page, 'Apply…').click();
  await button(page.getByRole('dialog'), 'Apply').click();
  await shows(region(page, 'Changes'), 'Applied');
  expect(readFileSync(join(workspace, 'NOTES.md'), 'utf8')).toBe('Faster\n');
});

test('a test that fails after its dialog was closed is still told of', async () => {
  const { page, model, workspace, save, visit } = await openSite();
  save('edit', `return agent('Write NOTES.md Faster', { isolation: 'worktree' })`);
  model.on('Write ', writer);
  const gate = join(workspace, '.git/gate');

  await visit('/workflows');
  await startRun(page, 'edit');
  await runStatus(page, 'Completed');
  await tab(page, 'Changes').click();
  await button(page, 'Apply…').click();
  const dialog = page.getByRole('dialog');
  await dialog.getByLabel('Test first').fill(`until test -f '${gate}'; do sleep 0.05; done; exit 7`);
  await button(dialog, 'Apply').click();
  await shows(dialog, 'Applying…');
  await button(dialog, 'Cancel').click();
  await dialog.waitFor({ state: 'detached' });
  writeFileSync(gate, '');
  await shows(page.getByText('Nothing was applied: the test exited with code 7'));
});
