import { useState } from 'react';
import { setToken, splitToken, useToken } from '@/api/token';
import { useMedia } from '@/lib/hooks';
import { Button } from '@/ui/Button';
import { Notice } from '@/ui/Content';

/** Asks for the token, which an app on a home screen cannot get from its address. */
export function TokenPage() {
  const { refused } = useToken();
  const [text, setText] = useState('');
  const [remember, setRemember] = useState(useMedia('(display-mode: standalone)'));
  const typed = text.trim();
  const token = (URL.canParse(typed) && splitToken(typed).token) || typed;
  return (
    <main className="token-page">
      <form
        className="stack loose"
        onSubmit={(event) => {
          event.preventDefault();
          setToken(token, remember);
        }}
      >
        <img src="/icon.svg" alt="" width={44} height={44} />
        <div className="stack">
          <h1>Connect to Skein</h1>
          <p className="muted">
            Paste the token, or the whole address that <code>skein serve</code> printed.
          </p>
        </div>
        {refused && (
          <Notice tone="bad">
            The server did not accept the token. Unless it is given one, it makes a new token at each start.
          </Notice>
        )}
        <div className="stack">
          <label className="field">
            <span>Token</span>
            <input
              className="input"
              type="password"
              autoComplete="current-password"
              autoFocus
              required
              pattern="[ -~]+"
              title="A token is plain ASCII."
              value={text}
              onChange={(event) => setText(event.target.value)}
            />
          </label>
          <label className="row">
            <input type="checkbox" checked={remember} onChange={(event) => setRemember(event.target.checked)} />
            Remember on this device
          </label>
        </div>
        <Button type="submit" variant="primary">
          Connect
        </Button>
      </form>
    </main>
  );
}
