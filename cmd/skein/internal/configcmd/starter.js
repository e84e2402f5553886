// @ts-check
/// <reference path="./skein.d.ts" />

export const meta = {
  name: '{{name}}',
  description: 'Answers a question about this project from several angles',
  phases: [
    { title: 'Plan', detail: 'Split the question into parts' },
    { title: 'Investigate', detail: 'One agent for each part' },
    { title: 'Answer', detail: 'Join the findings' },
  ],
};

// skein run {{name}} --args '{"question": "How are errors handled?"}'
const question = args?.question ?? 'What does this project do, and how is it organised?';

phase('Plan');
// With a schema, agent() gives a validated object instead of text, and your editor knows its type.
const plan = await agent(`Look over this project, then split the question into up to four independent parts.\n\n${question}`, {
  label: 'plan',
  agentType: 'Explore',
  schema: {
    type: 'object',
    properties: { parts: { type: 'array', items: { type: 'string' }, minItems: 1, maxItems: 4 } },
    required: ['parts'],
  },
});
// An agent that fails gives null.
if (!plan) throw new Error('The question could not be planned');

phase('Investigate');
const findings = await parallel(
  plan.parts.map((part, i) => () =>
    agent(`Answer from the code, with file paths and line numbers.\n\n${part}`, { label: `part ${i + 1}`, agentType: 'Explore' }),
  ),
);

phase('Answer');
const notes = plan.parts.map((part, i) => `## ${part}\n${findings[i] ?? 'Not investigated: its agent failed.'}`);
const answer = await agent(`Answer the question from these notes, and say what they leave open.\n\n${question}\n\n${notes.join('\n\n')}`, {
  label: 'answer',
  agentType: 'Explore',
});

// @ts-ignore: a script returns from its top level, which TypeScript does not expect.
return answer;
