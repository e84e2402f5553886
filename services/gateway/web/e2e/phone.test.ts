import { join } from 'node:path';
import type { Locator } from 'playwright-core';
import { expect, test } from 'vitest';
import { gate } from './model';
import { askForPlan, planSettings, proposal, steps } from './plan';
import { TOKEN } from './server';
import { button, checkView, gone, goTo, openSidebar, openSite, region, say, shows, startRun } from './site';

test('a tap beside the menu only closes it, whatever lies under it', async () => {
  const { page, save, visit } = await openSite({ settings: { tools: { workflowNameOnly: true } } });
  save('touch', `await exec('touch made');`);
  await visit('/workflows');
  await startRun(page, 'touch');
  const posts: string[] = [];
  page.on('request', (request) => request.method() === 'POST' && posts.push(request.url()));

  async function tapThroughMenu(control: Locator) {
    const { x = 0, y = 0, width = 0 } = (await control.boundingBox()) ?? {};
    await openSidebar(page);
    await checkView(page, 'menu');
    await page.touchscreen.tap(x + width - 8, y + 8);
    await gone(page.getByRole('navigation'));
  }

  await shows(region(page, 'Approval'));
  await tapThroughMenu(button(page, 'Refuse'));
  await tapThroughMenu(button(page, 'Stop'));
  await goTo(page, 'Settings');
  await tapThroughMenu(page.getByRole('switch', { checked: true }).first());
  expect(posts).toEqual([]);
});

test('on a phone, a request comes out from under the panel', async () => {
  const { page, model, workspace, visit } = await openSite();
  const asking = gate();
  model.on('Delegate', [
    { calls: [['agent', { description: 'Writer', prompt: 'Write the notes.', run_in_background: false }]] },
  ]);
  model.on('Write the notes.', [
    {
      text: ['About to write', asking],
      calls: [['write_file', { file_path: join(workspace, 'NOTES.md'), content: 'Notes' }]],
    },
  ]);

  await visit('/');
  await say(page, 'Delegate');
  await button(page, 'Allow once').click();
  await button(page, /Running Writer/).click();
  await shows(page.getByRole('complementary'), 'About to write');
  asking.open();
  await shows(region(page, 'Approval'), 'Writer', 'NOTES.md');
});

test("on a phone, a checkpoint comes out from under an agent's panel", async () => {
  const { page, model, save, visit } = await openSite();
  const reading = gate();
  save('ship', `await agent('Read it', { label: 'reader' }); await checkpoint('Ship it?');`);
  model.on('Read it', [{ text: [reading, 'Read.'] }]);

  await visit('/workflows');
  await startRun(page, 'ship');
  await button(page, /Running.*reader/).click();
  await shows(page.getByRole('complementary'), 'Read it');
  reading.open();
  await shows(region(page, 'Checkpoint'), 'Ship it?');
});

test('on a phone, the token is typed in, the canvas stays in view, and the app can be installed', async () => {
  const { page, model, origin } = await openSite({ settings: planSettings });
  const proposing = gate();
  model.on('Plan the check', [proposal[0] ?? {}, { ...proposal[1], text: [proposing] }, { text: 'Still planning.' }]);

  await page.goto('/');
  await page.getByLabel('Token').fill('wrong');
  await button(page, 'Connect').tap();
  await shows(page.getByRole('alert'), 'did not accept');
  await checkView(page, 'token');
  await page.getByLabel('Token').fill(`${origin}/?token=${TOKEN}`);
  await page.getByLabel('Remember on this device').check();
  await button(page, 'Connect').tap();

  await askForPlan(page, 'Plan the check');
  await button(page, 'Workflow').tap();
  await button(page, 'Expand dependency graph').tap();
  const graph = page.getByRole('group', { name: 'Dependency graph' });
  await button(graph, 'Fit to view').tap();
  for (const { content } of steps) {
    await button(graph, new RegExp(content)).tap();
    await shows(region(page, 'Selected step').getByRole('heading', { level: 4 }).first(), content);
  }
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(390);

  // A request brings the chat back, with nothing over it.
  proposing.open();
  await button(page, 'Keep planning').tap();
  await shows(page.getByRole('textbox', { name: 'Message' }));

  const reopened = await page.context().newPage();
  await reopened.goto('/');
  await button(reopened, 'Menu').tap();
  await reopened.getByRole('link', { name: 'Plan the check' }).tap();
  await shows(reopened.getByRole('log'), 'Propose plan');
  await gone(reopened.getByRole('navigation'));

  const devtools = await page.context().newCDPSession(page);
  const { installabilityErrors } = await devtools.send('Page.getInstallabilityErrors');
  expect(installabilityErrors.filter(({ errorId }) => errorId !== 'in-incognito')).toEqual([]);
});
