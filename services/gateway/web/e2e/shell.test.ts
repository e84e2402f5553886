import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { gate } from './model';
import { TOKEN } from './server';
import { button, gone, goTo, openSidebar, openSite, query, say, shows, tab } from './site';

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

test('a background agent is stopped from its tab, and a second browser tab keeps up', async () => {
  const { page, model, visit } = await openSite({ settings: { tools: { approvalMode: 'yolo' } } });
  model.on('Look around', [
    { calls: [['agent', { description: 'Scout', prompt: 'Scout the project.' }]] },
    { text: 'It is under way.' },
  ]);
  model.on('Scout the project.', [{ text: ['So far', gate()] }]);

  await visit('/settings');
  await shows(await openSidebar(page), 'None yet');
  const second = await page.context().newPage();
  await second.goto(`/#token=${TOKEN}`);
  await say(second, 'Look around');
  await shows(button(second, /Running Scout/));
  await goTo(page, 'Look around');

  await button(page, /Running Scout/).click();
  const panel = page.getByRole('complementary');
  await shows(panel, 'So far');
  await button(panel, 'Stop').click();
  await tab(panel, 'Scout').press('Delete');
  await gone(panel);
  await shows(button(second, /Cancelled Scout/));

  await button(page, 'Delete session').click();
  await button(page.getByRole('dialog'), 'Delete').click();
  await shows(await openSidebar(second), 'None yet');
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
