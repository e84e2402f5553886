// One coding agent writes a change in a worktree, and another reviews it, until the reviewer has no objection.
// It needs no model or key of Skein's, only the two programs, signed in. See docs/executors.md.
//
//   skein run examples/pair.js --args '{"task": "Add a --verbose flag, with a test"}'
//   skein diff <id>
//   skein apply <id>
export const meta = {
  name: 'pair',
  description: 'Have one coding agent write a change and another review it',
  whenToUse: 'For one change that should get a second opinion. Args: { task, writer?, reviewer?, maxRounds? }',
  phases: [
    { title: 'Write', detail: 'In a worktree' },
    { title: 'Review', detail: 'By another program' },
  ],
}

const { task, writer = 'codex', reviewer = 'claude', maxRounds = 3 } = typeof args === 'string' ? { task: args } : (args ?? {})
if (!task) throw new Error(`say what to change, as in --args '{"task": "Add a --verbose flag"}'`)

const REVIEW = {
  type: 'object',
  properties: { problems: { type: 'array', items: { type: 'string', description: 'A file, and what must change in it' } } },
  required: ['problems'],
}

const tree = await worktree({ label: 'change' })
let problems = []
let summary
let rounds = 0

do {
  rounds++
  const objections = problems.map((problem) => `- ${problem}`).join('\n')
  summary = await agent(
    rounds === 1
      ? `${task}\n\nWhen you are done, say in a few lines what you changed.`
      : `This folder holds a first try at a task: ${task}\n\nA reviewer objects. Mend this, and say what you changed:\n${objections}`,
    { executor: writer, workingDir: tree.path, label: `write ${rounds}`, phase: 'Write' },
  )
  if (summary === null) throw new Error(`${writer} did not finish the change`)

  const { files } = await tree.changes()
  const review = await agent(
    `Review the change in this folder, and edit nothing. Its task was: ${task}

It touches these files: ${files.map((file) => file.path).join(', ') || 'none'}
Its author says: ${summary}

List only what is wrong or missing, and nothing if it is right.`,
    { executor: reviewer, agentType: 'Explore', workingDir: tree.path, schema: REVIEW, label: `review ${rounds}`, phase: 'Review' },
  )
  if (review === null) throw new Error(`${reviewer} gave no review`)
  problems = review.problems
} while (problems.length > 0 && rounds < maxRounds)

return { approved: problems.length === 0, rounds, summary, problems }
