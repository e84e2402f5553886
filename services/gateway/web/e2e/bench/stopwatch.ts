import type { Page } from 'playwright-core';

/** Makes a function that does something on the page, and prints how long it took until it was drawn. */
export async function stopwatch(page: Page, subject: string) {
  const devtools = await page.context().newCDPSession(page);
  // CPU time, unlike the clock, is little changed by what else the machine does.
  await devtools.send('Performance.enable', { timeDomain: 'threadTicks' });
  async function cpuMs(): Promise<number> {
    const { metrics } = await devtools.send('Performance.getMetrics');
    return 1000 * (metrics.find(({ name }) => name === 'TaskDuration')?.value ?? 0);
  }

  // A new document counts from zero.
  let cpuBefore = 0;
  page.on('domcontentloaded', () => (cpuBefore = 0));

  return async (step: string, act: () => Promise<unknown>) => {
    cpuBefore = await cpuMs();
    const start = performance.now();
    await act();
    await page.evaluate(() => new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn))));
    const [elapsed, cpu] = [performance.now() - start, (await cpuMs()) - cpuBefore];
    const elements = await page.evaluate(() => document.querySelectorAll('*').length);
    const [ms = '', busy = '', count = ''] = [elapsed, cpu, elements].map((figure) => figure.toFixed(0).padStart(6));
    process.stdout.write(`${`${subject}: ${step}`.padEnd(58)}${ms} ms ${busy} ms of CPU ${count} elements\n`);
  };
}
