import { create } from 'zustand';
import { createJSONStorage, persist } from 'zustand/middleware';

/** An approval mode, and whether a plan comes before it. */
export interface ModeChoice {
  mode: string;
  planMode: boolean;
}

/** What a composer holds that the server has not confirmed. */
export interface Draft {
  text?: string;
  choice?: ModeChoice;
  /** The text that was last sent. Sending it again under the same id does nothing if it had arrived. */
  sent?: { id: string; text: string };
  /** For a new task: the model that was chosen, and the session that a first try at sending made. */
  model?: string;
  sessionId?: string;
}

/** The draft of the page that starts a session. The others go by their session's id. */
export const newTaskKey = (workspace: string): string => `new:${workspace}`;

/** A longer draft is kept only in memory, since a full storage would refuse every key press. */
const STORED_CHARACTERS = 200_000;

const isWorthStoring = ({ text = '', sent, ...choices }: Draft = {}) =>
  Math.max(text.length, sent?.text.length ?? 0) <= STORED_CHARACTERS && [text, ...Object.values(choices)].some(Boolean);

/** Drafts outlast a visit to another page, a reload and a refused token. */
const useDrafts = create(
  persist<Partial<Record<string, Draft>>>(() => ({}), {
    name: 'skein.composers',
    storage: createJSONStorage(() => sessionStorage),
    partialize: (drafts) => Object.fromEntries(Object.entries(drafts).filter(([, draft]) => isWorthStoring(draft))),
  }),
);

const blank: Draft = {};

export const useDraft = (key: string): Draft => useDrafts((drafts) => drafts[key] ?? blank);

export const draftOf = (key: string): Draft => useDrafts.getState()[key] ?? blank;

export function editDraft(key: string, edit: Draft) {
  useDrafts.setState({ [key]: { ...draftOf(key), ...edit } });
}

/** Takes a message that has arrived out of its draft, and leaves what has been typed since. */
export function confirmSent(key: string, id: string) {
  const { text = '', sent } = draftOf(key);
  if (sent?.id !== id) return;
  editDraft(key, { sent: undefined, text: text.startsWith(sent.text) ? text.slice(sent.text.length) : text });
}

/** Gives a new task's remaining text to the session that it started. */
export function handOverDraft(key: string, sessionId: string) {
  useDrafts.setState({ [sessionId]: { text: draftOf(key).text }, [key]: undefined });
}
