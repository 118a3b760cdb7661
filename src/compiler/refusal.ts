// How the compiler refuses a function: with the line, a caret and a remedy.

/** The text of `each` or of a helper. */
export interface Source {
  /** For messages: `each`, or `helper softplus`. */
  readonly title: string;
  readonly text: string;
}

export interface Location {
  readonly source: Source;
  /** In characters from the start of the text. */
  readonly offset: number;
}

/** A minifier puts a whole function on one line, so only this much is shown on either side of the caret. */
const CONTEXT = 60;

/** The compiler is a bundle of its own, so src/kernel/each.ts turns this into a `UVecError`. */
export class Refusal extends Error {}

export function refuse({ source, offset }: Location, problem: string, remedy: string): never {
  const before = source.text.slice(0, offset).split(/\r\n?|\n/);
  const left = (before.at(-1) as string).trimStart().slice(-CONTEXT);
  const right = source.text.slice(offset, offset + CONTEXT).split(/[\r\n]/)[0];
  const line = (left + right).replace(/\p{Cc}/gu, ' ');
  throw new Refusal(
    `line ${before.length} of ${source.title}: ${problem}.\n  ${line}\n  ${' '.repeat(left.length)}^\n${remedy}.`,
  );
}
