import { test } from 'vitest';
import { button, checkView, openSite, runStatus, shows, startRun, tab } from './site';

test('a run is exported, deleted and imported again', async () => {
  const { page, save, visit } = await openSite();
  save('greet', `return 'carried over';`);
  await visit('/workflows');
  await startRun(page, 'greet');
  await runStatus(page, 'Completed');
  const [file] = await Promise.all([page.waitForEvent('download'), button(page, 'Export run').click()]);
  await button(page, 'Delete run').click();
  await button(page.getByRole('dialog'), /Delete/).click();

  const [picker] = await Promise.all([page.waitForEvent('filechooser'), button(page, 'Import a run').click()]);
  await checkView(page, 'import');
  await picker.setFiles(await file.path());
  await runStatus(page, 'Completed');
  await tab(page, 'Result').click();
  await shows(page.getByRole('tabpanel'), 'carried over');
});
