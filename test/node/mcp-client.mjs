// An MCP client on the official SDK, which a Go test steers: node mcp-client.mjs ELICITS COMMAND ARGS...
// Each line of stdin is an order, and each line of stdout an event.
//   { list: true }           -> { tools }
//   { call, arguments }      -> any { progress } and { elicit }, then { result } or { error }
//   { reply }                answers the oldest { elicit }
//   { abort: true }          cancels the call in flight
import { createInterface } from 'node:readline';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';

const [elicits, command, ...args] = process.argv.slice(2);
const emit = (event) => console.log(JSON.stringify(event));

const client = new Client({ name: 'test-client', version: '1.0.0' }, {
  capabilities: elicits === 'true' ? { elicitation: { form: {} } } : {},
  versionNegotiation: { mode: 'auto' },
});
const awaitingReply = [];
if (elicits === 'true') {
  client.setRequestHandler('elicitation/create', ({ params }) => new Promise((reply) => {
    awaitingReply.push(reply);
    emit({ elicit: params });
  }));
}
await client.connect(new StdioClientTransport({ command, args, env: process.env }));

let inFlight;
for await (const line of createInterface({ input: process.stdin })) {
  const order = JSON.parse(line);
  if (order.list) {
    emit(await client.listTools());
  } else if (order.reply) {
    awaitingReply.shift()(order.reply);
  } else if (order.abort) {
    inFlight.abort();
  } else {
    inFlight = new AbortController();
    const options = { signal: inFlight.signal, timeout: 120_000, onprogress: (progress) => emit({ progress }) };
    client.callTool({ name: order.call, arguments: order.arguments }, options)
      .then((result) => emit({ result }), (error) => emit({ error: String(error) }));
  }
}
await client.close();
