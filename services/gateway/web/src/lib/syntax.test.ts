import { expect, test } from 'vitest';
import { tokenizeLine } from './syntax';

test("a line is read in its file's language", () => {
  expect(tokenizeLine('return "x" // why', 'pkg/a.GO').filter(({ kind }) => kind)).toEqual([
    { text: 'return', kind: 'kwd' },
    { text: '"x"', kind: 'str' },
    { text: '// why', kind: 'cmnt' },
  ]);
  expect(tokenizeLine('return 1', 'notes.txt')).toEqual([{ text: 'return 1' }]);
});

test('no text of a line is lost or added', () => {
  const lines = [
    'const a = `b${c',
    '*/ x = "open',
    '<a href="x">é</a> /* TODO',
    '# a **b** `c`',
    '\tkey: [1, 2] \\',
    '',
  ];
  for (const path of 'a.sh a.c a.css Dockerfile a.go a.html a.ini a.java a.js a.json a.lua Makefile a.md a.pl a.py a.rs a.sql a.toml a.ts a.xml a.yml'.split(
    ' ',
  )) {
    const joined = lines.map((line) =>
      tokenizeLine(line, path)
        .map(({ text }) => text)
        .join(''),
    );
    expect(joined, path).toEqual(lines);
  }
});
