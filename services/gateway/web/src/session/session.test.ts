import { describe, expect, test } from 'vitest';
import type { SessionEvent, Update } from '@/api/types';
import { emptyChat, foldChat } from './chat';
import { matchCommands } from './commands';
import { applyChange, revisionSteps, stepState } from './plan';

describe('foldChat', () => {
  const events = (...updates: Update[]): SessionEvent[] =>
    updates.map((update, index) => ({ id: index + 1, type: 'session_update', data: { update } }));
  const chunk = (messageId: string, text: string): Update => ({
    sessionUpdate: 'agent_message_chunk',
    messageId,
    content: { text },
  });
  const turn = events(
    { sessionUpdate: 'user_message_chunk', content: { text: 'Hi' } },
    chunk('m1', 'Dropped'),
    { sessionUpdate: 'message_discarded', messageId: 'm1' },
    chunk('m2', 'Hel'),
    chunk('m2', 'lo'),
    {
      sessionUpdate: 'tool_call',
      toolCallId: 'c',
      status: 'pending',
      rawInput: { pattern: '*' },
      _meta: { toolName: 'glob' },
    },
    {
      sessionUpdate: 'tool_call_update',
      toolCallId: 'c',
      status: 'completed',
      toolContent: [{ content: { text: 'a.go' } }],
    },
    { sessionUpdate: 'plan', entries: [{ content: 'Step' }] },
  );

  test('joins chunks, drops a retried message, and completes a tool call', () => {
    expect(foldChat(emptyChat, turn).items).toMatchObject([
      { kind: 'user', text: 'Hi' },
      { kind: 'answer', text: 'Hello' },
      { kind: 'tool', name: 'glob', status: 'completed', input: { pattern: '*' }, output: 'a.go' },
      { kind: 'todos' },
    ]);
  });

  test('gives the same chat however the events are batched', () => {
    for (let cut = 0; cut <= turn.length; cut++) {
      expect(foldChat(foldChat(emptyChat, turn.slice(0, cut)), turn.slice(cut))).toEqual(foldChat(emptyChat, turn));
    }
  });

  test("todos last until the user's next message", () => {
    const chat = foldChat(emptyChat, turn);
    expect(foldChat(chat, events({ sessionUpdate: 'task_notification' })).todos).toHaveLength(1);
    expect(foldChat(chat, turn.slice(0, 1)).todos).toEqual([]);
  });

  test('a queued message waits in sight, and one that is dropped keeps its text', () => {
    const queued = foldChat(emptyChat, [
      { id: 1, type: 'prompt_queued', data: { promptId: 'a', message: 'First' } },
      { id: 2, type: 'prompt_queued', data: { promptId: 'b', message: 'Second' } },
    ]);
    expect(queued.queued.map(({ text }) => text)).toEqual(['First', 'Second']);
    const ended = foldChat(queued, [
      { id: 3, type: 'turn_started', data: { promptId: 'a' } },
      { id: 4, type: 'turn_complete', data: { promptId: 'a', stopReason: 'cancelled' } },
      { id: 5, type: 'turn_complete', data: { promptId: 'b', stopReason: 'cancelled' } },
    ]);
    expect(ended).toMatchObject({ queued: [], items: [{ text: 'Stopped' }, { kind: 'dropped', text: 'Second' }] });
  });

  test('an update whose call is on an earlier page is left out', () => {
    expect(foldChat(emptyChat, turn.slice(6, 7)).items).toEqual([]);
  });
});

test('a change replaces agents by id, and a whole view replaces everything', () => {
  const first = applyChange(undefined, { whole: true, plan: { id: 'p' }, agents: [{ id: 'a', startTime: 1 }] });
  const second = applyChange(first, {
    agents: [
      { id: 'a', startTime: 1, error: 'e' },
      { id: 'b', startTime: 2 },
    ],
  });
  expect(second).toMatchObject({ plan: { id: 'p' }, agents: [{ id: 'b' }, { id: 'a', error: 'e' }] });
  expect(applyChange(second, { whole: true })).toEqual({ agents: [], deliverables: [] });
});

test('a step whose agent failed reads as needing attention, unless another runs', () => {
  expect(stepState({ status: 'STEP_STATUS_READY', needsAttention: true })).toBe('attention');
  expect(stepState({ status: 'STEP_STATUS_RUNNING', needsAttention: true })).toBe('running');
});

test("a revision's step sits after its longest chain", () => {
  const entry = (id: string, ...blockedBy: string[]) => ({ _meta: { qwenTodo: { id, blockedBy } } });
  const steps = revisionSteps([entry('d', 'a', 'c'), entry('c', 'a'), entry('a'), entry('b', 'unknown')]);
  expect(steps.map(({ column }) => column)).toEqual([2, 1, 0, 0]);
});

test('commands match while the name is being typed, the closest first', () => {
  const commands = [{ name: 'deep-review' }, { name: 'reviewer' }, { name: 'review' }, { name: 'help' }];
  expect(matchCommands(commands, '/Review').map(({ name }) => name)).toEqual(['review', 'reviewer', 'deep-review']);
  expect(['/review ', 'review', ''].flatMap((text) => matchCommands(commands, text))).toEqual([]);
});
