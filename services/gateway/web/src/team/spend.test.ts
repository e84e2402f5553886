import { expect, test } from 'vitest';
import { lastDays, totalsBy } from './spend';

test('rows are summed by name, the dearest first', () => {
  const rows = [
    { person: 'ana', inputTokens: '100', outputTokens: '10', cost: 1 },
    { person: 'bo', inputTokens: '5', cost: 3, reusedTokens: '50', reusedCost: 0.5 },
    { person: 'ana', outputTokens: '1', cost: 0.25 },
  ];
  expect(totalsBy(rows, (row) => row.person ?? '')).toEqual([
    { name: 'bo', tokens: 5, cost: 3, reusedTokens: 50, reusedCost: 0.5 },
    { name: 'ana', tokens: 111, cost: 1.25, reusedTokens: 0, reusedCost: 0 },
  ]);
});

test('days are in UTC, and cross the end of a month', () => {
  expect(lastDays(3, Date.parse('2027-03-01T23:30:00Z'))).toEqual(['2027-02-27', '2027-02-28', '2027-03-01']);
});
