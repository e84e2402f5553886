import {
  Bot,
  FilePen,
  FileText,
  Globe,
  ListTodo,
  Search,
  SquareTerminal,
  Workflow,
  Wrench,
  type LucideIcon,
} from 'lucide-react';
import type { ReactNode } from 'react';
import { spellOutControls } from '@/lib/format';
import { indentJson, isRecord, parseJson } from '@/lib/json';
import { Clip, Code, Fold, type FoldProps } from './Content';
import { Diff, DiffStat } from './Diff';
import { Glyph, type State } from './Status';

/** For each tool: its name for people, and the argument that says most about a call. */
const tools = new Map<string, { verb: string; icon: LucideIcon; subject?: string }>([
  ['read_file', { verb: 'Read', icon: FileText, subject: 'file_path' }],
  ['write_file', { verb: 'Write', icon: FilePen, subject: 'file_path' }],
  ['edit', { verb: 'Edit', icon: FilePen, subject: 'file_path' }],
  ['glob', { verb: 'Find files', icon: Search, subject: 'pattern' }],
  ['grep_search', { verb: 'Search', icon: Search, subject: 'pattern' }],
  ['run_shell_command', { verb: 'Shell', icon: SquareTerminal, subject: 'command' }],
  ['web_fetch', { verb: 'Fetch', icon: Globe, subject: 'url' }],
  ['web_search', { verb: 'Search the web', icon: Globe, subject: 'query' }],
  ['tool_search', { verb: 'Find tools', icon: Wrench, subject: 'query' }],
  ['skill', { verb: 'Skill', icon: Wrench, subject: 'skill' }],
  ['agent', { verb: 'Agent', icon: Bot, subject: 'description' }],
  ['workflow', { verb: 'Workflow', icon: Workflow, subject: 'name' }],
  ['todo_write', { verb: 'Update todos', icon: ListTodo }],
  ['enter_plan_mode', { verb: 'Start planning', icon: ListTodo }],
  ['exit_plan_mode', { verb: 'Propose plan', icon: ListTodo }],
  ['structured_output', { verb: 'Answer', icon: FileText }],
]);

export const toolVerb = (name: string): string => tools.get(name)?.verb ?? name;

interface Props extends FoldProps {
  name: string;
  argumentsJson: string;
  state: State;
  output: string | undefined;
  /** The tool's structured detail, once the call has ended. */
  detail?: unknown;
  /** A few words that show while it is folded. */
  note?: string;
  /** Paths under it are shown relative to it. */
  workspace: string | undefined;
  /** Shown in place of the arguments. */
  children?: ReactNode;
}

export function ToolCall({ name, argumentsJson, state, output, detail, note, workspace, children, ...fold }: Props) {
  const { verb, icon: Icon, subject } = tools.get(name) ?? { verb: name, icon: Wrench };
  const args = parseJson(argumentsJson);
  const value = subject && isRecord(args) ? (args[subject] ?? args.scriptPath) : undefined;
  const text = typeof value === 'string' ? value : '';
  const relative = workspace && text.startsWith(workspace + '/') ? text.slice(workspace.length + 1) : text;
  const edits = name === 'edit' || name === 'write_file';
  const change = edits && isRecord(detail) ? (detail as FileChange) : undefined;
  const shownArgs = () =>
    edits && isRecord(args) ? <Edit args={args} change={change} /> : <Code text={indentJson(argumentsJson)} />;
  return (
    <Fold
      {...fold}
      summary={
        <>
          <Icon className="muted" />
          <span className="figure">{verb}</span>
          {text && <Clip className="muted" text={relative} />}
          {change && <DiffStat additions={change.added} deletions={change.removed} />}
          {state !== 'completed' && <Glyph state={state} />}
          {note && <span className="muted small figure">{note}</span>}
        </>
      }
    >
      {children ?? shownArgs()}
      {output && !change?.diff && <Code text={output} />}
    </Fold>
  );
}

/** What an edit or a write did to its file. */
interface FileChange {
  summary?: string;
  diff?: string;
  added?: number;
  removed?: number;
}

/** The diff that a call made. One that has not run, or that an older transcript holds, has only its arguments. */
function Edit({ args, change }: { args: Record<string, unknown>; change: FileChange | undefined }) {
  if (change?.diff) return <Diff patch={spellOutControls(change.diff)} />;
  if (typeof args.content === 'string') return <Code text={args.content} />;
  const signed = (sign: string, text: unknown) =>
    typeof text === 'string' && text ? text.split('\n').map((line) => sign + line) : [];
  return (
    <>
      {args.replace_all === true && <p className="muted small">Everywhere in the file:</p>}
      <Diff patch={[...signed('-', args.old_string), ...signed('+', args.new_string)].join('\n')} />
    </>
  );
}

export function Thought({ text }: { text: string }) {
  return (
    <Fold summary={<span className="muted">Reasoning</span>}>
      <p className="muted verbatim">{text}</p>
    </Fold>
  );
}
