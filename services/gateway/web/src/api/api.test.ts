import { once } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { expect, onTestFinished, test, vi } from 'vitest';
import { url } from './http';
import { coalesce, persist, readStream, useOutages } from './stream';
import { splitToken } from './token';

const page = Object.assign(new EventTarget(), { hidden: false });
vi.stubGlobal('document', page);
vi.stubGlobal('isSecureContext', false);

function setHidden(hidden: boolean) {
  page.hidden = hidden;
  page.dispatchEvent(new Event('visibilitychange'));
}

/** Follows a stream whose connections get these replies in turn. Gives the frames, and the cursor that each connection asked for. */
async function follow(replies: ((response: ServerResponse) => void)[], onFrame?: () => void) {
  const asked: (string | undefined)[] = [];
  const server = createServer((request, response) => replies[asked.push(request.url) - 1]?.(response));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  const frames: number[] = [];
  await persist(new AbortController().signal, (signal, connected) =>
    readStream<number>(
      `http://127.0.0.1:${(server.address() as AddressInfo).port}/${frames.at(-1) ?? 0}`,
      signal,
      connected,
      (batch) => {
        frames.push(...batch);
        onFrame?.();
      },
    ),
  );
  return { frames, asked };
}

const END = 'event: end\ndata: {}\n\n';

test('a stream goes on from its cursor after a cut, an error frame and a 503', async () => {
  const { frames, asked } = await follow([
    (response) => response.end('data: 1\n\n: heartbeat\n\ndata: 2\n\ndata: 3'),
    (response) => response.end('data: 3\n\nevent: error\ndata: {"error":"away"}\n\n'),
    (response) => response.writeHead(503).end(),
    (response) => response.end('data: 4\n\n' + END),
  ]);
  expect(frames).toEqual([1, 2, 3, 4]);
  expect(asked).toEqual(['/0', '/2', '/3', '/3']);
  expect(useOutages.getState()).toBe(0);
});

test("a refusal ends it with the server's words", async () => {
  await expect(follow([(response) => response.writeHead(404).end('{"error":"No such run."}')])).rejects.toThrow(
    'No such run.',
  );
});

test('a hidden tab lets go of its connection, and comes back when shown', async () => {
  let first = true;
  const { frames } = await follow(
    [
      (response) => response.on('close', () => setHidden(false)).write('data: 1\n\n'),
      (response) => response.end('data: 2\n\n' + END),
    ],
    () => {
      if (first) setHidden(true);
      first = false;
    },
  );
  expect(frames).toEqual([1, 2]);
});

test('refreshes that are asked for during one become one more', async () => {
  const finishers: (() => void)[] = [];
  const refresh = coalesce(() => new Promise<void>((resolve) => finishers.push(resolve)));
  for (let count = 0; count < 5; count++) refresh();
  for (const expected of [1, 2, 2]) {
    expect(finishers).toHaveLength(expected);
    finishers.at(-1)?.();
    await new Promise(setImmediate);
  }
});

test.each([
  ['http://h/session/1?token=a%2Bb&view=cockpit', 'a+b', 'http://h/session/1?view=cockpit'],
  ['http://h/#token=a', 'a', 'http://h/'],
  ['http://h/?tab=logs#top', undefined, 'http://h/?tab=logs#top'],
])('the token leaves %s', (address, token, rest) => expect(splitToken(address)).toEqual({ token, rest }));

test('a value cannot leave its place in an address', () => {
  expect(url`/v1/workflows/${'a/b?c'}?name=${undefined}`).toBe('/v1/workflows/a%2Fb%3Fc?name=');
});
