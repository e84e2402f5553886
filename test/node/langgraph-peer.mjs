// The benchmark's job on LangGraph, for test/bench. Each agent is one task, checkpointed to SQLite with
// the default durability. Unlike Skein it sends no instructions, offers one tool, and does not stream.
// Its packages are installed apart:
//   npm install @langchain/core @langchain/langgraph @langchain/langgraph-checkpoint-sqlite @langchain/openai
import { readFile } from 'node:fs/promises';
import { HumanMessage, ToolMessage } from '@langchain/core/messages';
import { entrypoint, task } from '@langchain/langgraph';
import { SqliteSaver } from '@langchain/langgraph-checkpoint-sqlite';
import { ChatOpenAI } from '@langchain/openai';

const [jobJSON, database] = process.argv.slice(-2);

const llm = new ChatOpenAI({ model: 'bench' }).bindTools([{
  name: 'read_file',
  description: 'Gives the text of a file.',
  schema: { type: 'object', properties: { file_path: { type: 'string' } }, required: ['file_path'] },
}]);

async function converse(history) {
  const answer = await llm.invoke(history);
  if (answer.tool_calls.length === 0) return answer.text;
  const results = answer.tool_calls.map(async ({ id, args }) => new ToolMessage(await readFile(args.file_path, 'utf8'), id));
  return converse([...history, answer, ...await Promise.all(results)]);
}

const agent = task('agent', (prompt) => converse([new HumanMessage(prompt)]));

const workflow = entrypoint({ name: 'workflow', checkpointer: SqliteSaver.fromConnString(database) }, async (job) => {
  // The workers share one iterator, so each lane goes to exactly one of them.
  const lanes = Array(job.lanes).keys();
  async function work() {
    let correct = 0;
    for (const lane of lanes) {
      for (const step of Array(job.steps).keys()) {
        const prompt = `bench-task-${lane}-${step}`;
        correct += Number(await agent(prompt) === prompt);
      }
    }
    return correct;
  }
  const counts = await Promise.all(Array.from({ length: job.concurrency }, work));
  return counts.reduce((sum, count) => sum + count);
});

console.log(`answered ${await workflow.invoke(JSON.parse(jobJSON), { configurable: { thread_id: 'only' } })} tasks`);
