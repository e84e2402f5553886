interface PersistedStore {
  persist: { getOptions: () => { name?: string }; rehydrate: () => unknown };
}

/** Keeps a store that lives in localStorage current with other tabs, so that this one never writes old values back. */
export function shareAcrossTabs<Store extends PersistedStore>(store: Store): Store {
  // Logic that is tested outside a browser imports these stores too.
  if (typeof window === 'undefined') return store;
  const { name } = store.persist.getOptions();
  addEventListener('storage', ({ key }) => key === name && store.persist.rehydrate());
  addEventListener('pageshow', ({ persisted }) => persisted && store.persist.rehydrate());
  return store;
}
