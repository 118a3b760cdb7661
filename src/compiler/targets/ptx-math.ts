// The functions of math.cu. Only those that a kernel uses go into its PTX, since the driver compiles all of it.

/** The functions and tables of a module, by name. A function's definition comes after its declaration, and replaces it. */
function definitionsIn(ptx: string): Map<string | undefined, string> {
  const parts = ptx.split(/^(?=\.(?:func|global|const|visible) )/m);
  return new Map(parts.map((part) => [/^.*?(\w+)(?:\(?$|\[)/m.exec(part)?.[1], part]));
}

/** Splitting the text takes a millisecond or two, so that is done once. */
let library: Map<string | undefined, string> | undefined;

/** NVIDIA's assembler inlines a function only if it is called once. So each call of a short one gets a copy, up to a limit. */
const LONGEST_COPIED = 900;
const MOST_COPIES = 48;

export class MathLibrary {
  /** Those that have been needed, each after those that it needs itself. */
  readonly definitions = new Set<string>();
  readonly #readPtx: () => string;
  #copies = 0;

  constructor(readPtx: () => string) {
    this.#readPtx = readPtx;
  }

  /** Gives the name by which to call that function. */
  use(name: string): string {
    library ??= definitionsIn(this.#readPtx());
    const [all, text] = [library, library.get(name) as string];
    for (const [used] of text.matchAll(/\b(?:__|uvec_|_Z)\w+/g))
      if (used !== name && all.has(used) && !this.definitions.has(all.get(used) as string)) this.use(used);
    const isCopied = this.definitions.has(text) && text.length <= LONGEST_COPIED && this.#copies < MOST_COPIES;
    const own = isCopied ? `${name}_${this.#copies++}` : name;
    this.definitions.add(text.replaceAll(name, own));
    return own;
  }
}
