// UVEC_CHECK=1: a warning for an option that no call takes, which is otherwise ignored in silence.
import { warnOnce } from './warnings.js';

/** Of every call. One options object often serves several calls, so an option of another call is no mistake. */
const OPTIONS = `
  timeoutMs signal device capacity arena label keepOn dtype preserve zero multipleOf strides offset writable
  bytes blockBytes spill collect stream onRelease after listSize
  name params source ptx cpu each helpers precision cuda includeDirs compilerOptions arch threads grid block sharedBytes cooperative ranges
  target sourceBegins targetBegins lengths checkOverlap sources targets
  out axis indexType largest exclusive descending outOfRange begin end force
  names maxBytes onProgress compress metadata
  priority times rows parts args filename transferList`
  .trim()
  .split(/\s+/);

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

function likelyOption(given: string): string | undefined {
  const costs = OPTIONS.map((option) => distance(given.toLowerCase(), option.toLowerCase()));
  const least = Math.min(...costs);
  return least <= Math.max(given.length / 3, 1) ? OPTIONS[costs.indexOf(least)] : undefined;
}

export function warnOfUnknownOptions(options: object): void {
  for (const key of Object.keys(options)) {
    if (OPTIONS.includes(key)) continue;
    const shown = key.slice(0, 40);
    const likely = likelyOption(shown);
    const advice = likely ? ` Did you mean '${likely}'?` : '';
    warnOnce('UVEC_UNKNOWN_OPTION', `${JSON.stringify(shown)} is no option of uvec, and is ignored.${advice}`);
  }
}
