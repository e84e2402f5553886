import { create } from 'zustand';

const KEY = 'skein.token';
/** When "Forget" was last pressed on this device. A tab keeps a copy from when it got its token. */
const FORGOTTEN = 'skein.forgotten';

/** `refused` is set when the server turned a token down. */
export const useToken = create<{ token?: string; refused?: boolean }>(() => ({}));

/** Separates the token from an address that carries one in its query or its fragment. */
export function splitToken(address: string): { token: string | undefined; rest: string } {
  const url = new URL(address);
  const fragment = new URLSearchParams(url.hash.slice(1));
  const token = url.searchParams.get('token') ?? fragment.get('token') ?? undefined;
  url.searchParams.delete('token');
  if (fragment.has('token')) {
    fragment.delete('token');
    url.hash = fragment.toString();
  }
  return { token, rest: url.href };
}

/** Takes the token out of the address bar, or finds a stored one. */
export function restoreToken() {
  const { token, rest } = splitToken(location.href);
  if (token !== undefined) history.replaceState(null, '', rest);
  signOutIfForgotten();
  addEventListener('storage', signOutIfForgotten);
  addEventListener('pageshow', signOutIfForgotten);
  const found = token || sessionStorage.getItem(KEY) || localStorage.getItem(KEY);
  if (found) setToken(found, false);
}

/** Follows a "Forget" in another tab, even one that was pressed while this tab was asleep. */
function signOutIfForgotten() {
  const forgotten = localStorage.getItem(FORGOTTEN);
  if (!forgotten || forgotten === sessionStorage.getItem(FORGOTTEN)) return;
  sessionStorage.removeItem(KEY);
  if (useToken.getState().token) useToken.setState({ token: undefined, refused: false });
}

export function setToken(token: string, remember: boolean) {
  sessionStorage.setItem(FORGOTTEN, localStorage.getItem(FORGOTTEN) ?? '');
  sessionStorage.setItem(KEY, token);
  if (remember) localStorage.setItem(KEY, token);
  useToken.setState({ token, refused: false });
}

export function forgetToken({ refused }: { refused: boolean }) {
  sessionStorage.removeItem(KEY);
  // A stale link must not cost the device a good token that it remembers.
  if (!refused || localStorage.getItem(KEY) === useToken.getState().token) localStorage.removeItem(KEY);
  if (!refused) localStorage.setItem(FORGOTTEN, String(Date.now()));
  useToken.setState({ token: undefined, refused });
}
