import { expect, test } from 'vitest';
import { gate } from './model';
import { askForPlan, planSettings, proposal } from './plan';
import { button, doubleClick, gone, openSite, region, runStatus, say, shows, startRun } from './site';

test('a double click on Pause does not stop the run', async () => {
  const { page, model, save, visit } = await openSite();
  const thinking = gate();
  save('slow', `await agent('Think', { label: 'thinker' });`);
  model.on('Think', [{ text: [thinking], calls: [['glob', { pattern: '*' }]] }]);
  await visit('/workflows');
  await startRun(page, 'slow');
  await expect.poll(() => model.count('Think')).toBe(1);
  const posts: string[] = [];
  page.on('request', (request) => request.method() === 'POST' && posts.push(request.url().replace(/.*\//, '')));

  await doubleClick(button(page, 'Pause'), button(page, 'Stop'));
  thinking.open();
  await runStatus(page, 'Paused');
  expect(posts).toEqual(['pause']);
  await shows(button(page, /^Paused thinker/));
});

test('a double click on Send does not stop the turn, nor does one on Approve or Allow turn on planning', async () => {
  const { page, model, visit } = await openSite({ settings: planSettings });
  const rest = gate();
  model.on('Plan the check', [...proposal, { text: 'Under way.' }]);
  model.on('Go on', [
    { text: [rest], calls: [['write_file', { file_path: 'a.txt', content: 'A' }]] },
    { text: 'Finished.' },
  ]);
  await visit('/');
  await askForPlan(page, 'Plan the check');
  const planButton = button(page, 'Plan & Review');
  await doubleClick(button(page, /^Approve/), planButton.and(page.locator('[aria-pressed=false]')));
  await shows(page.getByRole('log'), 'Under way.');
  expect(await planButton.getAttribute('aria-pressed')).toBe('false');

  await gone(button(page, 'Stop'));
  await page.getByRole('textbox', { name: 'Message' }).fill('Go on');
  await doubleClick(button(page, 'Send'), button(page, 'Stop'));
  rest.open();
  await shows(region(page, 'Approval'));
  await doubleClick(button(page, 'Allow once'), planButton);
  await shows(page.getByRole('log'), 'Finished.');
  expect(await planButton.getAttribute('aria-pressed')).toBe('false');
});

test('a message goes out under the mode that is shown, after a failed switch and a reload too', async () => {
  const { page, model, read, visit } = await openSite({
    settings: { ...planSettings, tools: { approvalMode: 'yolo' } },
  });
  model.on('Hello', [{ text: 'Hi.' }]);
  model.on('Rewrite', [
    { calls: [['read_file', { file_path: 'README.md' }]] },
    { calls: [['write_file', { file_path: 'README.md', content: 'Lost.' }]] },
    { text: 'That is all.' },
  ]);
  await visit('/');
  await say(page, 'Hello');
  await shows(page.getByRole('log'), 'Hi.');

  await page.route('**/approval-mode', (route) => route.abort());
  await button(page, 'Plan & Review').click();
  await shows(page.getByRole('main'), 'not in force yet');
  await page.getByRole('textbox', { name: 'Message' }).fill('Rewrite');
  await page.reload();
  await button(page, 'Send').click();
  await shows(page.getByRole('log'), 'That is all.');
  expect(read('README.md')).toContain('# Lantern');
  await gone(region(page, 'Approval'));
});

test('a message whose reply is lost runs once, and leaves the box', async () => {
  const { page, model, api, visit } = await openSite();
  model.on('First', [{ text: 'One.' }]);
  model.on('Second', [{ text: 'Two.' }]);
  const loseReplies = () => page.route('**/prompt', (route) => route.fetch().then(() => route.abort()));
  const message = page.getByRole('textbox', { name: 'Message' });

  await visit('/');
  await loseReplies();
  await say(page, 'First');
  await shows(page.getByRole('alert'), 'will not run twice');
  await page.unrouteAll();
  await page.reload();
  await button(page, 'Send').click();
  await shows(page.getByRole('log'), 'One.');

  await loseReplies();
  await say(page, 'Second');
  await shows(page.getByRole('log'), 'Two.');
  await expect.poll(() => message.inputValue()).toBe('');
  await page.unrouteAll({ behavior: 'wait' });
  expect([model.count('First'), model.count('Second')]).toEqual([1, 1]);
  expect((await api<{ sessions: object[] }>('/v1/sessions')).sessions).toHaveLength(1);
});
