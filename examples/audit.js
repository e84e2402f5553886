// Audits many files, one to an agent, and has every finding checked by another.
// A prompt names only its own file, so with --reuse a second run pays only for the files that changed.
//
//   skein run examples/audit.js
//   skein run examples/audit.js --reuse
//   skein run examples/audit.js --args '{"path": "services", "focus": "unchecked errors", "maxFiles": 200}'
export const meta = {
  name: 'audit',
  description: 'Audit source files for defects, and check each finding before reporting it',
  whenToUse: 'To search existing code for one kind of problem. Args: { path?, focus?, maxFiles? }',
  phases: [
    { title: 'Select', detail: 'List source files, the most often changed first' },
    { title: 'Audit', detail: 'One agent for each file' },
    { title: 'Check', detail: 'Try to refute each finding' },
  ],
}

const {
  path = '.',
  focus = 'defects that a user could run into: wrong results, lost data, crashes, races, leaks and security holes',
  maxFiles = 24,
} = typeof args === 'string' ? { focus: args } : (args ?? {})

const SEVERITIES = ['high', 'medium', 'low']
const SOURCE = /\.(c|cc|cpp|cs|dart|ex|go|h|java|[cm]?[jt]sx?|kt|lua|php|py|rb|rs|scala|sh|sql|svelte|swift|vue|zig)$/
const SKIPPED = /(^|\/)(\.git|vendor|node_modules|dist|testdata|fixtures|tests?)\/|[._](test|spec|pb|pb\.gw|gen|min|d)\.\w+$/

const object = (properties) => ({ type: 'object', properties, required: Object.keys(properties) })
const text = (description) => ({ type: 'string', description })
const FINDINGS = object({
  findings: {
    type: 'array',
    items: object({
      file: text('Path from the project root'),
      line: { type: 'integer' },
      severity: { type: 'string', enum: SEVERITIES },
      title: text('What goes wrong, in one line'),
      detail: text('The input or sequence of events that causes it'),
      fix: text('The smallest change that cures it'),
    }),
  },
})
const VERDICT = object({ reason: text('What you read, and what it shows'), real: { type: 'boolean' } })

async function lines(command) {
  const { exitCode, stdout } = await exec(command, { label: command.slice(0, 2).join(' ') })
  return exitCode === 0 ? stdout.split(/[\0\n]/).filter(Boolean) : null
}

phase('Select')
const tracked = await lines(['git', 'ls-files', '-z', '--', path])
const listed = tracked?.length ? tracked : await lines(['find', path, '-type', 'f'])
if (!listed) throw new Error(`cannot list the files under ${path}`)

const history = tracked && (await lines(['git', 'log', '-z', '-n', '200', '--name-only', '--format=', '--', path]))
const changes = Map.groupBy(history ?? [], (file) => file)
const churn = (file) => changes.get(file)?.length ?? 0
const sources = listed.filter((file) => SOURCE.test(file) && !SKIPPED.test(file)).sort()
if (sources.length === 0) return { findings: [], note: `There is no source file to audit under ${path}.` }
const files = sources.toSorted((a, b) => churn(b) - churn(a)).slice(0, maxFiles).sort()
log(`Auditing ${files.length} of ${sources.length} source files`)

const audited = await pipeline(
  files,
  (file) =>
    agent(
      `Audit this file for ${focus}.

- ${file}

Read it whole, and read the code that it calls wherever a conclusion depends on it.
Report a problem only if you can say what triggers it. Leave out style, naming and missing comments.
Give the three most serious at most. An empty list is a good answer for sound code.`,
      { label: `audit ${file}`, phase: 'Audit', agentType: 'Explore', schema: FINDINGS },
    ),
  ({ findings }) =>
    pipeline(findings, async (finding) => ({
      ...finding,
      verdict: await agent(
        `An audit claims this about ${finding.file}, line ${finding.line}:

${finding.title}
${finding.detail}

Try to refute it. Read that code and its callers, and look for a guard, an invariant or a test that rules it out.
It is real only if you can trace a way for it to happen.`,
        { label: `check ${finding.file}:${finding.line}`, phase: 'Check', agentType: 'Explore', schema: VERDICT },
      ),
    })),
)

const reported = audited.flat().filter(Boolean)
// A check that failed has refuted nothing, so its finding stays, marked as unchecked.
const findings = reported
  .filter(({ verdict }) => verdict?.real !== false)
  .map((finding) => ({ ...finding, status: finding.verdict ? 'confirmed' : 'unchecked' }))
  .sort((a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity))
const failedFiles = files.filter((_, i) => !audited[i])
return {
  findings,
  refuted: reported.length - findings.length,
  files: { audited: files.length - failedFiles.length, overLimit: sources.length - files.length, failed: failedFiles },
}
