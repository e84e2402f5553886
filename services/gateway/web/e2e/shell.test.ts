import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { gate } from './model';
import { askForPlan, planSettings, proposal, steps } from './plan';
import { TOKEN } from './server';
import { button, gone, openSite, phone, photograph, query, region, runStatus, say, shows, tab } from './site';

test('an answer streams as Markdown, and the chat goes on across a restart without polling', async () => {
  const { page, model, visit, restart } = await openSite();
  const rest = gate();
  model.on('Explain', [{ text: ['## Two points\n\n- the **first**', rest, '\n- the second'] }]);
  model.on('Go on', [{ text: ['Thinking it over', gate()] }]);
  await page.clock.install();

  await visit('/');
  await say(page, 'Explain');
  const chat = page.getByRole('log');
  await shows(chat.getByRole('listitem').locator('strong'), 'first');
  await page.reload();
  await shows(chat.getByRole('listitem'), 'first');
  rest.open();
  await shows(button(page, 'Send'));

  await restart(() => shows(page.getByText('Reconnecting')));
  await gone(page.getByText('Reconnecting'));
  await say(page, 'Go on');
  await shows(chat, 'Thinking it over');
  await button(page, 'Stop').click();
  await shows(chat, 'Stopped');
  expect(await chat.getByRole('listitem').allTextContents()).toEqual(['the first', 'the second']);

  // A request that followed the last event may still be on its way; a poller would make many.
  await shows(button(page, 'Send'));
  const requests: string[] = [];
  page.on('request', (request) => requests.push(request.url()));
  for (let second = 0; second < 20; second++) await page.clock.runFor(1000);
  expect(requests.length).toBeLessThan(3);

  await visit(`${new URL(page.url()).pathname}?view=cockpit`);
  await shows(chat, 'Two points');
  await expect.poll(() => query(page, 'view')).toBeNull();
});

test('the keyboard completes a command, and its run unfolds in the chat', async () => {
  const { page, model, save, visit } = await openSite({ settings: { tools: { workflowsEnabled: true } } });
  save(
    'greet',
    `export const meta = { name: 'greet', description: 'Says hello.' }; return await agent('Say hello', { label: 'greeter' });`,
  );
  model.on('Say hello', [{ text: 'Hello there.' }]);
  model.on('', [{ text: 'Noted.' }]);

  await visit('/');
  await page.getByRole('textbox', { name: 'Message' }).waitFor();
  await page.keyboard.type('/');
  await shows(page.getByRole('listbox'), 'greet');
  await photograph(page, 'commands');
  await page.keyboard.type('gre');
  await shows(page.getByRole('option', { selected: true, name: /greet/ }), 'saved workflow');
  await page.keyboard.press('Tab');
  expect(await page.getByRole('textbox', { name: 'Message' }).inputValue()).toBe('/greet ');
  await page.keyboard.press('Enter');

  await shows(region(page, 'Approval'), 'greet');
  await photograph(page, 'approval');
  await button(region(page, 'Approval'), 'Allow once').press('Enter');

  await shows(button(page.getByRole('group', { name: 'Run graph' }), /greeter/), 'Hello there.');
  await photograph(page, 'inline-run');
  await page.getByRole('link', { name: 'Open run' }).press('Enter');
  await runStatus(page, 'Completed');
  await tab(page, 'Graph').press('ArrowRight');
  await page.getByRole('listbox', { name: 'Agents' }).press('ArrowDown');
  await shows(region(page.getByRole('complementary'), 'Result'), 'Hello there.');
});

test('on a phone, the token is typed in, the canvas stays in view, and the app can be installed', async () => {
  const { page, model, origin } = await openSite({ settings: planSettings, device: phone });
  const proposing = gate();
  model.on('Plan the check', [proposal[0] ?? {}, { ...proposal[1], text: [proposing] }, { text: 'Still planning.' }]);

  await page.goto('/');
  await page.getByLabel('Token').fill('wrong');
  await button(page, 'Connect').tap();
  await shows(page.getByRole('alert'), 'did not accept');
  await photograph(page, 'token');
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

test('a background agent is stopped from its tab, and a second browser tab keeps up', async () => {
  const { page, model, visit } = await openSite({ settings: { tools: { approvalMode: 'yolo' } } });
  model.on('Look around', [
    { calls: [['agent', { description: 'Scout', prompt: 'Scout the project.' }]] },
    { text: 'It is under way.' },
  ]);
  model.on('Scout the project.', [{ text: ['So far', gate()] }]);

  await visit('/settings');
  await shows(page.getByRole('navigation'), 'None yet');
  const second = await page.context().newPage();
  await second.goto(`/#token=${TOKEN}`);
  await say(second, 'Look around');
  await shows(second.getByRole('navigation'), 'Look around');
  await page.getByRole('link', { name: 'Look around' }).click();

  await button(page, /Running Scout/).click();
  const panel = page.getByRole('complementary');
  await shows(panel, 'So far');
  await button(panel, 'Stop').click();
  await shows(button(second, /Cancelled Scout/));
  await tab(panel, 'Scout').press('Delete');
  await gone(panel);

  await button(page, 'Delete session').click();
  await button(page.getByRole('dialog'), 'Delete').click();
  await shows(second.getByRole('navigation'), 'None yet');
});

test('an image deliverable shows without running its script, and downloads as it is', async () => {
  const { page, model, workspace, visit } = await openSite({ settings: { tools: { approvalMode: 'auto-edit' } } });
  const chart = '<svg xmlns="http://www.w3.org/2000/svg" width="80" height="40"><script>alert(1)</script></svg>';
  model.on('Draw', [{ calls: [['write_file', { file_path: join(workspace, 'chart.svg'), content: chart }]] }]);

  await visit('/');
  await say(page, 'Draw');
  await button(page, /chart\.svg \d+ B/).click();
  const image = page.getByRole('img', { name: 'chart.svg' });
  await expect.poll(() => image.evaluate((element: HTMLImageElement) => element.naturalWidth)).toBe(80);
  expect(await image.getAttribute('src')).toMatch(/^data:/);
  const [download] = await Promise.all([page.waitForEvent('download'), button(page, 'Download').click()]);
  expect(readFileSync(await download.path(), 'utf8')).toBe(chart);
});

test('a long session opens at its end, and earlier messages load on request', async () => {
  const { page, model, visit } = await openSite();
  model.on('Search widely', [
    { calls: Array.from({ length: 600 }, (_, index) => ['glob', { pattern: `part-${index}/*` }]) },
    { text: 'Nothing found.' },
  ]);

  await visit('/');
  await say(page, 'Search widely');
  const chat = page.getByRole('log');
  await shows(chat, 'Nothing found.');
  await page.reload();
  await shows(chat, 'Nothing found.');
  expect(await chat.getByText('Search widely').count()).toBe(0);
  await button(chat, 'Show earlier messages').click();
  await shows(chat, 'Search widely');
  expect(await chat.locator('summary').count()).toBe(600);
});
