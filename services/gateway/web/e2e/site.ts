import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { chromium, firefox, type BrowserContextOptions, type Locator, type Page } from 'playwright-core';
import { expect, onTestFinished } from 'vitest';
import { startModel } from './model';
import { freePort, serve, TOKEN } from './server';

/** Text that would run a script, or at least make an element, if it were ever taken as HTML. */
export const MARKUP = '<img src=x onerror="alert(1)"><b id="markup">bold</b>';

function write(path: string, text: string) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
}

export const phone = { viewport: { width: 390, height: 844 }, hasTouch: true, isMobile: true };

interface SiteOptions {
  /** The user's settings, the System settings and the system's defaults. */
  settings?: object;
  system?: object;
  systemDefaults?: object;
  /** For `skein serve`. */
  flags?: string[];
  env?: Record<string, string>;
  device?: BrowserContextOptions;
  otherWorkspaces?: string[];
}

/** Firefox has no command to emulate these. */
const unemulatedMedia = { colorScheme: null, reducedMotion: null, forcedColors: null, contrast: null };

function launchBrowser() {
  const onPath = (name: string) => execFileSync('sh', ['-c', `command -v ${name}`], { encoding: 'utf8' }).trim();
  // This channel drives a stock Firefox, over WebDriver BiDi.
  return process.env.SKEIN_E2E_BROWSER === 'firefox'
    ? firefox.launch({ channel: 'moz-firefox', executablePath: onPath('firefox-esr') })
    : chromium.launch({ executablePath: onPath('chromium') });
}

/** A real server on a fresh home and git repository, a scripted model, and a page in a browser; all for one test. */
export async function openSite({
  settings = {},
  system = {},
  systemDefaults = {},
  flags = [],
  env = {},
  device = {},
  otherWorkspaces = [],
}: SiteOptions = {}) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), 'skein-web-')));
  onTestFinished(() => rmSync(root, { recursive: true }));
  const [home, workspace] = [join(root, 'home'), join(root, 'lantern')];
  write(
    join(home, '.qwen/settings.json'),
    JSON.stringify({ skein: { prices: { scripted: { input: 2, output: 12 } } }, ...settings }),
  );
  write(join(home, 'system.json'), JSON.stringify(system));
  write(join(home, 'system-defaults.json'), JSON.stringify(systemDefaults));
  write(join(workspace, 'README.md'), '# Lantern\n\nA static site generator. It needs Node 18.\n');
  write(join(workspace, 'package.json'), '{ "name": "lantern", "engines": { "node": ">=20" } }\n');
  const git = (...args: string[]) =>
    execFileSync('git', args, { cwd: workspace, env: { PATH: process.env.PATH, HOME: home } });
  git('init', '--quiet', '--initial-branch=main');
  git('add', '.');
  git('-c', 'user.name=test', '-c', 'user.email=test@example.com', 'commit', '--quiet', '--message=Start');

  const others = otherWorkspaces.map((name) => join(root, name));
  for (const folder of others) mkdirSync(folder);

  const model = await startModel();
  onTestFinished(() => model.close());
  const place = { port: await freePort(), home, workspace, others, modelUrl: model.url, flags, env };
  let stop = await serve(place);
  onTestFinished(() => stop());

  const browser = await launchBrowser();
  onTestFinished(() => browser.close());
  const origin = `http://127.0.0.1:${place.port}`;
  const context = await browser.newContext({
    baseURL: origin,
    viewport: { width: 1440, height: 900 },
    ...unemulatedMedia,
    ...device,
  });
  context.setDefaultTimeout(60_000);
  // Every test fails on an exception, or on anything that the content security policy had to block.
  const faults: string[] = [];
  context.on('weberror', (error) => faults.push(String(error.error())));
  context.on('console', (message) => /Content.Security.Policy/i.test(message.text()) && faults.push(message.text()));
  const page = await context.newPage();
  onTestFinished(async ({ task }) => {
    if (task.result?.state === 'fail')
      console.error(`The page at ${page.url()}:\n${await page.locator('body').ariaSnapshot()}`);
    expect(faults).toEqual([]);
  });

  return {
    page,
    model,
    origin,
    home,
    workspace,
    others,
    read: (path: string) => readFileSync(join(workspace, path), 'utf8'),
    /** Calls the API as the server's admin. */
    api: async <Reply>(path: string, body?: object) => {
      const response = await fetch(origin + path, {
        headers: { authorization: `Bearer ${TOKEN}`, 'content-type': 'application/json' },
        ...(body && { method: 'POST', body: JSON.stringify(body) }),
      });
      expect(response.ok, await response.clone().text()).toBe(true);
      return (await response.json()) as Reply;
    },
    write: (path: string, text: string) => write(join(workspace, path), text),
    save: (name: string, script: string) => write(join(workspace, `.qwen/workflows/${name}.js`), script),
    visit: (path: string) => page.goto(`${path}${path.includes('?') ? '&' : '?'}token=${TOKEN}`),
    restart: async (whileDown?: () => Promise<void>) => {
      await stop();
      await whileDown?.();
      stop = await serve(place);
    },
  };
}

export const button = (scope: Page | Locator, name: string | RegExp) =>
  scope.getByRole('button', { name, exact: true });
export const region = (scope: Page | Locator, name: string) => scope.getByRole('region', { name, exact: true });
export const tab = (scope: Page | Locator, name: string | RegExp) => scope.getByRole('tab', { name });

/** Waits until the element is visible and holds each text. */
export async function shows(element: Locator, ...texts: (string | RegExp)[]) {
  await texts.reduce((narrowed, hasText) => narrowed.filter({ hasText }), element).waitFor();
}

export const gone = (element: Locator) => element.waitFor({ state: 'hidden' });

export const query = (page: Page, name: string) => new URL(page.url()).searchParams.get(name);

export async function say(page: Page, text: string) {
  await page.getByRole('textbox', { name: 'Message' }).fill(text);
  await button(page, 'Send').click();
}

/** A double click whose second half lands on the control that has taken the first one's place. */
export async function doubleClick(control: Locator, successor: Locator) {
  const { mouse } = control.page();
  await control.click();
  await successor.hover();
  await mouse.down({ clickCount: 2 });
  await mouse.up({ clickCount: 2 });
}

export async function startRun(page: Page, name: string, fields: Record<string, string> = {}) {
  await button(page, `Run ${name}`).click();
  for (const [label, value] of Object.entries(fields)) await page.getByLabel(label, { exact: true }).fill(value);
  await button(page, 'Start run').click();
  await page.waitForURL(/\/runs\/wf_/);
}

export const runStatus = (page: Page, status: string) =>
  page.getByRole('status', { name: 'Run status' }).getByText(status, { exact: true }).waitFor();

/** With SKEIN_E2E_SCREENSHOTS set to a folder, saves the page there: wide and at 390 px, light and dark. */
export async function photograph(page: Page, name: string) {
  const folder = process.env.SKEIN_E2E_SCREENSHOTS;
  const original = page.viewportSize();
  if (!folder || !original) return;
  for (const size of [{ width: 390, height: 844 }, original]) {
    await page.setViewportSize(size);
    for (const colorScheme of ['dark', 'light'] as const) {
      await page.emulateMedia({ colorScheme });
      await page.waitForTimeout(300);
      await page.screenshot({ path: join(folder, `${name}-${size.width}-${colorScheme}.png`) });
    }
  }
}
