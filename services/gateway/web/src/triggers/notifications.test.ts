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

test('an imported run is no news, nor is its open question', () => {
  const imported = completed('2026-03-01T11:00:00Z');
  expect(newsReader()(imported, since)).toBeUndefined();
  expect(newsReader()({ ...imported, status: 'RUN_STATUS_PAUSED', requests: [{ id: 'q' }] }, since)).toBeUndefined();
});

test('the end of a run that was seen live is told, however late it is heard of', () => {
  const newsOf = newsReader();
  expect(newsOf({ id: 'a', attempt: 1, status: 'RUN_STATUS_RUNNING' }, since)).toBeUndefined();
  expect(newsOf(completed('2026-03-01T11:00:00Z'), since)).toBe('Completed');
});
