// Reviews a change from three angles. Two sceptics then try to refute each finding.
// Without a base, it reviews the uncommitted changes, or else the last commit.
//
//   skein run examples/review.js
//   skein run examples/review.js --args '{"base": "main"}'
export const meta = {
  name: 'review',
  description: 'Review a change, and keep only the findings that survive attempts to refute them',
  whenToUse: 'Before a commit or a merge. Args: { base?, maxFindings? }',
  phases: [
    { title: 'Scope', detail: 'Find what changed' },
    { title: 'Review', detail: 'One reviewer for each angle' },
    { title: 'Verify', detail: 'Two sceptics for each finding' },
  ],
}

const { base, maxFindings = 12 } = typeof args === 'string' ? { base: args } : (args ?? {})

const ANGLES = {
  correctness: 'wrong results: boundaries, empty and missing values, error paths, ordering, concurrency, resources that are never released',
  security: 'untrusted input that reaches a command, query, path or page; missing authorization; secrets in logs; unbounded work',
  contracts: 'callers, stored data, configuration and documentation that the change breaks, and tests that would pass even if it were wrong',
}
const SCEPTICS = {
  trace: 'Follow the code line by line with the input that the claim names, and see whether it really does what is claimed.',
  context: 'Read the callers, the tests and the code from before the change. See whether that input can occur, and whether the behaviour is intended or was already there.',
}
const SEVERITIES = ['high', 'medium', 'low']

const object = (properties) => ({ type: 'object', properties, required: Object.keys(properties) })
const text = (description) => ({ type: 'string', description })
const FINDINGS = object({
  findings: {
    type: 'array',
    items: object({
      file: text('Path from the project root'),
      line: { type: 'integer', description: 'In the new version' },
      claim: text('What goes wrong, and the input or sequence of events that causes it'),
      severity: { type: 'string', enum: SEVERITIES },
      fix: text('The smallest change that cures it'),
    }),
  },
})
const VOTE = object({ reason: text('What you read, and what it shows'), holds: { type: 'boolean' } })

async function git(...words) {
  const { exitCode, stdout, stderr } = await exec(['git', ...words], { label: `git ${words[0]}` })
  if (exitCode !== 0) throw new Error(`git ${words.join(' ')}: ${stderr.trim()}`)
  return stdout.split(/[\0\n]/).filter(Boolean)
}

async function findChange() {
  const [from = 'HEAD'] = base ? await git('merge-base', base, 'HEAD') : await git('rev-parse', 'HEAD')
  const changed = await git('diff', '--name-only', '-z', from)
  const added = await git('ls-files', '-z', '--others', '--exclude-standard')
  if (base || changed.length + added.length > 0) return { command: `git diff ${from}`, changed, added }
  const committed = await git('log', '-n', '1', '--first-parent', '--name-only', '-z', '--format=')
  return { command: `git show --first-parent ${from}`, changed: committed, added }
}

phase('Scope')
const { command, changed, added } = await findChange()
if (changed.length + added.length === 0) return 'There is no change to review.'
log(`Reviewing ${changed.length + added.length} files: ${command}`)
const scope = [
  `\`${command}\` shows the change; add \`-- <file>\` to see one file at a time.`,
  ...changed.map((file) => `- ${file}`),
  ...added.map((file) => `- ${file} (new, and not in that diff: read it whole)`),
].join('\n')

phase('Review')
const angles = Object.keys(ANGLES)
const reviews = await pipeline(angles, (angle) =>
  agent(
    `Review a change to this project, looking only for ${ANGLES[angle]}.

${scope}

Read the code around each edit, not just the diff. Report only what this change introduces, and only if you can say
what triggers it. Leave out style. An empty list is a good answer for a sound change.`,
    { label: `review ${angle}`, agentType: 'Explore', schema: FINDINGS },
  ),
)

// Claims about the same line are verified together.
const reported = reviews.flatMap((review) => review?.findings ?? [])
reported.sort((a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity))
const findings = [...Map.groupBy(reported, ({ file, line }) => `${file}:${line}`).values()].map((same) => ({
  ...same[0],
  claim: [...new Set(same.map(({ claim }) => claim))].join('\n'),
}))

phase('Verify')
const verified = await pipeline(findings.slice(0, maxFindings), async (finding) => ({
  ...finding,
  votes: await pipeline(Object.keys(SCEPTICS), (sceptic) =>
    agent(
      `A reviewer claims this about ${finding.file}, line ${finding.line}, in the change that \`${command}\` shows:

${finding.claim}

Your job is to refute it. ${SCEPTICS[sceptic]}
The claim holds only if you tried and could not.`,
      { label: `${sceptic} ${finding.file}:${finding.line}`, agentType: 'Explore', schema: VOTE },
    ),
  ),
}))

// A sceptic that failed has not agreed.
function standing({ votes }) {
  if (votes.includes(null)) return 'unverified'
  if (votes.every((vote) => vote.holds)) return 'confirmed'
  return votes.some((vote) => vote.holds) ? 'disputed' : 'refuted'
}
const { confirmed = [], disputed = [], refuted = [], unverified = [] } = Object.groupBy(verified, standing)
return {
  change: command,
  confirmed,
  disputed,
  unverified: [...unverified, ...findings.slice(maxFindings)],
  refuted: refuted.length,
  failedAngles: angles.filter((_, i) => !reviews[i]),
}
