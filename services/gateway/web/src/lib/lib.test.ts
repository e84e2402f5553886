import { expect, test } from 'vitest';
import { formatCost, formatCount, formatDuration, spellOutControls, toMillis } from './format';
import { indentJson } from './json';

test.each([
  [-5, '0 ms'],
  [999, '999 ms'],
  [9_999, '9.9 s'],
  [59_999, '59 s'],
  [61_000, '1 min 1 s'],
  [7_380_000, '2 h 3 min'],
])('%d ms is %s', (ms, text) => expect(formatDuration(ms)).toBe(text));

test('counts come as numbers, strings or not at all', () => {
  expect([undefined, 950, '1500', '999999'].map(formatCount)).toEqual(['0', '950', '1.5k', '1M']);
});

test('a small cost never reads as zero', () => {
  expect([0, 0.00001, 0.004, 12.345].map(formatCost)).toEqual(['0.00', '<0.0001', '0.0040', '12.35']);
});

test('times come as RFC 3339 or as milliseconds', () => {
  expect(['1970-01-01T00:00:01.500000001Z', 1500, 0, undefined].map(toMillis)).toEqual([
    1500,
    1500,
    undefined,
    undefined,
  ]);
});

test('characters that hide or reorder text are spelt out, and line ends are not', () => {
  expect(spellOutControls('a\u202eb\rc\r\n\td')).toBe('a\\u202eb\\u000dc\r\n\td');
});

test('indenting JSON keeps key order and long numbers', () => {
  expect(indentJson('{"b":12345678901234567890,"1":[]}')).toBe('{\n  "b": 12345678901234567890,\n  "1": []\n}');
  expect(indentJson('{not json')).toBe('{not json');
});

test('indenting copes with a result of millions of lines, and with deep nesting', () => {
  const lines = JSON.stringify({ log: '\n'.repeat(10_000_000) });
  expect(indentJson(lines).length).toBe(lines.length);
  expect(indentJson('['.repeat(2000) + ']'.repeat(2000)).length).toBeLessThan(300_000);
});

test('indenting agrees with JSON.stringify on generated values', () => {
  let seed = 7;
  const below = (limit: number) => (seed = (seed * 48271) % 2147483647) % limit;
  const some = <Item>(make: () => Item) => Array.from({ length: below(4) }, make);
  const text = () => some(() => ['"', '\\', '{}', '[', ', ', ':', '\n', 'é'][below(8)]).join('');
  function value(depth: number): unknown {
    const makers = [
      text,
      () => below(99) - 9,
      () => null,
      () => some(() => value(depth - 1)),
      () => Object.fromEntries(some(() => [text(), value(depth - 1)])),
    ];
    return makers[below(depth > 0 ? 5 : 3)]?.();
  }
  for (let round = 0; round < 2000; round++) {
    const sample = value(4);
    expect(indentJson(JSON.stringify(sample, null, below(4)))).toBe(JSON.stringify(sample, null, 2));
  }
});
