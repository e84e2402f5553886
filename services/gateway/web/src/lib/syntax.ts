import * as languages from '@speed-highlight/core/languages';
import { tokenizeWith } from '@speed-highlight/core/tokenize';

export interface Token {
  text: string;
  /** The highlighter's word for it, such as `kwd` or `str`. */
  kind?: string;
}

/** A longer line is generated, and would keep the grammar's patterns busy. */
const LONGEST_LINE = 500;

/** Each grammar's file extensions. C's and Java's also serve the languages that resemble them. */
const extensions: Partial<Record<keyof typeof languages, string>> = {
  bash: 'sh bash zsh',
  c: 'c h cc cpp hpp',
  css: 'css scss less',
  docker: 'dockerfile',
  go: 'go',
  html: 'html vue svelte',
  ini: 'ini',
  java: 'java cs kt scala',
  js: 'js jsx mjs cjs',
  json: 'json',
  lua: 'lua',
  make: 'makefile mk',
  md: 'md',
  pl: 'pl',
  py: 'py pyi',
  rs: 'rs',
  sql: 'sql',
  toml: 'toml',
  ts: 'ts tsx mts cts',
  xml: 'xml svg',
  yaml: 'yaml yml',
};

/** Reads a line on its own, because a hunk may begin in the middle of anything. The tokens' texts add up to the line. */
export function tokenizeLine(line: string, path: string): Token[] {
  const extension = path.toLowerCase().split(/[./]/).at(-1) ?? '';
  const names = Object.keys(extensions) as (keyof typeof languages)[];
  const name = names.find((name) => extensions[name]?.split(' ').includes(extension));
  if (!name || line.length > LONGEST_LINE) return [{ text: line }];
  const tokens: Token[] = [];
  tokenizeWith(line, languages[name], (text, kind) => text && tokens.push({ text, kind }), { languages });
  return tokens;
}
