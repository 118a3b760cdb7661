// The functions of math.cu. Only those that a kernel uses go into its PTX, since the driver compiles all of it.

/** The functions and tables of a module, by name. A function's definition comes after its declaration, and replaces it. */
function definitionsIn(ptx: string): Map<string | undefined, string> {
  const parts = ptx.split(/^(?=\.(?:func|global|const|visible) )/m);
  return new Map(parts.map((part) => [/^.*?(\w+)(?:\(?$|\[)/m.exec(part)?.[1], part]));
}

/** Splitting the text takes a millisecond or two, so that is done once. */
let library: Map<string | undefined, string> | undefined;

/** NVIDIA's assembler does not inline these functions. So the text of a short one takes the place of each call, up to a limit. */
const LONGEST_INLINED = 1600;
const MOST_INLINED = 64;

export class MathLibrary {
  /** Those that have been needed, each after those that it needs itself. */
  readonly definitions = new Set<string>();
  readonly #readPtx: () => string;
  #inlined = 0;

  constructor(readPtx: () => string) {
    this.#readPtx = readPtx;
  }

  /** Gives the function's body as one line, which sets `target`, if it is to be inlined. */
  inline(name: string, target: string, operands: readonly string[]): string | undefined {
    const text = this.#textOf(name);
    if (text.length > LONGEST_INLINED || this.#inlined === MOST_INLINED) return undefined;
    this.#inlined++;
    // Its registers get other names, since they would hide the kernel's.
    return text
      .slice(text.indexOf('{'))
      .replace(/\/\/.*|\bret;/g, '')
      .replaceAll('%', '%own')
      .replace(
        /ld\.param(\.\w+)\s+(%\w+), \[\w+_param_(\d)\]/g,
        (_, type, to, at) => `mov${type} ${to}, ${operands[at]}`,
      )
      .replace(/st\.param(\.\w+)\s+\[func_retval0\+0\]/, (_, type) => `mov${type} ${target}`)
      .replace(/\s+/g, ' ')
      .concat(`// ${target} = ${name}(${operands.join(', ')})`);
  }

  /** Adds the function to the definitions, with all that it needs. */
  use(name: string): void {
    const text = this.#textOf(name);
    for (const [used] of text.matchAll(/\b(?:__|uvec_|_Z)\w+/g))
      if (used !== name && library?.has(used) && !this.definitions.has(this.#textOf(used))) this.use(used);
    this.definitions.add(text);
  }

  #textOf(name: string): string {
    library ??= definitionsIn(this.#readPtx());
    return library.get(name) as string;
  }
}
