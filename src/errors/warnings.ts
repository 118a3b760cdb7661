// Process warnings, for mistakes that must not throw because programs that make them run today.
const given = new Set<string>();

/** Each text is given once in a thread. */
export function warnOnce(code: `UVEC_${string}`, message: string): void {
  if (given.has(message)) return;
  given.add(message);
  process.emitWarning(message, { type: 'UVecWarning', code });
}
