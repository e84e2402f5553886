// The globals of a Skein workflow script.

/** The shape of `export const meta`, which must be a literal and the first statement. */
interface WorkflowMeta {
  name: string;
  description: string;
  /** Tells a model when to choose this workflow. */
  whenToUse?: string;
  phases?: { title: string; detail?: string }[];
}

interface AgentOptions {
  /** Names the agent in progress views and in `skein resume --fresh`. */
  label?: string;
  /** The phase of this call only. */
  phase?: string;
  /** Ties the call to a step of a plan. */
  stepId?: string;
  /** A JSON Schema. The answer is then an object that satisfies it. */
  schema?: object;
  /** A configured model, an alias or a literal id. */
  model?: string;
  effort?: 'low' | 'medium' | 'med' | 'high' | 'xhigh' | 'x-high' | 'max';
  /** `general-purpose`, `Explore`, `Plan`, or a type from an agents folder or an extension. */
  agentType?: string;
  /** Another coding agent does the work: claude, codex, qwen, gemini, or one under skein.executors. "skein" is the model. */
  executor?: string;
  /** Only these tools. It can narrow, never widen, and cannot be empty. */
  tools?: readonly string[];
  disallowedTools?: readonly string[];
  /** Work in a git worktree that starts from the checkout as it is. If it changed, it waits for `skein apply`. */
  isolation?: 'worktree';
  /** Work in the `path` of a `worktree()`, or in another linked worktree. Not with `isolation`. */
  workingDir?: string;
  /** Retry a request after this long without progress. The default is 180,000; 0 is off. */
  stallMs?: number;
  /** Stops the agent this long after it starts, and gives null. */
  timeoutMs?: number;
}

interface ExecResult {
  exitCode: number;
  stdout: string;
  stderr: string;
  /** Present if the command was stopped at its time limit. */
  timedOut?: true;
  /** Present if it was cut off, and a resume with --keep went on without it. The exit code is then -1. */
  cutOff?: true;
}

/**
 * The type of what a JSON Schema admits. It is `any` where the schema does not show that: for a `$ref`,
 * or for a schema that is kept in a variable without the cast `@type {const}`.
 */
type FromSchema<S> = S extends { const: infer Value }
  ? Value
  : S extends { enum: readonly (infer Value)[] }
    ? Value
    : S extends { type: infer Name }
      ? string extends Name
        ? any
        : FromTypeName<S, Name extends readonly (infer Each)[] ? Each : Name>
      : S extends { anyOf: readonly (infer Branch)[] } | { oneOf: readonly (infer Branch)[] }
        ? FromSchema<Branch>
        : any;

type FromTypeName<S, Name> = Name extends keyof ScalarTypes
  ? ScalarTypes[Name]
  : Name extends 'array'
    ? (S extends { items: infer Item } ? FromSchema<Item> : any)[]
    : Name extends 'object'
      ? FromObjectSchema<S, S extends { required: readonly (infer Key)[] } ? Key : never>
      : any;

interface ScalarTypes {
  string: string;
  number: number;
  integer: number;
  boolean: boolean;
  null: null;
}

type FromObjectSchema<S, RequiredKey> = S extends { properties: infer P }
  ? { -readonly [K in keyof P as K extends RequiredKey ? K : never]: FromSchema<P[K]> } & {
      -readonly [K in keyof P as K extends RequiredKey ? never : K]?: FromSchema<P[K]>;
    }
  : Record<string, any>;

/** Runs a subagent and gives its validated answer, or null if it failed. */
declare function agent<const S extends object>(prompt: string, options: AgentOptions & { schema: S }): Promise<FromSchema<S> | null>;
/** Runs a subagent and gives its final text, or null if it failed. */
declare function agent(prompt: string, options?: AgentOptions): Promise<string | null>;

/** What a lane gives: null if it threw or gave nothing. */
type LaneResult<T> = Exclude<Awaited<T>, undefined | void> | null;

/** Runs functions at the same time, and gives their results by position. */
declare function parallel<const T extends readonly (() => unknown)[]>(
  thunks: T,
): Promise<{ -readonly [K in keyof T]: T[K] extends () => infer R ? LaneResult<R> : never }>;

type Stage<Previous, Item, Result> = (previous: Exclude<Awaited<Previous>, null>, item: Item, index: number) => Result;

/** Takes each item through the stages by itself. Null or a throw ends that item as null. */
declare function pipeline<I, A>(items: readonly I[], a: Stage<I, I, A>): Promise<LaneResult<A>[]>;
declare function pipeline<I, A, B>(items: readonly I[], a: Stage<I, I, A>, b: Stage<A, I, B>): Promise<LaneResult<B>[]>;
declare function pipeline<I, A, B, C>(
  items: readonly I[],
  a: Stage<I, I, A>,
  b: Stage<A, I, B>,
  c: Stage<B, I, C>,
): Promise<LaneResult<C>[]>;
declare function pipeline<I>(items: readonly I[], ...stages: Stage<any, I, unknown>[]): Promise<any[]>;

/** Runs a saved workflow with its own globals and a copy of `args`. One level deep. */
declare function workflow<T = any>(
  target: string | { scriptPath: string },
  args?: unknown,
  options?: { stepId?: string },
): Promise<T>;

/** Runs a shell command, or a program and its arguments without a shell. It costs no tokens. */
declare function exec(
  command: string | readonly string[],
  options?: {
    label?: string;
    phase?: string;
    timeoutMs?: number;
    /** Running it twice does no harm, so a resume may run it again unasked. */
    repeatable?: boolean;
    /** Run in the `path` of a `worktree()`, or in another linked worktree. */
    workingDir?: string;
  },
): Promise<ExecResult>;

interface FileChange {
  /** From the top of the repository. */
  path: string;
  status: 'added' | 'modified' | 'deleted' | 'renamed';
  /** For a renamed file. */
  oldPath?: string;
  additions: number;
  deletions: number;
  binary?: true;
  /** Git ignores it, so it is on no branch. */
  ignored?: true;
}

interface Worktree {
  /** For the `workingDir` of `agent()` and `exec()`. */
  readonly path: string;
  readonly branch: string;
  /** What has changed in it, and is not yet applied. */
  changes(options?: { label?: string; phase?: string }): Promise<{ files: FileChange[] }>;
  /** Merges that into the checkout, all or nothing. It asks as an edit does, and rejects on a refusal or a conflict. */
  apply(options?: { label?: string; phase?: string }): Promise<{ files: FileChange[] }>;
}

/** Makes a git worktree from the checkout as it is. It stays until the run ends, and after that if it has changes. */
declare function worktree(options?: { label?: string; phase?: string }): Promise<Worktree>;

/** Waits for a person's answer. With no one to ask, the run pauses. */
declare function checkpoint<const Choice extends string = string>(
  question: string,
  options?: { choices?: readonly Choice[]; label?: string; phase?: string },
): Promise<Choice>;

/** Opens a phase, which holds for the calls that this lane makes from now on. */
declare function phase(title: string): void;

declare function log(...values: unknown[]): void;

interface Console {
  log(...values: unknown[]): void;
  info(...values: unknown[]): void;
  debug(...values: unknown[]): void;
  warn(...values: unknown[]): void;
  error(...values: unknown[]): void;
}
declare var console: Console;

/** The caller's JSON value, or undefined. */
declare const args: any;

/** Output tokens. */
declare const budget: {
  /** Null if there is no cap. */
  readonly total: number | null;
  spent(): number;
  /** Infinity if there is no cap; never below 0. */
  remaining(): number;
};

declare function setTimeout<A extends unknown[]>(callback: (...values: A) => void, ms?: number, ...values: A): number;
declare function clearTimeout(id: number | undefined): void;
