import { readFileSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { button, checkView, MARKUP, openSite, region, runStatus, shows, startRun, tab } from './site';

const confirmed = [
  { path: 'src/b.js', line: 10, level: 'nit', summary: 'A stale comment' },
  { path: 'src/c.js', line: 1, level: 'error', summary: MARKUP, description: 'The query is built by hand.' },
  { path: 'src/b.js', line: 9, level: 'warning', summary: 'An unchecked error', fix: 'Return it.' },
];

test('findings are sorted, filtered and downloaded as a report', async () => {
  const { page, save, visit, workspace } = await openSite();
  save('audit', `await exec('cat README.md'); return ${JSON.stringify({ confirmed })};`);
  await visit('/workflows');
  await startRun(page, 'audit');
  await runStatus(page, 'Completed');
  await tab(page, 'Result').click();
  await button(page, 'Show confirmed as findings').click();

  const table = region(page, 'Findings');
  const places = () => table.locator('tbody code').allTextContents();
  await shows(table, '3 findings', MARKUP);
  await checkView(page, 'findings');
  expect(await places()).toEqual(['src/c.js:1', 'src/b.js:9', 'src/b.js:10']);
  await button(table, 'Where').click();
  await expect.poll(places).toEqual(['src/b.js:9', 'src/b.js:10', 'src/c.js:1']);
  await button(table, 'Where').click();
  await table.getByLabel('Filter findings').fill('B.JS');
  await expect.poll(places).toEqual(['src/b.js:10', 'src/b.js:9']);
  await table.getByRole('combobox').selectOption('Low (1)');
  await shows(table, '1 of 3 findings', 'A stale comment');

  await button(page, 'Download a report').click();
  const [file] = await Promise.all([page.waitForEvent('download'), button(page, 'Download').click()]);
  const saved = `${workspace}/${file.suggestedFilename()}`;
  await file.saveAs(saved);
  expect(readFileSync(saved, 'utf8')).toContain('A static site generator');
  await page.goto(pathToFileURL(saved).href);
  await shows(page.getByRole('main'), '3 findings: 1 high, 1 medium, 1 low', MARKUP);
  expect(await page.locator('img, #markup, script').count()).toBe(0);
  await page.locator('svg a').click();
  await page.getByText('A static site generator').waitFor();
  await checkView(page, 'report');
});
