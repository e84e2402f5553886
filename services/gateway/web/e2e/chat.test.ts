import { expect, test } from 'vitest';
import { gate } from './model';
import { button, checkView, goTo, MARKUP, openSite, region, say, shows } from './site';

const composer = { name: 'Message' };

test('a message is never lost: as a draft, queued behind a turn, or dropped with it', async () => {
  const { page, model, visit } = await openSite();
  const first = gate();
  model.on('Take your time', [{ text: ['On it.', first] }]);
  model.on('Then this', [{ text: ['Now the second.', gate()] }]);

  await visit('/');
  await page.getByRole('textbox', composer).fill('Take your time');
  await goTo(page, 'Settings');
  await page.reload();
  await goTo(page, 'New task');
  await button(page, 'Send').click();
  const chat = page.getByRole('log');
  await shows(chat, 'On it.');

  await say(page, 'Then this');
  await say(page, 'And lastly');
  await shows(chat, /Then thisQueued.*And lastlyQueued/);
  first.open();
  await shows(chat, /cost 0.0040.*Now the second.*And lastlyQueued/);
  await checkView(page, 'queued');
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
  await checkView(page, 'chat-checkpoint');
  await button(region(page, 'Checkpoint'), 'beta').click();
  await page.getByLabel('Your answer').fill('2.1');
  await page.keyboard.press('Enter');
  await shows(page.getByRole('alert').filter({ hasText: 'release.js:2' }), 'No beta 2.1');
  await checkView(page, 'chat-run-failed');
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
