import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { chromium, firefox, type Browser, type Locator, type Page } from 'playwright-core';
import { afterAll, expect, inject, onTestFinished } from 'vitest';
import { startModel } from './model';
import { freePort, serve, TOKEN } from './server';

/** Text that would run a script, or at least make an element, if it were ever taken as HTML. */
export const MARKUP = '<img src=x onerror="alert(1)"><b id="markup">bold</b>';

function write(path: string, text: string) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
}

const screens = {
  wide: { viewport: { width: 1440, height: 900 } },
  phone: { viewport: { width: 390, height: 844 }, hasTouch: true, isMobile: true },
};

declare module 'vitest' {
  interface ProvidedContext {
    /** Each test runs once on each screen: see the projects in vite.config.ts. */
    screen: keyof typeof screens;
  }
}

export const onPhone = inject('screen') === 'phone';

interface SiteOptions {
  /** The user's settings, the System settings and the system's defaults. */
  settings?: object;
  system?: object;
  systemDefaults?: object;
  /** For `skein serve`. */
  flags?: string[];
  env?: Record<string, string>;
  /** Sent with each of the browser's requests. */
  headers?: Record<string, string>;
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

/** A file's tests share a browser, and each has a context of its own in it. */
let browser: Browser | undefined;
afterAll(() => browser?.close());

/** A real server on a fresh home and git repository, a scripted model, and a page in a browser; all for one test. */
export async function openSite({
  settings = {},
  system = {},
  systemDefaults = {},
  flags = [],
  env = {},
  headers,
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

  browser ??= await launchBrowser();
  const origin = `http://127.0.0.1:${place.port}`;
  const context = await browser.newContext({
    baseURL: origin,
    extraHTTPHeaders: headers,
    ...screens[inject('screen')],
    ...unemulatedMedia,
  });
  onTestFinished(() => context.close());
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

/** The sidebar, which a phone keeps behind the menu button. */
export async function openSidebar(page: Page): Promise<Locator> {
  const sidebar = page.getByRole('navigation');
  if (onPhone && !(await sidebar.isVisible())) await button(page, 'Menu').click();
  return sidebar;
}

/** Follows a link in the sidebar. */
export async function goTo(page: Page, name: string) {
  await (await openSidebar(page)).getByRole('link', { name }).click();
}

/** On a phone, closes the panel, which covers the page there. On a wide screen it stays open beside the page. */
export async function uncoverPage(page: Page) {
  if (onPhone) await button(page.getByRole('complementary'), /^(Hide panel|Close agent)$/).click();
}

/** Presses a card of the graph. A phone shows a part of a graph at first. */
export async function pressCard(page: Page, name: RegExp) {
  if (onPhone) await button(page, 'Fit to view').click();
  await button(page.getByRole('group', { name: /graph$/ }), name).click();
}

/** The start of each element's markup that reaches past the screen's sides, outside the parts that are made to slide. */
function findOverhangs(): string[] {
  return [...document.body.querySelectorAll('*')]
    .filter((element) => {
      const { left, right } = element.getBoundingClientRect();
      const slides = element.closest(':is(.graph-frame, .table, .clip, [role=tablist], pre, svg) > *, .scroll > table');
      const overhangs = left < -1 || right > document.documentElement.clientWidth + 1;
      return overhangs && !slides && element.checkVisibility({ visibilityProperty: true });
    })
    .map((element) => element.outerHTML.slice(0, 120));
}

/** Checks that the view fits the screen. With SKEIN_E2E_SCREENSHOTS set to a folder, saves it there, light and dark. */
export async function checkView(page: Page, name: string) {
  await expect.poll(() => page.evaluate(findOverhangs), { message: `What overhangs in ${name}` }).toEqual([]);
  const folder = process.env.SKEIN_E2E_SCREENSHOTS;
  if (!folder) return;
  for (const colorScheme of ['dark', 'light'] as const) {
    await page.emulateMedia({ colorScheme });
    const path = join(folder, `${name}-${inject('screen')}-${colorScheme}.png`);
    await page.screenshot({ path, animations: 'disabled' });
  }
}
