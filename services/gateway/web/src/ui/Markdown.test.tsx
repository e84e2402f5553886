import { renderToStaticMarkup } from 'react-dom/server';
import { expect, test, vi } from 'vitest';
import { Markdown } from './Markdown';

vi.stubGlobal('isSecureContext', false);

const html = (text: string) => renderToStaticMarkup(<Markdown text={text} />);

test('formats the usual blocks', () => {
  const page = html('# Title\n\n1. **bold** `a < b`\n\n- [x] done\n\n| a |\n|--:|\n| 1 |\n\n```js\nlet x\n```');
  for (const part of [
    '<h3>Title</h3>',
    '<strong>bold</strong>',
    '<code>a &lt; b</code>',
    '☑ done',
    '<td style="text-align:right">1</td>',
    '<pre>let x</pre>',
  ]) {
    expect(page).toContain(part);
  }
});

test.each([
  '<script>alert(1)</script>',
  'a <img src=x onerror=alert(1)> b',
  '> <iframe src="/">',
  '| <b>x</b> |\n|-|\n| <b>y</b> |',
])('markup stays text: %s', (text) => {
  expect(html(text)).not.toMatch(/<(script|img|iframe|b)\b/);
  expect(html(text)).toContain('&lt;');
});

test.each([
  '[x](javascript:alert(1))',
  '[x](data:text/html,x)',
  '[x](/settings)',
  '[x](//example.com)',
  '<vbscript:x>',
])('only web and mail addresses become links: %s', (text) => expect(html(text)).not.toContain('<a'));

test("a line that only looks like a link's definition is shown", () => {
  const page = html(
    '[ERROR]: timeout\n\n[ERROR]: refused\n\n[//]: # (then push)\n\nSee [a].\n\n[a]: https://example.com',
  );
  for (const part of ['timeout', 'refused', 'then push', '<a href="https://example.com"']) expect(page).toContain(part);
});

test('an image is a link, so nothing is fetched', () => {
  expect(html('![chart](https://example.com/c.png)')).toMatch(/<a href="https:\/\/example.com\/c.png"[^>]*>chart<\/a>/);
});

test('every prefix of an answer renders, as when it streams', () => {
  const text = '## A\n\n- **b** [c](https://example.com)\n  - `d`\n\n| e |\n|-|\n| f |\n\n```\ng\n```';
  for (let length = 4; length <= text.length; length++) expect(html(text.slice(0, length))).toContain('<h3>A</h3>');
});

test('text too long to format is shown plain, a page at a time', () => {
  expect(html('*a* '.repeat(30_000))).toContain('Show more (20,000 characters left)');
});
