// An editor on the official Agent Client Protocol library, which a Go test steers: node acp-client.mjs COMMAND ARGS...
// Each line of stdin is an order. Each line of stdout is a word, and then what the library parsed, with its keys sorted.
//   { request, params }  -> result or error; before it any update, asked and withdrawn
//   { notify, params }
//   { reply }            answers the oldest open question
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { Readable, Writable } from 'node:stream';
import { client, methods, ndJsonStream } from '@agentclientprotocol/sdk';

const sorted = (_, value) => (value?.constructor === Object ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value);
const emit = (word, value) => console.log(word, JSON.stringify(value, sorted));

const open = [];
const ask = ({ params, signal }) => new Promise((reply) => {
  open.push(reply);
  signal.addEventListener('abort', () => {
    if (open.includes(reply)) {
      open.splice(open.indexOf(reply), 1);
      emit('withdrawn', params);
    }
  });
  emit('asked', params);
});

const [command, ...args] = process.argv.slice(2);
const agent = spawn(command, args, { stdio: ['pipe', 'pipe', 'inherit'] });
const exited = once(agent, 'exit');

await client({ name: 'test-editor' })
  .onNotification(methods.client.session.update, ({ params }) => emit('update', params.update))
  .onRequest(methods.client.session.requestPermission, ask)
  .onRequest(methods.client.elicitation.create, ask)
  .connectWith(ndJsonStream(Writable.toWeb(agent.stdin), Readable.toWeb(agent.stdout)), async (connection) => {
    for await (const line of createInterface({ input: process.stdin })) {
      const order = JSON.parse(line);
      if (order.reply) {
        open.shift()(order.reply);
      } else if (order.notify) {
        await connection.notify(order.notify, order.params);
      } else {
        connection.request(order.request, order.params)
          .then((result) => emit('result', result), ({ code, message, data }) => emit('error', { code, message, data }));
      }
    }
  });
agent.stdin.end();
[process.exitCode] = await exited;
