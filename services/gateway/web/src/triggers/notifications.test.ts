import { expect, test, vi } from 'vitest';
import type { Run } from '@/api/types';
import { newsReader } from './notifications';

// These need a browser's window.
vi.mock('@/lib/storage', () => ({ shareAcrossTabs: (store: unknown) => store }));
vi.mock('@/api/workspace', () => ({}));
vi.mock('@/api/stream', () => ({}));
vi.mock('@/api/http', () => ({}));

const since = Date.parse('2026-03-01T12:00:00Z');
const completed = (endTime: string): Run => ({ id: 'a', attempt: 1, status: 'RUN_STATUS_COMPLETED', endTime });

test('the end of a run is told once, even if the run was never seen live', () => {
  const newsOf = newsReader();
  expect(newsOf(completed('2026-03-01T12:00:05Z'), since)).toBe('Completed');
  expect(newsOf(completed('2026-03-01T12:00:05Z'), since)).toBeUndefined();
});

test('the end of a run that was seen live is told, however late it is heard of', () => {
  const newsOf = newsReader();
  expect(newsOf({ id: 'a', attempt: 1, status: 'RUN_STATUS_RUNNING' }, since)).toBeUndefined();
  expect(newsOf(completed('2026-03-01T11:00:00Z'), since)).toBe('Completed');
});

test('a run that stopped earlier is no news, nor is its open question', () => {
  const old = completed('2026-03-01T11:00:00Z');
  expect(newsReader()(old, since)).toBeUndefined();
  expect(newsReader()({ ...old, status: 'RUN_STATUS_PAUSED', requests: [{ id: 'q' }] }, since)).toBeUndefined();
});

test('an imported run is no news however lately it ended, but the end of its resume is', () => {
  const newsOf = newsReader();
  const imported = { ...completed('2026-03-01T12:00:05Z'), importedAttempt: 1 };
  expect(newsOf(imported, since)).toBeUndefined();
  expect(newsOf({ ...imported, attempt: 2 }, since)).toBe('Completed');
});
