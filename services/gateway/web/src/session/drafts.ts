import { create } from 'zustand';
import { createJSONStorage, persist } from 'zustand/middleware';

/** The draft of the page that starts a session. The others go by their session's id. */
export const NEW_TASK = 'new';

/** A longer draft is kept only in memory, since a full storage would refuse every key press. */
const STORED_CHARACTERS = 200_000;

type Drafts = Partial<Record<string, string>>;

/** Unsent messages, which outlast a visit to another page, a reload and a refused token. */
const useDrafts = create(
  persist<Drafts>(() => ({}), {
    name: 'skein.drafts',
    storage: createJSONStorage(() => sessionStorage),
    partialize: (drafts) =>
      Object.fromEntries(Object.entries(drafts).filter(([, text]) => text && text.length <= STORED_CHARACTERS)),
  }),
);

export const useDraft = (key: string): string => useDrafts((drafts) => drafts[key] ?? '');

export function setDraft(key: string, text: string) {
  useDrafts.setState({ [key]: text });
}

/** Puts a message that was not sent before whatever has been typed since. */
export function restoreDraft(key: string, unsent: string) {
  const typed = useDrafts.getState()[key];
  setDraft(key, typed ? `${unsent}\n${typed}` : unsent);
}
