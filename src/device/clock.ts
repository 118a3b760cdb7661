const { hrtime } = process;

/** Milliseconds on a clock that all threads share, and the addon too. */
export function now(): number {
  const [seconds, nanoseconds] = hrtime();
  return seconds * 1e3 + nanoseconds / 1e6;
}
