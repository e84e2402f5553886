import { useCallback, useEffect, useEffectEvent, useLayoutEffect, useRef, useState, useSyncExternalStore } from 'react';
import { useSearchParams } from 'wouter';

/** The time in whole seconds, as milliseconds. It moves while `ticking`, at the same moment for every caller. */
export function useNow(ticking: boolean): number {
  const subscribe = useCallback(
    (changed: () => void) => {
      let timer: number | undefined;
      function tick() {
        changed();
        timer = window.setTimeout(tick, 1000 - (Date.now() % 1000));
      }
      if (ticking) tick();
      return () => clearTimeout(timer);
    },
    [ticking],
  );
  return useSyncExternalStore(subscribe, () => Math.floor(Date.now() / 1000) * 1000);
}

/** The width at which the style sheets switch to the phone layout. */
export const NARROW = '(width < 720px)';

export function useMedia(query: string): boolean {
  const subscribe = useCallback(
    (changed: () => void) => {
      const media = matchMedia(query);
      media.addEventListener('change', changed);
      return () => media.removeEventListener('change', changed);
    },
    [query],
  );
  return useSyncExternalStore(subscribe, () => matchMedia(query).matches);
}

export function useTitle(title: string | undefined) {
  useEffect(() => {
    document.title = title ? `${title} · Skein` : 'Skein';
  }, [title]);
}

/** Calls `onNew` for each request that comes to the front after the first render. */
export function useNewRequest(requestId: string | undefined, onNew: () => void) {
  const [waitingAtFirst] = useState(requestId);
  const notify = useEffectEvent(onNew);
  useEffect(() => {
    if (requestId && requestId !== waitingAtFirst) notify();
  }, [requestId, waitingAtFirst]);
}

type QueryPatch = Record<string, string | undefined>;

/** The address's query, and a way to change some of it. A change replaces the history entry unless told to push. */
export function useQueryString(): [URLSearchParams, (patch: QueryPatch, options?: { push: boolean }) => void] {
  const [params, setParams] = useSearchParams();
  const update = useCallback(
    (patch: QueryPatch, options?: { push: boolean }) => {
      const next = new URLSearchParams(location.search);
      for (const [name, value] of Object.entries(patch)) {
        if (value === undefined) next.delete(name);
        else next.set(name, value);
      }
      setParams(next, { replace: !options?.push });
    },
    [setParams],
  );
  return [params, update];
}

/** Keeps a scrolling element at its end as its only child grows, until the reader scrolls away. */
export function useFollowEnd(enabled = true) {
  const ref = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const scroller = ref.current;
    if (!enabled || !scroller?.firstElementChild) return;
    let following = true;
    let lastTop = 0;
    const onScroll = () => {
      const atEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 24;
      following = atEnd || (following && scroller.scrollTop >= lastTop);
      lastTop = scroller.scrollTop;
    };
    const observer = new ResizeObserver(() => {
      if (following) scroller.scrollTop = scroller.scrollHeight;
    });
    observer.observe(scroller);
    observer.observe(scroller.firstElementChild);
    scroller.addEventListener('scroll', onScroll);
    return () => {
      observer.disconnect();
      scroller.removeEventListener('scroll', onScroll);
    };
  }, [enabled]);
  return ref;
}
