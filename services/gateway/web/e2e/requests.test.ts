import { join } from 'node:path';
import { expect, test } from 'vitest';
import { gate } from './model';
import { askForPlan, planSettings, proposal } from './plan';
import { button, checkView, gone, openSite, region, say, shows, startRun } from './site';

test('an approval shows the whole diff against the disk, and so does the transcript', async () => {
  const { page, model, workspace, write, read, visit } = await openSite();
  write('list.txt', 'apple\npear\napple\nplum\napple\n');
  const long = Array.from({ length: 2100 }, (_, index) => `Line ${index} of a file that is long to read.`).join('\n');
  const file = (name: string) => join(workspace, name);
  model.on('Tidy', [
    { calls: [['read_file', { file_path: file('list.txt') }]] },
    { calls: [['edit', { file_path: file('list.txt'), old_string: 'apple', new_string: 'fig', replace_all: true }]] },
    { calls: [['write_file', { file_path: file('list.txt'), content: 'fig\npear\n' }]] },
    { calls: [['write_file', { file_path: file('list.txt'), content: '' }]] },
    { calls: [['write_file', { file_path: file('long.txt'), content: long }]] },
    { calls: [['run_shell_command', { command: 'curl http://localhost:1/', is_background: true }]] },
  ]);

  await visit('/');
  await say(page, 'Tidy');
  const approval = region(page, 'Approval');
  await shows(approval, 'lantern', 'Changes list.txt (+3 -3)');
  expect(await approval.getByRole('insertion').allTextContents()).toEqual(['fig', 'fig', 'fig']);
  await checkView(page, 'edit-approval');
  await button(page, 'Allow once').click();

  await shows(approval, 'list.txt (+0 -3)');
  expect(await approval.getByRole('deletion').allTextContents()).toEqual(['fig', 'plum', 'fig']);
  await button(page, 'Refuse').click();

  await shows(approval, 'Empties list.txt');
  expect(await approval.getByRole('deletion').count()).toBe(5);
  await button(page, 'Refuse').click();

  await button(approval, /Show more/).click();
  await button(approval, /Show more \(101 lines|Show more \(102 lines/).click();
  await approval.getByText('Line 2099 of').click();
  await button(page, 'Refuse').click();
  await shows(approval, 'curl', /background/i);

  await page.getByRole('log').locator('summary', { hasText: 'Edit' }).click();
  await expect.poll(() => page.getByRole('log').getByRole('deletion').count()).toBe(3);
  expect(read('list.txt')).toBe('fig\npear\nfig\nplum\nfig\n');
});

test('while a request waits, the draft stays, a refusal takes words, and the turn can be stopped', async () => {
  const { page, model, visit } = await openSite({ settings: planSettings });
  const asking = gate();
  const heard: (string | undefined)[] = [];
  model.on('Plan the check', ({ turn, latest }) => {
    heard.push(latest);
    return turn === 1 ? { ...proposal[1], text: [asking] } : (proposal[turn % 2] ?? {});
  });

  await visit('/');
  await askForPlan(page, 'Plan the check');
  await shows(page.getByRole('log'), 'independently');
  const message = page.getByRole('textbox', { name: 'Message' });
  await message.pressSequentially('Half a');
  asking.open();
  await shows(region(page, 'Plan review'));
  await page.keyboard.type(' thought');
  expect(await message.inputValue()).toBe('Half a thought');
  await checkView(page, 'plan-review-with-draft');

  await page.getByLabel('What should change?').fill('Skip the summary');
  await button(page, 'Keep planning').click();
  await expect.poll(() => heard[2]).toContain('Skip the summary');
  await shows(page.getByRole('log'), /Plan sent back.*Propose plan/);
  await shows(region(page, 'Plan review'));
  await button(page, 'Stop').click();
  await gone(region(page, 'Plan review'));
  await shows(page.getByRole('log'), 'Stopped');
});

test.for(['its page', 'the chat'])(
  "in %s, a run's open requests show their deadlines, and are answered in any order",
  async (place) => {
    const { page, model, save, read, visit } = await openSite({ settings: { tools: { workflowsEnabled: true } } });
    save(
      'busy',
      `return parallel([() => checkpoint('Ship it?'), ...['a', 'b'].map((name) => () => agent('Write ' + name, { label: name }))]);`,
    );
    const heard: (string | undefined)[] = [];
    model.on('Write ', ({ prompt, turn, latest }) => {
      heard.push(latest);
      const file_path = `${prompt.slice(-1)}.txt`;
      return turn === 0 ? { calls: [['write_file', { file_path, content: prompt }]] } : { text: 'Done.' };
    });
    model.on('', [{ text: 'Noted.' }]);

    if (place === 'the chat') {
      await visit('/');
      await say(page, '/busy ');
      await button(page, 'Allow once').click();
    } else {
      await visit('/workflows');
      await startRun(page, 'busy');
    }
    const open = page.getByRole('group', { name: 'Open requests' });
    await expect.poll(() => open.getByRole('timer').count()).toBe(2);
    await button(open, /Ship it/).click();
    await page.getByLabel('Your answer').fill('Not yet');
    await shows(button(open, /b\.txt/), /\d+:\d\d left/);
    await button(open, /b\.txt/).click();
    await checkView(page, `open-requests-in-${place.slice(4)}`);
    await button(page, 'Allow once').click();
    await gone(button(open, /b\.txt/));
    await button(open, /a\.txt/).click();
    await region(page, 'Approval').getByLabel('Why not?').fill('It is generated');
    await page.keyboard.press('Enter');
    await button(page, 'Answer').click();
    await shows(page.getByRole('main'), 'Completed with failures');
    expect(read('b.txt')).toBe('Write b');
    expect(heard.join()).toContain('It is generated');
  },
);
