import { request } from '@/api/http';
import { persist } from '@/api/stream';

const RELOADED = 'skein.reloaded';
/** Code that fails to load again this soon after a reload is broken, and more reloads would not mend it. */
const LOOP_MS = 10_000;

/** A browser never asks twice for a module, so a page whose code an outage or an upgrade withheld has to be reloaded. */
export function reloadAfterMissingCode() {
  async function reloadWhenServed() {
    await persist(new AbortController().signal, async (signal) => {
      await request('/health', { signal });
    });
    if (Date.now() - Number(sessionStorage.getItem(RELOADED)) < LOOP_MS) return;
    sessionStorage.setItem(RELOADED, String(Date.now()));
    location.reload();
  }
  addEventListener('vite:preloadError', () => void reloadWhenServed().catch(console.warn), { once: true });
}
