import { expect, test } from 'vitest';
import type { Reply } from './model';
import { askForPlan, explore, planSettings, proposal, steps, todos } from './plan';
import { button, checkView, gone, MARKUP, openSite, region, say, shows, uncoverPage } from './site';

test('a failed agent needs attention, and a plan that changes says so', async () => {
  const { page, model, visit } = await openSite({ settings: planSettings });
  model.on('Plan the check', [
    ...proposal,
    { calls: [explore(`Reader ${MARKUP}`, 'Describe the README.', 'inspect-readme')] },
    { calls: [todos(0, 0, [...steps, { id: 'extra', content: `Extra ${MARKUP}` }])] },
    { text: `The reader failed. ${MARKUP}` },
  ]);
  model.on('Describe the README.', [{ error: 'The prompt was flagged.' }]);
  model.on('Retry the step "inspect-readme"', [{ text: 'Trying the README again.' }]);

  await visit('/');
  await askForPlan(page, 'Plan the check');
  await button(page, /^Approve/).click();
  await shows(page.getByRole('log'), `The reader failed. ${MARKUP}`, `Reader ${MARKUP}`);
  await button(page, 'Workflow').click();
  await shows(region(page, 'Needs attention'), 'Inspect the README', 'The prompt was flagged.');
  await shows(region(page, 'Summary'), 'Needs attention', 'Changed since approval');
  await shows(region(page, 'Steps'), `Extra ${MARKUP}`);
  await checkView(page, 'attention');
  await button(page, 'Ask to retry').click();
  await uncoverPage(page);
  await shows(page.getByRole('log'), 'Trying the README again.');
  await button(page, 'Workflow').click();
  await button(page, 'Expand dependency graph').click();
  await shows(page.getByRole('group', { name: 'Dependency graph' }), `Extra ${MARKUP}`);
  expect(await page.locator('#markup').count()).toBe(0);
});

test('a plan that is sent back is gone, and attention ends with one retry that succeeds', async () => {
  const { page, model, visit } = await openSite({ settings: planSettings });
  const revised = [{ id: 'only', content: 'Only read the README' }];
  model.on('Plan the check', [
    ...proposal,
    { calls: [todos(0, 0, revised)] },
    proposal[1] ?? {},
    { calls: [explore('Reader', 'Describe the README.', 'only')] },
    { text: 'The reader failed.' },
  ]);
  model.on('Describe the README.', [{ error: 'Flagged.' }]);
  model.on('Retry the step', [{ calls: [explore('Second reader', 'Read it again.', 'only')] }, { text: 'It worked.' }]);
  model.on('Read it again.', [{ text: 'It needs Node 18.' }]);
  await visit('/');
  await askForPlan(page, 'Plan the check');
  await page.getByLabel('What should change?').fill('Do less');
  await button(page, 'Keep planning').click();
  await shows(region(page, 'Plan review'), 'plan of 1 step');
  await button(page, /^Approve/).click();
  await shows(page.getByRole('log'), 'The reader failed.');
  await button(page, 'Workflow').click();
  await shows(region(page, 'Summary'), 'Needs attention', '0 of 1 step');

  await button(page, 'Ask to retry').dblclick();
  await expect.poll(() => model.count('Retry the step')).toBe(2);
  await gone(region(page, 'Needs attention'));
  await gone(region(page, 'Summary').getByText('Running'));
  await uncoverPage(page);
  await shows(page.getByRole('log'), 'It worked.');
  await shows(button(page, 'Send'));
  expect(await page.getByRole('log').getByText('Retry the step').count()).toBe(1);
});

test('an agent that cannot start needs attention', async () => {
  const { page, model, visit } = await openSite({ settings: planSettings });
  const task = { description: 'Reader', prompt: 'Read.', todo_id: 'inspect-readme', subagent_type: 'nobody' };
  model.on('Plan the check', [...proposal, { calls: [['agent', task]] }, { text: 'It did not start.' }]);
  await visit('/');
  await askForPlan(page, 'Plan the check');
  await button(page, /^Approve/).click();
  await shows(page.getByRole('log'), 'It did not start.');
  await button(page, 'Workflow').click();
  await shows(region(page, 'Needs attention'), 'Inspect the README', 'nobody');
});

test('steps that were sent back are not approved with a later text, and lend a new list no edges', async () => {
  const { page, model, visit } = await openSite({ settings: planSettings });
  const propose = (plan: string): Reply => ({ calls: [['exit_plan_mode', { plan }]] });
  const unlinked = steps.map(({ id, content }) => ({ id, content }));
  model.on('Plan the check', [
    ...proposal,
    propose('Only the text.'),
    { calls: [todos(0, 0, unlinked)] },
    propose('Unlinked.'),
  ]);
  await visit('/');
  await askForPlan(page, 'Plan the check');
  const review = region(page, 'Plan review');
  await page.getByLabel('What should change?').fill('Reword it');
  await button(review, 'Keep planning').click();
  await shows(review, 'Only the text.', 'Approve this plan?');
  await page.getByLabel('What should change?').fill('List the steps');
  await button(review, 'Keep planning').click();
  await shows(review, 'Unlinked.', 'plan of 4 steps');
  await shows(review.getByRole('group', { name: 'Dependency graph' }), 'Write the summary');
  expect(await review.locator('.thread').count()).toBe(0);
});

test('a plan that is sent back leaves the finished one in the inspector', async () => {
  const { page, model, visit } = await openSite({ settings: planSettings });
  model.on('Plan the check', [...proposal, { calls: [todos(4, 0)] }, { text: 'All done.' }]);
  model.on('Plan more', [
    { calls: [todos(0, 0, [{ id: 'more', content: 'Do more' }])] },
    proposal[1] ?? {},
    { text: 'Dropped.' },
  ]);
  await visit('/');
  await askForPlan(page, 'Plan the check');
  await button(page, /^Approve/).click();
  await shows(page.getByRole('log'), 'All done.');
  await gone(button(page, 'Stop'));
  await askForPlan(page, 'Plan more');
  await page.getByLabel('What should change?').fill('Never mind');
  await button(page, 'Keep planning').click();
  await shows(page.getByRole('log'), 'Dropped.');
  await button(page, 'Workflow').click();
  await shows(region(page, 'Summary'), 'Completed', '4 of 4 steps');
});

test('an ordinary todo list makes no workflow', async () => {
  const { page, model, visit } = await openSite({ settings: planSettings });
  model.on('Keep a list', [{ calls: [todos(1, 1)] }, { text: 'The list is written.' }]);
  model.on('Thanks', [{ text: 'Welcome.' }]);

  await visit('/');
  await say(page, 'Keep a list');
  await shows(page.getByRole('log'), 'The list is written.');
  await button(page, /Step 2 \/ 4/).click();
  await shows(page.getByRole('tooltip'), ...steps.map((step) => step.content));
  expect(await button(page, 'Workflow').or(page.getByRole('complementary')).count()).toBe(0);
  await say(page, 'Thanks');
  await gone(button(page, /Step \d/));

  await visit(`${new URL(page.url()).pathname}?view=cockpit`);
  await shows(page.getByRole('main'), 'This session has no plan yet');
});
