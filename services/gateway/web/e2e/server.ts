import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer, type AddressInfo } from 'node:net';
import { join, resolve } from 'node:path';
import { expect } from 'vitest';

const binary = resolve(process.env.SKEIN_BIN ?? join(import.meta.dirname, '../../../../bin/skein'));
const launcher = process.env.SKEIN_E2E_LAUNCHER;

export const TOKEN = 'a-token-for-the-browser-tests';

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}

/** Starts `skein serve`, and gives a function that stops it. */
export async function serve({
  port,
  home,
  workspace,
  others,
  modelUrl,
  flags,
  env,
}: {
  port: number;
  home: string;
  workspace: string;
  /** More workspaces to serve. */
  others: string[];
  modelUrl: string;
  flags: string[];
  env: Record<string, string>;
}) {
  // The developer's own keys, settings and store stay out.
  const inherited = Object.entries(process.env).filter(
    ([name]) => !/^(OPENAI|ANTHROPIC|QWEN|XDG|SKEIN(?!_E2E))_/.test(name),
  );
  const args = [
    '--port',
    String(port),
    ...[workspace, ...others].flatMap((folder) => ['--workspace', folder]),
    '--token',
    TOKEN,
    ...flags,
  ];
  const child = spawn(launcher ?? binary, launcher ? args : ['serve', ...args], {
    cwd: workspace,
    env: {
      ...Object.fromEntries(inherited),
      HOME: home,
      SKEIN_HOME: join(home, 'state'),
      SKEIN_BIN: binary,
      OPENAI_BASE_URL: modelUrl,
      OPENAI_API_KEY: 'unused',
      OPENAI_MODEL: 'scripted',
      QWEN_CODE_SYSTEM_SETTINGS_PATH: join(home, 'system.json'),
      QWEN_CODE_SYSTEM_DEFAULTS_PATH: join(home, 'system-defaults.json'),
      ...env,
    },
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  let log = '';
  child.stderr.on('data', (chunk: Buffer) => (log += chunk.toString()));
  const exited = once(child, 'exit');
  async function stop() {
    child.kill('SIGTERM');
    await exited;
  }

  const healthy = () =>
    fetch(`http://127.0.0.1:${port}/health`).then(
      ({ ok }) => ok,
      () => false,
    );
  try {
    await once(child, 'spawn');
    await expect.poll(async () => child.exitCode !== null || healthy()).toBe(true);
    expect(child.exitCode, log).toBeNull();
  } catch (error) {
    await stop();
    throw error;
  }
  return stop;
}
