import { createHmac } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { TOKEN } from './server';
import { button, checkView, gone, goTo, MARKUP, openSite, region, runStatus, shows, startRun, tab } from './site';

test('a schedule is added, its edited script is confirmed, and an answer resumes its run', async () => {
  const { page, save, visit } = await openSite();
  save('audit', `return 'old';\n`);
  await visit('/triggers');
  await button(page, 'New trigger').click();
  await page.getByLabel('Name', { exact: true }).fill('nightly');
  await page.getByRole('combobox', { name: 'Workflow' }).selectOption('audit');
  await page.getByLabel('Cron expression').fill('0 25 * * *');
  await button(page, 'Create').click();
  await shows(page.getByRole('alert'), 'is not a cron expression');
  await page.getByLabel('Cron expression').fill('0 3 29 2 *');
  await checkView(page, 'trigger-new');
  await button(page, 'Create').click();
  const card = region(page, 'nightly');
  await shows(card, 'Next', /Feb 2[89]|Mar 1/, 'It has not fired yet');

  save('audit', `// ${MARKUP}\nreturn await checkpoint('Go on?', { choices: ['surely'] });\n`);
  await button(card, 'Review').click();
  await shows(page.getByRole('group', { name: 'The edit to the script' }), MARKUP, `return 'old'`);
  await checkView(page, 'trigger-review');
  await button(page, 'Confirm').click();
  await gone(button(card, 'Review'));

  await button(card, 'Run now').click();
  await runStatus(page, 'Paused');
  await button(region(page, 'Checkpoint'), 'surely').click();
  await runStatus(page, 'Completed');
  await tab(page, 'Result').click();
  await shows(page.getByRole('tabpanel'), 'surely');

  await goTo(page, 'Triggers');
  await shows(card.getByRole('listitem'), 'by hand', 'Completed');
  await button(card, 'Pause').click();
  await shows(card, 'Paused');
  await button(card, 'Delete trigger').click();
  await button(page.getByRole('dialog'), 'Delete').click();
  await shows(page.getByRole('main'), 'There are no triggers yet');
});

test("a webhook's run raises a browser notification, and an imported run none", async () => {
  const { page, save, visit } = await openSite();
  save('greet', `return 'hello';`);
  save('review', `return args.number;`);
  // A headless browser shows no notification, and refuses the permission.
  const raised: string[][] = [];
  await page.exposeFunction('raised', (...words: string[]) => raised.push(words));
  await page.addInitScript(`window.Notification = class {
    static requestPermission = async () => 'granted';
    constructor(title, { body }) { raised(title, body); }
  }`);
  await visit('/workflows');
  await startRun(page, 'greet');
  await runStatus(page, 'Completed');
  const [file] = await Promise.all([page.waitForEvent('download'), button(page, 'Export run').click()]);
  await button(page, 'Delete run').click();
  await button(page.getByRole('dialog'), 'Delete').click();
  await shows(page.getByRole('tabpanel'), 'No run has ended yet');

  await goTo(page, 'Triggers');
  const watching = page.waitForResponse(/watch\/runs.*since/);
  await page.getByLabel(/Notify me/).click();
  await watching;
  await page.request.post('/v1/runs/import', {
    headers: { authorization: `Bearer ${TOKEN}` },
    data: readFileSync(await file.path()),
    failOnStatusCode: true,
  });
  await button(page, 'New trigger').click();
  await page.getByLabel('Name', { exact: true }).fill('pulls');
  await page.getByRole('combobox', { name: 'Workflow' }).selectOption('review');
  await page.getByRole('combobox', { name: 'Fires' }).selectOption('webhook');
  await button(page, 'Create').click();

  const secret = (await page.getByText(/^whsec_/).innerText()).trim();
  const body = '{"number": 7}';
  const signature = `sha256=${createHmac('sha256', secret).update(body).digest('hex')}`;
  const address = await page.getByText(/\/hooks\/trg_/).innerText();
  const reply = await fetch(address, { method: 'POST', body, headers: { 'x-hub-signature-256': signature } });
  expect(reply.status).toBe(202);
  await shows(region(page, 'pulls').getByRole('listitem'), 'webhook', 'Completed');
  await checkView(page, 'triggers');
  await expect.poll(() => raised).toEqual([['review', 'Completed']]);
});
