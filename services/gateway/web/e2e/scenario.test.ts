import { join } from 'node:path';
import { expect, test } from 'vitest';
import { gate } from './model';
import { askForPlan, explore, proposal, steps, todos } from './plan';
import {
  button,
  checkView,
  gone,
  goTo,
  MARKUP,
  onPhone,
  openSite,
  pressCard,
  query,
  region,
  runStatus,
  shows,
  startRun,
  tab,
  uncoverPage,
} from './site';

test('a plan is approved, followed, and reopened after a restart', async () => {
  const { page, model, workspace, visit, restart } = await openSite();
  const [readme, manifest] = [gate(), gate()];
  model.on('Check that the README', [
    ...proposal,
    {
      text: 'Starting both inspections.',
      calls: [
        todos(0, 2),
        explore('Read the README', 'Describe the README.', 'inspect-readme'),
        explore('Read the manifest', 'Describe the manifest.', 'inspect-package'),
      ],
    },
    {
      calls: [
        todos(3, 1),
        ['write_file', { file_path: join(workspace, 'summary.html'), content: '<h1>They disagree on Node</h1>' }],
      ],
    },
    { calls: [todos(4, 0)] },
    {
      text: 'They disagree on one point:\n\n| File | Node |\n|---|---|\n| `README.md` | 18 |\n| `package.json` | 20 or later |',
    },
  ]);
  const read = (file: string) => ({ calls: [['read_file', { file_path: join(workspace, file) }] as [string, object]] });
  model.on('Describe the README.', [
    read('README.md'),
    { text: ['Lantern is a static site generator.', readme, ' It asks for Node 18.'] },
  ]);
  model.on('Describe the manifest.', [read('package.json'), { text: [manifest, 'It asks for Node 20.'] }]);

  // The setting is under Experimental, and is all that Plan & Review needs.
  await visit('/settings');
  const setting = region(page, 'Experimental').getByRole('switch', { name: 'Session Workflow Plan & Review' });
  await Promise.all([page.waitForResponse((response) => response.request().method() === 'POST'), setting.click()]);
  await checkView(page, 'settings');
  await goTo(page, 'New task');
  await page.getByLabel('Approval mode').selectOption('Accept edits');
  await expect.poll(() => page.getByLabel('Approval mode').inputValue()).toBe('auto-edit');
  await checkView(page, 'new-task');

  // The approval shows in chat, with the plan's text and graph.
  await askForPlan(page, 'Check that the README matches package.json');
  const review = region(page, 'Plan review');
  await shows(review, 'side by side', ...steps.map((step) => step.content));
  await expect.poll(() => review.locator('.thread').count()).toBe(3);
  await checkView(page, 'plan-review');
  // A waiting request does not lock the view.
  await button(page, 'Workflow').click();
  const panel = page.getByRole('complementary', { name: 'Details' });
  await shows(region(panel, 'Summary'), '0 of 4 steps', 'Not approved yet');
  await button(panel, 'Hide panel').click();

  // Approval starts both agents at once, with no further question.
  await button(review, 'Approve · Accept edits').click();
  await expect.poll(() => [model.count('Describe the README.'), model.count('Describe the manifest.')]).toEqual([2, 2]);
  const message = page.getByRole('textbox', { name: 'Message' });
  await message.fill('A draft that outlasts the canvas');
  await button(page, /Step 1 \/ 4/).click();
  await shows(region(panel, 'Summary'), 'Running', '2 active agents');

  // A step shows its dependencies, and its agent with live usage.
  const selected = region(panel, 'Selected step');
  await button(region(panel, 'Steps'), /Compare the findings/).click();
  await shows(selected.getByRole('group', { name: 'Depends on' }), 'Inspect the README', 'Inspect package.json');
  await shows(selected.getByRole('group', { name: 'Unblocks' }), 'Write the summary');
  expect(query(page, 'step')).toBe('compare-findings');
  await button(selected, /Inspect the README/).click();
  const agent = button(selected, /Read the README/);
  await shows(agent, '1 tool call', '1.5k tokens', /[1-9]\d* s/);
  await checkView(page, 'inspector');

  // The agent's transcript opens in a sibling tab, and streams.
  await agent.click();
  await shows(panel.getByRole('tabpanel', { name: 'Read the README' }), 'README.md', 'static site generator', 'Stop');
  await checkView(page, 'agent');
  readme.open();
  await shows(panel.getByRole('tabpanel'), 'It asks for Node 18.', 'Completed', '3k tokens');
  await tab(panel, 'Workflow').click();

  // The canvas shares its selection with the inspector, and has a place in the history.
  await button(panel, 'Expand dependency graph').click();
  const graph = page.getByRole('group', { name: 'Dependency graph' });
  await pressCard(page, /Compare the findings/);
  await shows(selected.getByRole('heading', { name: '3. Compare the findings' }));
  expect(query(page, 'view')).toBe('cockpit');
  expect(await graph.locator('.thread.lit').count()).toBe(3);
  await gone(region(panel, 'Steps'));
  await checkView(page, 'canvas');
  await page.goBack();
  await shows(region(panel, 'Steps'));
  await shows(selected.getByRole('heading', { name: '3. Compare the findings' }));
  await uncoverPage(page);
  await expect.poll(() => message.inputValue()).toBe('A draft that outlasts the canvas');
  await page.goForward();
  await button(page, 'Chat').click();

  manifest.open();
  await shows(page.getByRole('log').getByRole('table'), '20 or later');
  await gone(button(page, /Step \d/));
  await button(page, 'Workflow').click();
  await shows(region(panel, 'Summary'), 'Completed', '100%');
  await button(region(panel, 'Deliverables'), /summary\.html/).click();
  await shows(panel.getByRole('tabpanel'), '<h1>They disagree on Node</h1>');
  await shows(panel.frameLocator('iframe').getByRole('heading'), 'They disagree on Node');
  await checkView(page, 'finished');

  // After a restart, a new browser tab goes straight to the graph.
  const session = new URL(page.url()).pathname;
  await page.evaluate(() => {
    sessionStorage.clear();
    localStorage.clear();
  });
  await page.goto('about:blank');
  await restart();
  await visit(`${session}?view=cockpit`);
  await shows(button(graph, /Inspect the README/), 'Completed', 'Read the README');
  expect(await button(graph, /Completed/).count()).toBe(4);
  expect(Object.fromEntries(new URL(page.url()).searchParams)).toEqual({ view: 'cockpit', workspace });
  await button(selected, /Read the README.*3k tokens/).click();
  await shows(panel.getByRole('tabpanel'), 'It asks for Node 18.');
  await button(page, 'Chat').click();
  await shows(page.getByRole('log'), 'They disagree on one point');
  await page.reload();
  await shows(button(page, 'Workflow'));
  if (onPhone) await button(page, 'Show panel').click();
  await shows(panel.getByRole('tabpanel', { name: 'Read the README' }), 'It asks for Node 18.');
});

const audit = `export const meta = {
  name: 'audit',
  description: 'Survey each area of the project, check the findings, and report.',
  phases: [{ title: 'Survey' }, { title: 'Verify' }, { title: 'Report' }],
};
log(args.note);
const findings = await pipeline(
  args.areas,
  (area) => agent('Survey ' + area, { label: 'survey ' + area, phase: 'Survey' }),
  (found, area) => agent('Verify: ' + found, { label: 'verify ' + area, phase: 'Verify' }),
);
const report = await agent('Report on ' + findings.join(' '), { label: 'report ' + args.note, phase: 'Report' });
if (report === null) throw new Error('There is no report.');
return { areas: args.areas, report };
`;

test('a saved workflow is started with args, paused, resumed and retried', async () => {
  const { page, model, workspace, save, visit } = await openSite();
  const slow = gate();
  save('audit', audit);
  model.on('Verify: ', [{ text: 'Confirmed against the source.' }]);
  model.on('Report on ', [{ error: 'The report was rejected.' }]);
  model.on('Survey docs', [
    { text: 'I will start with the README.', calls: [['read_file', { file_path: join(workspace, 'README.md') }]] },
    { text: [slow, 'The README names an old Node.'] },
  ]);
  model.on('Survey ', ({ prompt }) => ({ text: `Two problems in the ${prompt.slice('Survey '.length)}.` }));

  await visit('/workflows');
  await shows(page.getByRole('tabpanel'), 'Survey each area', 'Verify');
  await button(page, 'Run audit').click();
  await page.getByLabel('Args').fill('{ areas');
  await shows(page.getByRole('dialog'), 'This is not JSON');
  expect(await button(page, 'Start run').isDisabled()).toBe(true);
  await checkView(page, 'run-dialog');
  await page.keyboard.press('Escape');
  await startRun(page, 'audit', { Args: JSON.stringify({ areas: ['parser', 'docs', 'build'], note: MARKUP }) });
  const run = new URL(page.url()).pathname;

  const graph = page.getByRole('group', { name: 'Run graph' });
  await shows(button(graph, /verify build/), 'Confirmed');
  await shows(button(graph, /verify parser/), 'Confirmed');
  await pressCard(page, /survey docs/);
  const panel = page.getByRole('complementary', { name: 'Agent' });
  await shows(panel, 'Running', 'I will start with the README.', '1.5k', '0.0040');
  await expect.poll(() => model.count('Survey docs')).toBe(2);
  await checkView(page, 'run');

  await uncoverPage(page);
  await button(page, 'Pause').click();
  await runStatus(page, 'Pausing');
  slow.open();
  await runStatus(page, 'Paused');
  if (onPhone) await pressCard(page, /survey docs/);
  await shows(region(panel, 'Result'), 'The README names an old Node.');
  await button(panel, 'Close agent').click();
  await goTo(page, 'Workflows');
  await tab(page, 'Running 1').click();
  await page.getByRole('link', { name: /audit/ }).click();

  await button(page, 'Resume').click();
  await runStatus(page, 'Failed');
  await shows(page.getByRole('alert'), 'There is no report.');
  await tab(page, 'Failures').click();
  await shows(page.getByRole('tabpanel'), `report ${MARKUP}`, 'The report was rejected.');
  await checkView(page, 'run-failed');

  model.on('Report on ', [{ text: `Five problems. ${MARKUP}` }]);
  await button(page, 'Retry').click();
  await runStatus(page, 'Completed');
  expect(new URL(page.url()).pathname).toBe(run);
  expect([model.count('Survey '), model.count('Verify: ')]).toEqual([4, 3]);
  await tab(page, 'Result').click();
  await shows(page.getByRole('tabpanel'), '"parser"', 'Five problems. <img');
  await tab(page, 'Logs').click();
  await shows(page.getByRole('log'), MARKUP);
  await tab(page, 'Timeline').click();
  await shows(page.getByRole('option', { name: /survey docs/ }), 'Reused');
  await page.getByRole('option', { name: /report/ }).click();
  await page.reload();
  await shows(panel, 'Why it ran in this attempt', `Five problems. ${MARKUP}`);
  expect(await page.locator('#markup').count()).toBe(0);
  await checkView(page, 'timeline');
  await button(panel, 'Close agent').click();

  await button(page, 'Rerun').click();
  await page.waitForURL((address) => address.pathname !== run);
  await runStatus(page, 'Completed');
  await visit('/workflows');
  await shows(tab(page, 'History 2'));
  await checkView(page, 'workflows');
  await tab(page, 'History 2').click();
  for (const box of await page.getByRole('checkbox').all()) await box.check();
  await checkView(page, 'history');
  await button(page, 'Compare runs').click();
  await shows(page.getByRole('row', { name: 'Agents (differs)' }), '6 reused');
  await checkView(page, 'compare');
});
