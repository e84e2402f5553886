import { once } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';

interface WireMessage {
  role: string;
  content?: string | { text?: string }[] | null;
}

export interface ModelRequest {
  /** What the user, or the script, asked. */
  prompt: string;
  /** How many times the model has answered since then. */
  turn: number;
  /** The latest message, such as a tool's result. */
  latest?: string;
}

export interface Reply {
  /** A list is streamed piece by piece, and a promise in it holds back the rest. */
  text?: string | (string | Promise<unknown>)[];
  calls?: [name: string, args: object][];
  /** Rejects the request with status 400. */
  error?: string;
  /** Rejects it with this status, and asks for a wait of 30 seconds. */
  comeBack?: 429 | 503;
}

type Part = (request: ModelRequest) => Reply | Promise<Reply>;

/** A promise that a test resolves, to hold an agent at a known point. */
export function gate(): Promise<void> & { open: () => void } {
  let open = () => {};
  const opened = new Promise<void>((resolve) => (open = resolve));
  return Object.assign(opened, { open });
}

/** A scripted model behind OpenAI's streaming protocol, on loopback. */
export async function startModel() {
  const parts = new Map<string, Part>();
  const prompts: string[] = [];
  let callCount = 0;

  async function answer(messages: WireMessage[], response: ServerResponse) {
    const textOf = ({ content }: WireMessage) =>
      Array.isArray(content) ? content.map(({ text }) => text).join('') : (content ?? '');
    const partFor = (message: WireMessage) =>
      message.role === 'user' && [...parts].find(([cue]) => textOf(message).includes(cue))?.[1];
    const at = messages.findLastIndex(partFor);
    const asked = messages[at] ?? { role: 'none' };
    const part = partFor(asked) || ((): Reply => ({ error: 'The test has no part for this prompt.' }));
    prompts.push(textOf(asked));
    const turn = messages.slice(at).filter(({ role }) => role === 'assistant').length;
    const {
      text = [],
      calls = [],
      error,
      comeBack,
    } = await part({ prompt: textOf(asked), turn, latest: textOf(messages.at(-1) ?? asked) });
    if (comeBack) {
      response.writeHead(comeBack, { 'retry-after': '30' }).end('{"error":{"message":"Try again later."}}');
      return;
    }
    if (error) {
      response
        .writeHead(400, { 'content-type': 'application/json' })
        .end(JSON.stringify({ error: { message: error } }));
      return;
    }

    response.writeHead(200, { 'content-type': 'text/event-stream' });
    const send = (chunk: object) => response.write(`data: ${JSON.stringify(chunk)}\n\n`);
    for (const piece of [text].flat()) {
      if (typeof piece === 'string') send({ choices: [{ delta: { content: piece } }] });
      else await piece;
    }
    for (const [index, [name, args]] of calls.entries()) {
      const call = {
        index,
        id: `call_${++callCount}`,
        type: 'function',
        function: { name, arguments: JSON.stringify(args) },
      };
      send({ choices: [{ delta: { tool_calls: [call] } }] });
    }
    send({
      choices: [{ delta: {}, finish_reason: calls.length > 0 ? 'tool_calls' : 'stop' }],
      usage: { prompt_tokens: 1400, completion_tokens: 100 },
    });
    response.end('data: [DONE]\n\n');
  }

  const server = createServer((request, response) => {
    json(request)
      .then((body) => answer((body as { messages: WireMessage[] }).messages, response))
      .catch((error: unknown) => response.destroy(error as Error));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`,
    /** Scripts the answers to prompts that contain `cue`. With a list, each turn takes the next reply. */
    on(cue: string, part: Part | (Reply | Promise<Reply>)[]) {
      parts.set(cue, Array.isArray(part) ? ({ turn }) => part[turn] ?? { text: 'Nothing is left to do.' } : part);
    },
    /** How many requests had `cue` in their prompt. */
    count: (cue: string) => prompts.filter((prompt) => prompt.includes(cue)).length,
    close() {
      server.closeAllConnections();
      server.close();
    },
  };
}
