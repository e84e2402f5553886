import { expect, test } from 'vitest';
import { parsePatch } from './diff';

test('a patch gives numbered lines, with the words that changed', () => {
  const patch = [
    ...['diff --git a/f b/f', '--- a/f', '+++ b/f', '@@ -7,3 +7,3 @@ func'],
    ...[' same', '-call(oldName, 1)', '--- a comment', '+call(newName, 1)', '+++x', '\\ No newline at end of file', ''],
  ];
  expect(parsePatch(patch.join('\n'))).toEqual([
    { kind: 'hunk', text: '@@ -7,3 +7,3 @@ func' },
    { kind: 'context', text: 'same', oldNumber: 7, newNumber: 7 },
    { kind: 'removed', text: 'call(oldName, 1)', oldNumber: 8, changed: [5, 12] },
    { kind: 'removed', text: '-- a comment', oldNumber: 9 },
    { kind: 'added', text: 'call(newName, 1)', newNumber: 8, changed: [5, 12] },
    { kind: 'added', text: '++x', newNumber: 9 },
    { kind: 'note', text: '\\ No newline at end of file' },
  ]);
});

test('a header alone gives no lines, and signed lines alone give no numbers', () => {
  expect(parsePatch('diff --git a/f b/f\nold mode 100644\nnew mode 100755\n')).toEqual([]);
  expect(parsePatch('')).toEqual([]);
  expect(parsePatch('-a\n+b')).toEqual([
    { kind: 'removed', text: 'a' },
    { kind: 'added', text: 'b' },
  ]);
});
