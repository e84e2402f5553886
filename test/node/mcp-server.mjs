// An MCP server on the official SDK, for Skein's agents to call: node mcp-server.mjs [http]
// It serves stdio, or with "http" prints the address at which it serves streamable HTTP.
import { createServer } from 'node:http';
import { toNodeHandler } from '@modelcontextprotocol/node';
import { createMcpHandler, McpServer } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { z } from 'zod';

const text = (value) => ({ content: [{ type: 'text', text: String(value) }] });
const annotations = { readOnlyHint: true };
const notes = [];

function notebook() {
  const server = new McpServer({ name: 'notebook', version: '1.0.0' });
  server.registerTool('add', { description: 'Adds two numbers.', inputSchema: z.object({ a: z.number(), b: z.number() }), annotations },
    ({ a, b }) => text(a + b));
  server.registerTool('note', { description: 'Keeps a note.', inputSchema: z.object({ note: z.string() }) },
    ({ note }) => text(`${notes.push(note)} kept`));
  server.registerTool('crash', { description: 'Ends the server.', annotations }, () => process.exit(1));
  return server;
}

if (process.argv[2] === 'http') {
  const listener = createServer(toNodeHandler(createMcpHandler(notebook)));
  listener.listen(0, '127.0.0.1', () => console.log(`http://127.0.0.1:${listener.address().port}/mcp`));
} else {
  serveStdio(notebook);
}
