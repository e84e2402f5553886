import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Page } from 'playwright-core';
import { expect, test } from 'vitest';
import type { CreateTokenResponse } from '@/api/types';
import { button, checkView, gone, goTo, openSidebar, openSite, region, runStatus, say, shows, startRun } from './site';

const toggle = (page: Page, name: string) => page.getByRole('switch', { name });
const modesOf = (page: Page, label: string) => page.getByLabel(label).locator('option').allTextContents();

test('what the operator fixed shows as fixed, and by what, wherever it matters', async () => {
  const { page, model, home, visit } = await openSite({
    system: { experimental: { sessionWorkflow: true }, skein: { limits: { approvalMode: 'auto-edit' } } },
    systemDefaults: { tools: { workflowsEnabled: true } },
    env: { QWEN_CODE_WORKFLOW_NAME_ONLY: '1' },
  });
  model.on('Improvise', [{ calls: [['workflow', { script: 'return 1' }]] }, { text: 'I may not.' }]);
  const reason = /Saved workflows only.*the variable QWEN_CODE_WORKFLOW_NAME_ONLY/;

  await visit('/workflows');
  await shows(page.getByRole('main'), reason);
  await goTo(page, 'New task');
  await shows(page.getByRole('main'), 'What should be done', reason);
  expect(await modesOf(page, 'Approval mode')).toEqual(['Ask first', 'Accept edits']);
  await say(page, 'Improvise');
  await shows(page.getByRole('log'), 'The workflow did not start', 'only named workflows may run here');
  await checkView(page, 'locked');

  await goTo(page, 'Settings');
  await shows(region(page, 'Experimental'), /Fixed by the System settings \(.*system\.json\)/);
  await shows(region(page, 'Workflows'), 'Fixed by the variable QWEN_CODE_WORKFLOW_NAME_ONLY');
  expect(await page.locator('[role=switch]:disabled').count()).toBe(2);
  await toggle(page, 'Let the model run workflows').click();
  await shows(region(page, 'Workflows'), 'cannot start workflows either');
  expect(await toggle(page, 'Let the model run workflows').isChecked()).toBe(false);
  expect(readFileSync(join(home, '.qwen/settings.json'), 'utf8')).toMatch(/"workflowsEnabled": ?false/);
  await checkView(page, 'fixed-settings');
});

test('people are given tokens, are offered only what their role allows, and have their spend shown', async () => {
  const { page, model, workspace, save, api, visit } = await openSite();
  save('notes', `await agent('Write the notes', { label: 'notes' });`);
  model.on('Write the notes', [
    { calls: [['write_file', { file_path: 'NOTES.md', content: 'Notes' }]] },
    { calls: [['write_file', { file_path: join(workspace, '../outside.md'), content: 'Notes' }]] },
  ]);
  async function signIn(token: string | undefined, path: string) {
    const window = await page.context().newPage();
    await window.goto(`${path}#token=${token ?? ''}`);
    return window;
  }
  const tokenOf = async (name: string, role: string) =>
    (await api<CreateTokenResponse>('/v1/tokens', { name, role })).secret;

  await visit('/people');
  await button(page, 'New token').click();
  await page.getByLabel('Name').fill('ana');
  await button(page, 'Create').click();
  const secret = await page.locator('pre').textContent();
  await checkView(page, 'people');

  const ana = await signIn(secret ?? '', '/settings');
  await shows(region(ana, 'Workflows'), 'Only an admin can change this');
  expect(await ana.locator('[role=switch]:enabled').count()).toBe(0);
  await goTo(ana, 'Workflows');
  await startRun(ana, 'notes');
  await shows(region(ana, 'Approval'), 'Allow once');
  expect(await button(ana, 'Always allow').count()).toBe(0);

  for (const [name, role, runButtons] of [
    ['ben', 'ROLE_MEMBER', 1],
    ['vi', 'ROLE_VIEWER', 0],
  ] as const) {
    const other = await signIn(await tokenOf(name, role), ana.url());
    await shows(region(other, 'Approval'), 'Only whoever started the run');
    expect(await button(other, /^(Allow|Refuse|Pause|Stop)/).count()).toBe(0);
    await goTo(other, 'Workflows');
    await shows(other.getByRole('link', { name: 'Source' }));
    expect(await button(other, 'Run notes').count()).toBe(runButtons);
    await other.close();
  }

  await button(ana, 'Allow once').click();
  await shows(region(ana, 'Approval'), 'outside.md', 'only an admin can allow it');
  expect(await button(ana, /^Allow/).count()).toBe(0);
  await button(ana, 'Refuse').click();
  await runStatus(ana, 'Completed with failures');
  await goTo(page, 'Spend');
  await shows(page.getByRole('row', { name: /ana/ }), '4.5k', '0.0120');
  await checkView(page, 'spend');
  await goTo(page, 'People');
  await button(page, /Revoke .* of ana/).click();
  await button(page.getByRole('dialog'), 'Revoke').click();
  await shows(ana.getByRole('heading'), 'Connect to Skein');
});

test('behind a sign-in proxy, a person needs no token', async () => {
  const { page, model } = await openSite({
    flags: ['--auth-proxy', '127.0.0.1', '--auth-proxy-role', 'member'],
    headers: { 'X-Forwarded-User': 'ana' },
  });
  model.on('Hello', [{ text: 'Hi.' }]);
  await page.goto('/');
  await say(page, 'Hello');
  await shows(page.getByRole('log'), 'Hi.');
  await shows(await openSidebar(page), 'ana');
  await goTo(page, 'Settings');
  await shows(page.getByLabel('Theme'));
  await openSidebar(page);
  await gone(button(page, 'Forget').or(page.getByRole('link', { name: 'People' })));
});
