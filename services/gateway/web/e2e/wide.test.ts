import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import type { Locator } from 'playwright-core';
import { expect, test } from 'vitest';
import { gate } from './model';
import { planSettings } from './plan';
import { TOKEN } from './server';
import { button, checkView, gone, openSite, query, region, runStatus, say, shows, startRun, tab } from './site';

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
  await checkView(page, 'commands');
  await page.keyboard.type('gre');
  await shows(page.getByRole('option', { selected: true, name: /greet/ }), 'saved workflow');
  await page.keyboard.press('Tab');
  expect(await page.getByRole('textbox', { name: 'Message' }).inputValue()).toBe('/greet ');
  await page.keyboard.press('Enter');

  await shows(region(page, 'Approval'), 'greet');
  await checkView(page, 'approval');
  await button(region(page, 'Approval'), 'Allow once').press('Enter');

  await shows(button(page.getByRole('group', { name: 'Run graph' }), /greeter/), 'Hello there.');
  await checkView(page, 'inline-run');
  await page.getByRole('link', { name: 'Open run' }).press('Enter');
  await runStatus(page, 'Completed');
  await tab(page, 'Graph').press('ArrowRight');
  await page.getByRole('listbox', { name: 'Agents' }).press('ArrowDown');
  await shows(region(page.getByRole('complementary'), 'Result'), 'Hello there.');
});

test('with more streams in view than the browser has connections, every window gets its approval through', async () => {
  const { page, model, workspace } = await openSite({ settings: planSettings });
  const asking = gate();
  model.on('Write file', ({ prompt, turn }) =>
    turn === 0
      ? {
          text: ['Ready.', asking],
          calls: [['write_file', { file_path: join(workspace, `${prompt.slice(-1)}.txt`), content: prompt }]],
        }
      : { text: 'Written.' },
  );

  // Each holds two streams, and they share one more.
  const windows = [
    page,
    await page.context().newPage(),
    await page.context().newPage(),
    await page.context().newPage(),
  ];
  for (const [index, window] of windows.entries()) {
    await window.goto(`/#token=${TOKEN}`);
    await say(window, `Write file ${index}`);
    await shows(window.getByRole('log'), 'Ready.');
  }
  asking.open();
  for (const window of windows) await button(window, 'Allow once').click();
  for (const window of windows) {
    await shows(window.getByRole('log'), 'Written.');
    expect(await window.getByRole('log').getByText('Ready.', { exact: true }).count()).toBe(1);
    await gone(window.getByText('Reconnecting'));
  }
});

test('a run of 1,000 agents keeps a small DOM while it updates and scrolls', async () => {
  const { page, model, save, visit } = await openSite();
  save(
    'sweep',
    `phase('Check'); await parallel(Array.from({ length: 1000 }, (_, i) => () => agent('Check file ' + i, { label: 'file-' + i })));`,
  );
  const [start, finish] = [gate(), gate()];
  // The pace of the answers spreads the updates over some seconds.
  model.on('Check file', ({ prompt }) => {
    const index = Number(prompt.split(' ').at(-1));
    return index % 97 === 96
      ? { error: 'The file is too large.' }
      : { text: [index < 900 ? start.then(() => setTimeout(40 + (index % 7) * 10)) : finish, 'No problems.'] };
  });
  const elements = () => page.locator('*').count();

  await visit('/workflows');
  await startRun(page, 'sweep');
  await button(page, /1,000 calls/).click();
  const list = page.getByRole('listbox', { name: 'Agents' });
  await shows(list, 'file-0');

  // Scrolls on every frame until 900 agents have ended. The times are reported, not asserted: they depend on the machine.
  const profiler = await page.context().newCDPSession(page);
  await profiler.send('Performance.enable', { timeDomain: 'threadTicks' });
  const measuring = list.evaluate(async (element) => {
    const frames: number[] = [];
    let before = await new Promise<number>(requestAnimationFrame);
    while (!document.body.textContent.includes('891 of')) {
      element.scrollTop = (element.scrollTop + 40) % (element.scrollHeight - element.clientHeight);
      const now = await new Promise<number>(requestAnimationFrame);
      frames.push(now - before);
      before = now;
    }
    return frames;
  });
  start.open();
  const frames = (await measuring).sort((a, b) => a - b);
  const busy =
    (await profiler.send('Performance.getMetrics')).metrics.find(({ name }) => name === 'TaskDuration')?.value ?? 0;
  const at = (share: number) => frames[Math.floor((frames.length - 1) * share)]?.toFixed(1);
  console.info(
    `${frames.length} frames: median ${at(0.5)} ms, 95th percentile ${at(0.95)} ms; ${((busy * 1000) / frames.length).toFixed(1)} ms of CPU a frame; ${await elements()} elements`,
  );
  expect(await elements()).toBeLessThan(1000);
  await checkView(page, 'large-timeline');

  await list.press('End');
  await shows(page.getByRole('option', { selected: true, name: /file-999/ }));
  await shows(page.getByRole('complementary', { name: 'Agent' }), 'file-999', 'Queued');
  await button(page, 'Close agent').click();
  await tab(page, 'Graph').click();
  await shows(button(page, /1,000 calls/), '9 failed');
  expect(await elements()).toBeLessThan(1000);
  await checkView(page, 'large-graph');

  finish.open();
  await runStatus(page, 'Completed with failures');
  await tab(page, 'Timeline').click();
  await page.getByLabel('State').selectOption('Failed');
  await expect.poll(() => list.getByRole('option').count()).toBe(10);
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

test('a graph is dragged, scrolled and zoomed, and the keyboard brings a card into view', async () => {
  const { page, save, visit } = await openSite();
  save('chain', `for (let step = 1; step <= 12; step++) await exec('cat README.md', { label: 'step ' + step });`);
  await visit('/workflows');
  await startRun(page, 'chain');
  await runStatus(page, 'Completed');
  const [first, last] = [button(page, /step 1\b/), button(page, /step 12/)];
  const boxOf = async (card: Locator) => (await card.boundingBox()) ?? { x: NaN, y: NaN, width: NaN };
  const start = await boxOf(first);
  const offset = async () => Math.round((await boxOf(first)).y - start.y);

  await first.hover({ position: { x: 10, y: 10 } });
  await page.mouse.down();
  await page.mouse.move(start.x + 10, start.y + 70);
  await page.mouse.up();
  await expect.poll(offset).toBeGreaterThan(50);
  expect(query(page, 'call')).toBeNull();
  await page.mouse.wheel(0, 120);
  await expect.poll(offset).toBeLessThan(-50);

  await button(page, 'Zoom in').click();
  await expect.poll(async () => (await boxOf(last)).width).toBeGreaterThan(start.width * 1.2);
  expect((await boxOf(last)).x).toBeGreaterThan(1440);
  await button(page, /step 11/).press('Tab');
  await expect.poll(async () => (await boxOf(last)).x).toBeLessThan(1200);
  await button(page, 'Fit to view').click();
  await first.click();
  await shows(page.getByRole('complementary'), 'step 1');
});
