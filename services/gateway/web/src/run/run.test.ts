import { describe, expect, test } from 'vitest';
import type { Call } from '@/api/types';
import { pairCalls } from '@/workflows/pairCalls';
import { arrange } from './columns';
import { applyEvents, callNews, capReached, runSpan, runState, type RunView } from './model';

describe('applyEvents', () => {
  const view: RunView = { run: { attempt: 1 }, calls: [{ id: 1 }, { id: 4 }], logs: [{ text: 'a' }] };

  test('replaces calls, keeps them in order, and leaves the others alone', () => {
    const next = applyEvents(view, [{ call: { id: 4, turns: 1 } }, { call: { id: 2 } }, { call: { id: 4, turns: 2 } }]);
    expect(next.calls).toEqual([{ id: 1 }, { id: 2 }, { id: 4, turns: 2 }]);
    expect(next.calls[0]).toBe(view.calls[0]);
    expect(next.logs).toBe(view.logs);
  });

  test('a new attempt forgets calls and logs, those of the same batch too', () => {
    const next = applyEvents(view, [
      { call: { id: 5 } },
      { log: { text: 'b' } },
      { run: { attempt: 2 } },
      { call: { id: 1 } },
    ]);
    expect(next).toEqual({ run: { attempt: 2 }, calls: [{ id: 1 }], logs: [] });
  });
});

test('a run that completed with failures does not look like a success', () => {
  expect(runState({ status: 'RUN_STATUS_COMPLETED', failureCount: 1 })).toBe('partial');
});

test('a structured result reads as a line, and prose is left alone', () => {
  const results = ['{"holds":true,"files":["a.go","b.g', '[1] "Quoted":yes'];
  expect(results.map((result) => callNews({ result }))).toEqual(['holds: true, files: a.go, b.g', '[1] "Quoted":yes']);
});

test("a command's line gives a bad exit code, and what it printed", () => {
  const results = [
    '{"exitCode":128,"stdout":"","stderr":"fatal: no\\n"}',
    '{"exitCode":0,"stdout":"a.go\\nb.g…',
    '{"exitCode":0,"stdout":"","stderr":""}',
  ];
  expect(results.map((result) => callNews({ kind: 'CALL_KIND_EXEC', result }))).toEqual([
    'Exit code 128 · fatal: no',
    'a.go b.g…',
    'No output',
  ]);
});

test('a cap of 0 is none', () => {
  const usage = { inputTokens: '90', outputTokens: '10', cost: 1 };
  expect(
    [{}, { maxCost: 2 }, { maxCost: 1 }, { maxTotalTokens: '100' }].map((caps) => capReached({ caps, usage })),
  ).toEqual([false, false, true, true]);
});

describe('arrange', () => {
  const call = (id: number, phase: string, ...dependsOn: number[]): Call => ({ id, phase, dependsOn });
  const many = (count: number, make: (id: number) => Call) =>
    Array.from({ length: count }, (_, index) => make(index + 1));

  test('a pipeline gets a column for each phase and a row for each item, in whatever order they end', () => {
    const { clusters } = arrange([call(1, 'A'), call(2, 'A'), call(3, 'B', 2), call(4, 'B', 1)]);
    expect(clusters.map(({ id, column }) => [id, column])).toEqual([
      ['1', 0],
      ['2', 0],
      ['4', 1],
      ['3', 1],
    ]);
  });

  test('a loop returns to a phase in a new band, and a chain widens its band', () => {
    const { bands } = arrange([call(1, 'Fix'), call(2, 'Fix', 1), call(3, 'Test', 2), call(4, 'Fix', 3)]);
    expect(bands.map(({ title, column, span }) => [title, column, span])).toEqual([
      ['Fix', 0, 2],
      ['Test', 2, 1],
      ['Fix', 3, 1],
    ]);
  });

  test.each<[string, Call[]]>([
    ['a fan-out', many(5000, (id) => call(id, 'A'))],
    ['a chain', many(5000, (id) => call(id, 'A', id - 1))],
    ['a phase for each call', many(5000, (id) => call(id, `P${id}`, id - 1))],
    ['many small phases', many(300, (id) => call(id, `P${Math.floor(id / 10)}`, id - 10))],
  ])('%s stays within 72 cards, loses no call, and points to the right', (_, calls) => {
    const { clusters } = arrange(calls);
    expect(clusters.length).toBeLessThanOrEqual(72);
    expect(clusters.flatMap((cluster) => cluster.calls)).toHaveLength(calls.length);
    const columns = new Map(clusters.map(({ id, column }) => [id, column]));
    for (const { column, after } of clusters) for (const id of after) expect(columns.get(id)).toBeLessThan(column);
  });
});

test('votes with the same answers in another order do not differ, and unlabelled calls pair by their request', () => {
  const call = (id: number, request: string, result: string) => ({
    id,
    label: `agent-${id}`,
    status: 'CALL_STATUS_COMPLETED' as const,
    digests: { request, result },
  });
  const pairs = pairCalls(
    [call(1, 'vote', 'yes'), call(2, 'vote', 'no'), call(3, 'sum', 'tie')],
    [call(1, 'sum', 'draw'), call(2, 'vote', 'no'), call(3, 'vote', 'yes')],
  );
  expect(pairs.map(({ a, b, differs }) => [a?.id, b?.id, differs])).toEqual([
    [1, 3, false],
    [2, 2, false],
    [3, 1, true],
  ]);
});

test("a run's time covers all its attempts, and not the time between them", () => {
  const run = { attemptTime: '2026-01-01T10:00:00Z', endTime: '2026-01-01T10:00:02Z', earlierMillis: '5000' };
  const { start = 0, end = 0 } = runSpan(run);
  expect(end - start).toBe(7000);
});

test('calls pair by label, and repeats by order', () => {
  const pairs = pairCalls(
    [
      { id: 1, label: 'x' },
      { id: 2, label: 'x' },
    ],
    [
      { id: 1, label: 'y' },
      { id: 2, label: 'x' },
    ],
  );
  expect(pairs.map(({ title, a, b }) => [title, a?.id, b?.id])).toEqual([
    ['x', 1, 2],
    ['x', 2, undefined],
    ['y', undefined, 1],
  ]);
});
