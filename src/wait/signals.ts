// One listener on each signal, however many waits or tasks share it. Node warns of an eleventh.

/** An AbortSignal, or for a pool anything else that emits `'abort'`. */
export type AbortSource =
  | Pick<EventTarget, 'addEventListener' | 'removeEventListener'>
  | {
      once(name: 'abort', listener: () => void): unknown;
      removeListener(name: 'abort', listener: () => void): unknown;
    };

const bySource = new WeakMap<AbortSource, { listeners: Set<() => void>; detach(): void }>();

function attach(source: AbortSource, listener: () => void): () => void {
  if ('addEventListener' in source) {
    source.addEventListener('abort', listener, { once: true });
    return () => source.removeEventListener('abort', listener);
  }
  source.once('abort', listener);
  return () => source.removeListener('abort', listener);
}

/** Calls `listener` at the abort, unless the result is called first. */
export function onAbort(source: AbortSource, listener: () => void): () => void {
  let entry = bySource.get(source);
  if (!entry) {
    const added = new Set<() => void>();
    const detachAll = attach(source, () => {
      bySource.delete(source);
      for (const each of added) each();
    });
    entry = { listeners: added, detach: detachAll };
    bySource.set(source, entry);
  }
  const { listeners, detach } = entry;
  listeners.add(listener);
  return () => {
    if (!listeners.delete(listener) || listeners.size > 0 || bySource.get(source) !== entry) return;
    bySource.delete(source);
    detach();
  };
}
