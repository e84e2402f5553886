import type { Artifact, PlanEntry, SessionEvent, Task, ToolContent, Update, Usage } from '@/api/types';

export interface ToolItem {
  kind: 'tool';
  callId?: string;
  name: string;
  status: string;
  input: unknown;
  output?: string;
  detail?: unknown;
  taskId?: string;
  refused?: boolean;
}

export type Item = { key: string } & (
  | { kind: 'user' | 'dropped' | 'answer' | 'thought' | 'note' | 'warning' | 'error'; text: string }
  | { kind: 'todos'; entries: PlanEntry[] }
  | { kind: 'artifact'; artifact: Artifact }
  | { kind: 'spend'; usage: Usage }
  | ToolItem
);

export interface Chat {
  items: Item[];
  /** The latest todo list, until the user's next message. */
  todos: PlanEntry[];
  tasks: Map<string, Task>;
  /** Messages that wait behind the turn. */
  queued: { promptId: string | undefined; text: string }[];
  /** The ids of the messages that have arrived. */
  promptIds: Set<string>;
  /** Why the model has not answered yet, while it is throttled or retried. */
  waiting?: string;
}

export const emptyChat: Chat = { items: [], todos: [], tasks: new Map(), queued: [], promptIds: new Set() };

export const contentText = (content: ToolContent[] | undefined): string =>
  content?.map((part) => part.content?.text).join('\n') ?? '';

/** Folds events into a chat. Items that did not change keep their identity, so they need not render. */
export function foldChat(before: Chat, events: SessionEvent[]): Chat {
  const chat = {
    ...before,
    items: [...before.items],
    tasks: new Map(before.tasks),
    promptIds: new Set(before.promptIds),
  };
  for (const { id = 0, type, data = {} } of events) {
    const key = String(id);
    if (data.promptId) chat.promptIds.add(data.promptId);
    if (type === 'session_update' || type?.startsWith('turn_')) chat.waiting = undefined;
    const waited = type?.startsWith('turn_') && chat.queued.find(({ promptId }) => promptId === data.promptId);
    if (waited) {
      chat.queued = chat.queued.filter((other) => other !== waited);
      // It ended without having started, so the model never saw it.
      if (type !== 'turn_started') chat.items.push({ key, kind: 'dropped', text: waited.text });
      continue;
    }
    switch (type) {
      case 'prompt_queued':
        chat.queued = [...chat.queued, { promptId: data.promptId, text: data.message ?? '' }];
        break;
      case 'session_update':
        applyUpdate(chat, key, data.update ?? {});
        break;
      case 'model_waiting':
        chat.waiting = data.message;
        break;
      case 'task_changed':
        if (data.task?.id) chat.tasks.set(data.task.id, data.task);
        break;
      case 'artifact_changed':
        // A file has one tile, where it was last written.
        chat.items = chat.items.filter((item) => item.kind !== 'artifact' || item.artifact.id !== data.artifact?.id);
        if (data.artifact) chat.items.push({ key, kind: 'artifact', artifact: data.artifact });
        break;
      case 'plan_approved':
        chat.items.push({ key, kind: 'note', text: 'Plan approved' });
        break;
      case 'plan_rejected':
        chat.items.push({ key, kind: 'note', text: 'Plan sent back' });
        break;
      case 'permission_resolved':
      case 'warning':
        if (data.message) chat.items.push({ key, kind: type === 'warning' ? 'warning' : 'note', text: data.message });
        break;
      case 'turn_error':
        chat.items.push({ key, kind: 'error', text: data.message ?? 'The turn failed.' });
        break;
      case 'turn_complete':
        if (data.stopReason === 'cancelled') chat.items.push({ key, kind: 'note', text: 'Stopped' });
        break;
    }
    if (data.usage?.cost) chat.items.push({ key: `spend:${key}`, kind: 'spend', usage: data.usage });
  }
  return chat;
}

function applyUpdate(chat: Chat, key: string, update: Update) {
  const { items } = chat;
  const text = update.content?.text ?? '';
  const message = update.messageId ?? '';
  switch (update.sessionUpdate) {
    case 'user_message_chunk':
      items.push({ key, kind: 'user', text });
      chat.todos = [];
      break;
    case 'task_notification':
      items.push({ key, kind: 'note', text });
      break;
    case 'agent_message_chunk':
    case 'agent_thought_chunk': {
      const kind = update.sessionUpdate === 'agent_message_chunk' ? 'answer' : 'thought';
      const at = items.findLastIndex((item) => item.key === `${kind}:${message}`);
      const item = items[at];
      if (item?.kind === kind) items[at] = { ...item, text: item.text + text };
      else items.push({ key: `${kind}:${message}`, kind, text });
      break;
    }
    case 'message_discarded':
      chat.items = items.filter((item) => item.key !== `answer:${message}` && item.key !== `thought:${message}`);
      break;
    case 'plan': {
      chat.todos = update.entries ?? [];
      // The list takes the place of the call that wrote it.
      const at = findTool(items, update._meta?.qwenTranscript?.planToolCallId);
      if (at >= 0) items[at] = { key, kind: 'todos', entries: chat.todos };
      else if (chat.todos.length > 0) items.push({ key, kind: 'todos', entries: chat.todos });
      break;
    }
    case 'tool_call':
      items.push({ key, ...withUpdate({ kind: 'tool', name: '', status: 'pending', input: {} }, update) });
      break;
    case 'tool_call_update': {
      const at = findTool(items, update.toolCallId);
      const item = items[at];
      if (item?.kind === 'tool') items[at] = { key: item.key, ...withUpdate(item, update) };
      break;
    }
  }
}

function findTool(items: Item[], callId: string | undefined): number {
  return items.findLastIndex((item) => item.kind === 'tool' && item.callId === callId);
}

function withUpdate(tool: ToolItem, update: Update): ToolItem {
  return {
    kind: 'tool',
    callId: update.toolCallId,
    name: update._meta?.toolName || tool.name,
    status: update.status || tool.status,
    input: update.rawInput ?? tool.input,
    output: contentText(update.toolContent) || tool.output,
    detail: update.rawOutput ?? tool.detail,
    taskId: update._meta?.taskId || tool.taskId,
    refused: update._meta?.refused || tool.refused,
  };
}
