// Reviews a change, one file to an agent. Two sceptics then try to refute each finding.
// Without a base, it reviews the uncommitted changes, or else the last commit.
// A prompt holds its own file's diff and no commit id, so with --reuse a new push pays only for the files that it touches.
//
//   skein run examples/review.js
//   skein run examples/review.js --args '{"base": "main"}' --reuse
export const meta = {
  name: 'review',
  description: 'Review a change, and keep only the findings that survive attempts to refute them',
  whenToUse: 'Before a commit or a merge. Args: { base?, maxFiles? }',
  phases: [
    { title: 'Scope', detail: 'Find what changed' },
    { title: 'Review', detail: 'One reviewer for each file' },
    { title: 'Verify', detail: 'Two sceptics for each finding' },
  ],
}

const { base, maxFiles = 200 } = typeof args === 'string' ? { base: args } : (args ?? {})

const ANGLES = {
  correctness: 'wrong results: boundaries, empty and missing values, error paths, ordering, concurrency, resources that are never released',
  security: 'untrusted input that reaches a command, query, path or page; missing authorization; secrets in logs; unbounded work',
  contracts: 'callers, stored data, configuration and documentation that the change breaks, and tests that would pass even if it were wrong',
}
const SCEPTICS = {
  trace: 'Follow the code line by line with the input that the claim names, and see whether it really does what is claimed.',
  context: 'Read the callers and the tests. See whether that input can occur, and whether the behaviour is intended or was already there.',
}
const SEVERITIES = ['high', 'medium', 'low']
const MAX_DIFF = 40_000

const object = (properties) => ({ type: 'object', properties, required: Object.keys(properties) })
const text = (description) => ({ type: 'string', description })
const FINDINGS = object({
  findings: {
    type: 'array',
    items: object({
      file: text('Path from the project root'),
      line: { type: 'integer', description: 'In the new version' },
      severity: { type: 'string', enum: SEVERITIES },
      title: text('What goes wrong, in one line'),
      detail: text('The input or sequence of events that causes it'),
      fix: text('The smallest change that cures it'),
    }),
  },
})
const VOTE = object({ reason: text('What you read, and what it shows'), holds: { type: 'boolean' } })

async function git(...words) {
  const { exitCode, stdout, stderr } = await exec(['git', ...words], { label: `git ${words[0]}`, phase: 'Scope' })
  if (exitCode !== 0) throw new Error(`git ${words.join(' ')}: ${stderr.trim()}`)
  return stdout
}
const names = (output) => output.split(/[\0\n]/).filter(Boolean)

// `show` is the git command that prints the change.
async function findChange() {
  const [from] = names(base ? await git('merge-base', base, 'HEAD') : await git('rev-parse', 'HEAD'))
  const changedBy = async (show) => names(await git(...show, '--name-only', '-z'))
  const uncommitted = ['diff', '--relative', '--no-renames', from]
  const changed = await changedBy(uncommitted)
  const added = names(await git('ls-files', '-z', '--others', '--exclude-standard'))
  if (base || changed.length + added.length > 0) return { show: uncommitted, changed, added }
  const lastCommit = ['show', '--relative', '--no-renames', '--first-parent', '--format=', from]
  return { show: lastCommit, changed: await changedBy(lastCommit), added }
}

phase('Scope')
const { show, changed, added } = await findChange()
const change = `git ${show.join(' ')}`
const files = [...changed, ...added]
if (files.length === 0) return { change, findings: [], note: 'There is no change to review.' }
// To review only some would let the rest pass as clean.
if (files.length > maxFiles) throw new Error(`the change touches ${files.length} files; to review them all, raise maxFiles from ${maxFiles}`)
log(`Reviewing ${files.length} ${files.length === 1 ? 'file' : 'files'}: ${change}`)

async function describeChange(file) {
  if (added.includes(file)) return 'The file is new, so all of it is the change.'
  const diff = await git(...show, '--', `:(literal)${file}`)
  return diff.length > MAX_DIFF ? `${diff.slice(0, MAX_DIFF)}\n(The diff is cut here. Read the rest in the file.)` : diff
}

const review = (file, diff) =>
  agent(
    `Review the change to this file.

- ${file}

Look for:
${Object.values(ANGLES).map((angle, i) => `${i + 1}. ${angle}`).join('\n')}

Read the code around each edit and the code that uses it, not just the diff. Report only what this change introduces, and only if
you can say what triggers it. Leave out style. Give the three most serious at most. An empty list is a good answer for a sound change.

${diff}`,
    { label: `review ${file}`, phase: 'Review', agentType: 'Explore', schema: FINDINGS },
  )

const challenge = (finding, diff, sceptic) =>
  agent(
    `A reviewer claims this about ${finding.file}, line ${finding.line}, after the change below:

${finding.title}
${finding.detail}

Your job is to refute it. ${SCEPTICS[sceptic]}
The claim holds only if you tried and could not.

${diff}`,
    { label: `${sceptic} ${finding.file}:${finding.line}`, phase: 'Verify', agentType: 'Explore', schema: VOTE },
  )

// A sceptic that failed has neither agreed nor refuted.
function statusOf(votes) {
  if (votes.includes(null)) return 'unverified'
  if (votes.every((vote) => vote.holds)) return 'confirmed'
  return votes.some((vote) => vote.holds) ? 'disputed' : 'refuted'
}

const reviewed = await pipeline(files, describeChange, async (diff, file) => {
  const answer = await review(file, diff)
  if (!answer) return null
  return pipeline(answer.findings, async (finding) => {
    const votes = await pipeline(Object.keys(SCEPTICS), (sceptic) => challenge(finding, diff, sceptic))
    return { ...finding, status: statusOf(votes), votes }
  })
})

const reported = reviewed.flat().filter(Boolean)
const findings = reported.filter(({ status }) => status !== 'refuted')
findings.sort((a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity))
const failedFiles = files.filter((_, i) => !reviewed[i])
return {
  change,
  findings,
  refuted: reported.length - findings.length,
  files: { reviewed: files.length - failedFiles.length, failed: failedFiles },
}
