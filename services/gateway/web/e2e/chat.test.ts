import { join } from 'node:path';
import { expect, test } from 'vitest';
import { gate } from './model';
import { planSettings } from './plan';
import { TOKEN } from './server';
import { button, gone, MARKUP, openSite, photograph, region, say, shows } from './site';

const composer = { name: 'Message' };

test('a message is never lost: as a draft, queued behind a turn, or dropped with it', async () => {
  const { page, model, visit } = await openSite();
  const first = gate();
  model.on('Take your time', [{ text: ['On it.', first] }]);
  model.on('Then this', [{ text: ['Now the second.', gate()] }]);

  await visit('/');
  await page.getByRole('textbox', composer).fill('Take your time');
  await page.getByRole('link', { name: 'Settings' }).click();
  await page.reload();
  await page.getByRole('link', { name: 'New task' }).click();
  await button(page, 'Send').click();
  const chat = page.getByRole('log');
  await shows(chat, 'On it.');

  await say(page, 'Then this');
  await say(page, 'And lastly');
  await shows(chat, /Then thisQueued.*And lastlyQueued/);
  first.open();
  await shows(chat, /cost 0.0040.*Now the second.*And lastlyQueued/);
  await photograph(page, 'queued');
  await button(page, 'Stop').click();
  await shows(chat, /And lastlyNot sent/);
  expect(await chat.getByText('Then this').count()).toBe(1);
});

test("a run's checkpoints are answered in the chat, which then shows its error", async () => {
  const { page, model, save, visit } = await openSite({
    settings: { tools: { workflowsEnabled: true, approvalMode: 'yolo' } },
  });
  const question = `Which channel? ${MARKUP}`;
  save(
    'release',
    `const channel = await checkpoint(${JSON.stringify(question)}, { choices: ['beta', 'stable, '.repeat(20)] });
     throw new Error('No ' + channel + ' ' + await checkpoint('Which version?'));`,
  );
  model.on('', [{ text: 'Noted.' }]);

  await visit('/');
  await say(page, '/release ');
  await shows(region(page, 'Checkpoint'), question, 'workflow release');
  await photograph(page, 'chat-checkpoint');
  await button(region(page, 'Checkpoint'), 'beta').click();
  await page.getByLabel('Your answer').fill('2.1');
  await page.keyboard.press('Enter');
  await shows(page.getByRole('alert').filter({ hasText: 'release.js:2' }), 'No beta 2.1');
  await photograph(page, 'chat-run-failed');
});

test('on a phone, a request comes out from under the panel', async () => {
  const { page, model, workspace, visit } = await openSite({ device: { viewport: { width: 390, height: 844 } } });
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

test('two quick choices of mode both hold on a slow link', async () => {
  const { page, model, visit } = await openSite({ settings: { tools: { approvalMode: 'yolo' } } });
  const slow = gate();
  model.on('Hello', [{ text: 'Hi.' }]);
  await visit('/');
  await say(page, 'Hello');
  await shows(page.getByRole('log'), 'Hi.');
  await page.route('**/approval-mode', (route) => slow.then(() => route.continue()));
  await page.getByLabel('Approval mode').selectOption('Ask first');
  await button(page, 'Plan').click();
  const planned = page.waitForRequest((request) => request.postData()?.includes('"planMode":true') ?? false);
  slow.open();
  expect((await planned).postDataJSON()).toEqual({ mode: 'default', planMode: true });
});
