// Splits a migration into parts, makes each in its own git worktree, and has each reviewed.
// Your checkout is not touched until you apply the parts.
//
//   skein run examples/migrate.js --args '{"task": "Replace moment with date-fns", "test": "npm test"}'
//   skein diff <id>
//   skein apply <id> --test 'npm test' --commit
//
// It asks before it edits anything, unless args has "confirm": false.
// With "apply": true it applies the parts that pass their review itself.
export const meta = {
  name: 'migrate',
  description: 'Carry out a migration in parallel worktrees, with a review of each part',
  whenToUse: 'For one mechanical change across many files. Args: { task?, test?, maxParts?, confirm?, apply? }',
  phases: [
    { title: 'Plan', detail: 'Split the work into parts that share no file' },
    { title: 'Migrate', detail: 'One worktree for each part' },
    { title: 'Review', detail: 'Check each part, and repair it once if need be' },
  ],
}

const {
  task = 'Replace uses of deprecated APIs, of the language and of the libraries in use, with their documented successors',
  test,
  maxParts = 6,
  confirm = true,
  apply = false,
} = typeof args === 'string' ? { task: args } : (args ?? {})

const object = (properties) => ({ type: 'object', properties, required: Object.keys(properties) })
const text = (description) => ({ type: 'string', description })
const list = (items) => ({ type: 'array', items })
const PLAN = object({
  recipe: text('How to make the change, with a before and after example, so that all parts come out alike'),
  parts: { ...list(object({ name: text('A few words'), files: list(text('Path from the project root')) })), maxItems: maxParts },
  leftOut: text('What the parts do not cover, and why; empty if nothing'),
})
const REVIEW = object({ problems: list(text('A file, and what must change in it')) })

phase('Plan')
const head = await exec(['git', 'rev-parse', '--verify', 'HEAD'], { label: 'git' })
if (head.exitCode !== 0) throw new Error(`a migration needs a git repository with a commit: ${head.stderr.trim()}`)

const plan = await agent(
  `Plan this migration, without editing anything: ${task}

Search the project for every place that must change, and group those files into at most ${maxParts} parts.
Different people will do the parts at the same time, in separate checkouts. So no file may be in two parts, and each part
must build and pass its tests without the others. Leave out generated and vendored files. If nothing must change, give no parts.`,
  { label: 'plan', agentType: 'Explore', schema: PLAN },
)
if (!plan) throw new Error('the planning agent failed')
if (plan.parts.length === 0) return { task, parts: [], leftOut: plan.leftOut }

if (confirm) {
  const outline = plan.parts.map(({ name, files }) => `- ${name}: ${files.join(', ')}`).join('\n')
  const answer = await checkpoint(`${plan.recipe}\n\n${outline}\n\nMigrate these parts?`, { label: 'approve the plan', choices: ['yes', 'no'] })
  if (answer !== 'yes') return { task, declined: plan }
}

const brief = (part) => `The migration: ${task}

The recipe: ${plan.recipe}

This part, "${part.name}", covers only these files:
${part.files.map((file) => `- ${file}`).join('\n')}`

const finish = `Keep behaviour the same, and change nothing else. Then run ${test ? `\`${test}\`` : "the project's tests for these files"}
and fix what you broke. Do not commit. Answer with what you changed and what the tests showed.`

const review = (part, workingDir, label) =>
  agent(
    `Review one part of a migration. \`git status\` and \`git diff HEAD\` show what was done.

${brief(part)}

List places that were missed, changes of behaviour, weakened tests and edits outside these files. List nothing if it is sound.`,
    { label: `${label} ${part.name}`, phase: 'Review', agentType: 'Explore', workingDir, schema: REVIEW },
  )

async function migrate(part) {
  const tree = await worktree({ label: part.name })
  const workingDir = tree.path
  const report = await agent(`Carry out one part of a migration.\n\n${brief(part)}\n\n${finish}`, { label: `migrate ${part.name}`, workingDir })
  if (report === null) return { status: 'failed' }
  if ((await tree.changes()).files.length === 0) return { status: 'unchanged', report }

  let verdict = await review(part, workingDir, 'review')
  if (verdict?.problems.length) {
    await agent(
      `A review of this part of a migration found problems. Fix them.\n\n${verdict.problems.join('\n')}\n\n${brief(part)}\n\n${finish}`,
      { label: `repair ${part.name}`, phase: 'Review', workingDir },
    )
    verdict = await review(part, workingDir, 'recheck')
  }
  if (!verdict) return { status: 'unreviewed', tree, report }
  return { status: verdict.problems.length ? 'needs work' : 'ready', tree, problems: verdict.problems, report }
}

phase('Migrate')
const results = await pipeline(plan.parts, migrate)

// The parts are applied once all are done, so that every worktree has started from the same files.
const parts = []
for (const [i, part] of plan.parts.entries()) {
  const { tree, ...result } = results[i] ?? { status: 'failed' }
  if (apply && result.status === 'ready') {
    await tree.apply()
    parts.push({ ...part, ...result, status: 'applied' })
  } else {
    parts.push({ ...part, ...result, worktree: tree?.path })
  }
}
return { task, parts, leftOut: plan.leftOut }
