import react from '@vitejs/plugin-react';
import type { ProxyOptions } from 'vite';
import { defineConfig, type TestUserConfig } from 'vitest/config';

const daemon = process.env.QWEN_DAEMON_URL ?? 'http://127.0.0.1:4170';

const api: ProxyOptions = {
  target: daemon,
  // The server refuses a Host or an Origin that is not its own.
  changeOrigin: true,
  headers: { origin: new URL(daemon).origin },
  // /session/<id> is both a page and the root of a session's API.
  bypass: (request) => (request.headers.accept?.includes('text/html') ? '/index.html' : undefined),
};

const inBrowser = (screen: 'wide' | 'phone', own: TestUserConfig) => ({
  extends: true as const,
  test: {
    provide: { screen },
    fileParallelism: false,
    testTimeout: 240_000,
    hookTimeout: 120_000,
    expect: { poll: { timeout: 60_000 } },
    ...own,
  },
});

export default defineConfig({
  plugins: [react()],
  resolve: { tsconfigPaths: true },
  server: { proxy: { '^/(v1|session|workspace|health)\\b': api } },
  build: {
    outDir: 'dist/site',
    // The content security policy allows no data: fonts.
    assetsInlineLimit: 0,
    // Every target preloads modules itself.
    modulePreload: { polyfill: false },
    // The first releases with light-dark().
    target: ['chrome123', 'firefox120', 'safari17.5'],
  },
  test: {
    projects: [
      { extends: true, test: { name: 'unit', include: ['src/**/*.test.{ts,tsx}'], testTimeout: 120_000 } },
      // The browser tests run on each screen, but for the file that is named after the other.
      inBrowser('wide', { name: 'wide', include: ['e2e/*.test.ts'], exclude: ['e2e/phone.test.ts'] }),
      inBrowser('phone', { name: 'phone', include: ['e2e/*.test.ts'], exclude: ['e2e/wide.test.ts'] }),
      inBrowser('wide', { name: 'bench', include: ['e2e/bench/*.test.ts'], testTimeout: 900_000 }),
    ],
  },
});
