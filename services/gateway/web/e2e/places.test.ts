import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { TOKEN } from './server';
import { button, checkView, gone, goTo, openSidebar, openSite, query, runStatus, say, shows, tab } from './site';

test('an address carries its workspace, and a switch leaves the old one behind', async () => {
  const { page, model, others, save, visit } = await openSite({ otherWorkspaces: ['harbour'] });
  const [harbour = ''] = others;
  save('deploy', `return 'from lantern';`);
  mkdirSync(join(harbour, '.qwen/workflows'), { recursive: true });
  writeFileSync(join(harbour, '.qwen/workflows/deploy.js'), `return 'from harbour';`);
  model.on('Hello', [{ text: 'Hi.' }]);

  await visit('/workflows');
  await (await openSidebar(page)).getByLabel('Workspace').selectOption('harbour');
  await expect.poll(() => page.getByRole('link', { name: 'deploy' }).getAttribute('href')).toContain('harbour');
  const link = (await page.getByRole('link', { name: 'deploy' }).getAttribute('href')) ?? '';
  await page.evaluate(() => localStorage.clear());
  await visit(link);
  await shows(button(page, 'Run deploy'));
  await page.reload();
  await button(page, 'Run deploy').click();
  await shows(page.getByRole('dialog'), 'harbour');
  await checkView(page, 'workspace-dialog');
  await button(page, 'Start run').click();
  await runStatus(page, 'Completed');
  await tab(page, 'Result').click();
  await shows(page.getByRole('tabpanel'), 'from harbour');

  await goTo(page, 'New task');
  await say(page, 'Hello');
  await shows(page.getByRole('log'), 'Hi.');
  const session = new URL(page.url()).pathname;
  await (await openSidebar(page)).getByLabel('Workspace').selectOption('lantern');
  await shows(page.getByRole('main'), 'done in lantern');
  await shows(await openSidebar(page), 'None yet');
  await visit(session);
  await shows((await openSidebar(page)).getByRole('link', { name: 'Hello' }));
  expect(query(page, 'workspace')).toBe(harbour);

  await visit('/workflows/saved?name=deploy&workspace=/elsewhere');
  await shows(page.getByRole('heading'), 'does not serve that workspace');
});

test('sessions are renamed and searched, and a visit to New task makes none', async () => {
  const { page, model, api, visit } = await openSite();
  model.on('About', [{ text: 'Noted.' }]);
  await visit('/');
  await page.reload();
  await say(page, 'About parsers');
  await shows(page.getByRole('log'), 'Noted.');
  await goTo(page, 'New task');
  await shows(page.getByRole('main'), 'What should be done');
  await say(page, '!echo from the shell');
  await page.getByRole('log').locator('summary', { hasText: 'Shell' }).click();
  await shows(page.getByRole('log').locator('pre'), /^from the shell/);
  expect(model.count('echo')).toBe(0);

  await button(page, 'Rename session').click();
  await page.getByLabel('Name', { exact: true }).fill('Release notes');
  await page.keyboard.press('Enter');
  await shows(page.getByRole('heading', { level: 1 }), 'Release notes');
  await openSidebar(page);
  await shows(page.getByRole('link', { name: 'Release notes' }).locator('time'), /\d:\d\d/);
  await checkView(page, 'sessions');
  await page.getByLabel('Search sessions').fill('PARS');
  await gone(page.getByRole('link', { name: 'Release notes' }));
  await shows(page.getByRole('link', { name: 'About parsers' }));
  expect((await api<{ sessions: object[] }>('/v1/sessions')).sessions).toHaveLength(2);
});

test('tabs share the theme, and a forgotten token', async () => {
  const { page, visit } = await openSite();
  const other = await page.context().newPage();
  await other.goto(`/workflows#token=${TOKEN}`);
  await visit('/settings');
  await page.getByLabel('Theme').selectOption('Dark');
  await shows(other.locator('html[data-theme=dark]').getByRole('main'));
  await button(page, 'Forget').click();
  await shows(other.getByRole('heading'), 'Connect to Skein');
  await other.reload();
  await shows(other.getByRole('heading'), 'Connect to Skein');
});

test('a page that is first opened during an outage works after it', async () => {
  const { page, save, visit, restart } = await openSite();
  save('deploy', `return 1;`);
  await visit('/settings');
  await shows(page.getByRole('switch').first());
  // One page's code is loaded already, and the other's is not.
  await restart(async () => {
    await goTo(page, 'New task');
    await shows(page.getByText('Reconnecting'));
  });
  await shows(page.getByRole('textbox', { name: 'Message' }));
  await restart(async () => {
    await goTo(page, 'Workflows');
    await shows(page.getByRole('heading', { name: 'This could not be loaded' }));
  });
  await shows(button(page, 'Run deploy'));
});
