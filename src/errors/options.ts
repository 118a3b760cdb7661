// The keys of options and definitions. One that a call does not take is refused, since ignoring it would give a result
// that only looks right.
import { checkObject, show } from './checks.js';
import { fail } from './error.js';

export type Names = ReadonlySet<string>;

/** The options of one call. Every call with options accepts four more, so that one object can serve several calls. */
export function optionNames(...own: string[]): Names {
  return new Set([...own, 'device', 'stream', 'timeoutMs', 'signal']);
}

export const COMMON_OPTIONS: Names = optionNames();

/** What other libraries call our options. */
const SYNONYMS: Readonly<Record<string, readonly string[]>> = {
  axis: ['dim', 'dims', 'axes'],
  keepDims: ['keepdim', 'keep_dims'],
  ddof: ['correction', 'unbiased'],
  inverse: ['return_inverse', 'returnInverse'],
  side: ['right'],
  descending: ['reverse', 'desc', 'ascending', 'order', 'largest'],
  largest: ['smallest', 'descending', 'ascending'],
  exclusive: ['inclusive'],
  indexType: ['dtype'],
  dtype: ['type'],
  out: ['dst', 'dest', 'target', 'result'],
  outOfRange: ['mode'],
  threads: ['n', 'count', 'size'],
  sharedBytes: ['shared_mem', 'sharedMem'],
  signal: ['abortSignal'],
  device: ['gpu'],
};

/** The edits that turn one into the other, where swapping two neighbours is one. */
function distance(a: string, b: string): number {
  const rows = [Array.from({ length: b.length + 1 }, (_, j) => j)];
  for (let i = 1; i <= a.length; i++) {
    const row = [i];
    for (let j = 1; j <= b.length; j++) {
      const swapped = i > 1 && a[i - 1] === b[j - 2] && a[i - 2] === b[j - 1] ? rows[i - 2][j - 2] + 1 : Infinity;
      row[j] = Math.min(
        rows[i - 1][j] + 1,
        row[j - 1] + 1,
        rows[i - 1][j - 1] + Number(a[i - 1] !== b[j - 1]),
        swapped,
      );
    }
    rows.push(row);
  }
  return rows[a.length][b.length];
}

function likelyName(key: string, names: readonly string[]): string | undefined {
  const synonym = names.find((name) => SYNONYMS[name]?.includes(key));
  const given = key.slice(0, 40).toLowerCase();
  const lower = names.map((name) => name.toLowerCase());
  const costs = lower.map((name) => distance(given, name));
  const least = Math.min(...costs);
  if (synonym || least <= Math.max(given.length / 3, 1)) return synonym ?? names[costs.indexOf(least)];
  return names[lower.findIndex((name) => given.length > 2 && (name.startsWith(given) || given.startsWith(name)))];
}

function refuseKey(key: string, names: Names, what: string): never {
  const likely = likelyName(key, [...names]);
  const advice = likely ? ` Did you mean '${likely}'?` : '';
  return fail('ARGUMENT', `${show(key)} does not belong in ${what}.${advice} The keys are ${[...names].join(', ')}.`);
}

/** For an object that is no options, such as a definition. A key whose value is undefined is passed over. */
export function checkKeys<T>(object: T, names: Names, what: string): T & object {
  const checked = checkObject(object, what);
  // A vector or a Map has no keys to refuse.
  if (Symbol.iterator in checked) fail('ARGUMENT', `${what} must be a plain object, not ${show(object)}.`);
  for (const key in checked) if (!names.has(key) && checked[key] !== undefined) refuseKey(key, names, what);
  return checked;
}

export function checkRequiredOptions<T>(options: T, names: Names, what = 'the options'): T & object {
  const checked = checkKeys(options, names, what);
  if (typeof (checked as { stream?: unknown }).stream === 'bigint')
    fail('ARGUMENT', 'stream must be a Stream. Only UVec.wrap() takes a CUstream as a bigint.');
  return checked;
}

const NO_OPTIONS = Object.freeze({});

export function checkOptions<T extends object>(options: T | undefined, names: Names): Partial<T> {
  return options === undefined ? NO_OPTIONS : checkRequiredOptions(options, names);
}
