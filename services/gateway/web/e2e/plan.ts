import type { Page } from 'playwright-core';
import type { Reply } from './model';
import { button, say, shows } from './site';

type Call = NonNullable<Reply['calls']>[number];

export const planSettings = { experimental: { sessionWorkflow: true } };

export const steps = [
  { id: 'inspect-readme', content: 'Inspect the README' },
  { id: 'inspect-package', content: 'Inspect package.json' },
  { id: 'compare-findings', content: 'Compare the findings', blockedBy: ['inspect-readme', 'inspect-package'] },
  { id: 'write-summary', content: 'Write the summary', blockedBy: ['compare-findings'] },
];

/** Writes the list with its first steps completed, and the next ones in progress. */
export function todos(completed: number, inProgress: number, list = steps): Call {
  const status = (index: number) =>
    index < completed ? 'completed' : index < completed + inProgress ? 'in_progress' : 'pending';
  return ['todo_write', { todos: list.map((step, index) => ({ ...step, status: status(index) })) }];
}

export function explore(description: string, prompt: string, step: string): Call {
  return ['agent', { description, prompt, todo_id: step, subagent_type: 'Explore', run_in_background: false }];
}

export const proposal: Reply[] = [
  { text: 'The two files can be read independently, so I will give each its own agent.', calls: [todos(0, 0)] },
  {
    calls: [
      [
        'exit_plan_mode',
        {
          plan: 'Read **README.md** and **package.json** side by side, compare what they claim, and write the differences to `summary.html`.',
        },
      ],
    ],
  },
];

export async function askForPlan(page: Page, prompt: string) {
  await button(page, 'Plan & Review').click();
  await shows(button(page, 'Plan & Review').and(page.locator('[aria-pressed=true]')));
  await say(page, prompt);
}
