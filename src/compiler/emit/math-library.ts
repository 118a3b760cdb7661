// Calls of the functions of math.cu. Only those that a kernel uses go into its PTX, since the driver compiles all of it.
import type { Assembly, RegisterType } from './assembly.js';

/** The functions and tables of a module, by name. A function's definition comes after its declaration, and replaces it. */
function definitionsIn(ptx: string): Map<string | undefined, string> {
  const parts = ptx.split(/^(?=\.(?:func|global|const|visible) )/m);
  return new Map(parts.map((part) => [/^.*?(\w+)(?:\(?$|\[)/m.exec(part)?.[1], part]));
}

const bitsOf = (type: RegisterType): string => `b${type.slice(1)}`;

export class MathLibrary {
  readonly #readPtx: () => string;
  readonly #called = new Set<string>();

  constructor(readPtx: () => string) {
    this.#readPtx = readPtx;
  }

  /** Gives the register with the result. */
  call(code: Assembly, name: string, returns: RegisterType, takes: RegisterType, operands: readonly string[]): string {
    this.#called.add(`uvec_${name}`);
    const target = code.register(returns);
    const passing = operands.map(
      (operand, index) => `.param .${bitsOf(takes)} in${index}; st.param.${takes} [in${index}], ${operand};`,
    );
    const call = `call (out), uvec_${name}, (${operands.map((_, index) => `in${index}`).join(', ')});`;
    const result = `ld.param.${returns} ${target}, [out];`;
    code.set(target, `{ ${passing.join(' ')} .param .${bitsOf(returns)} out; ${call} ${result} }`);
    return target;
  }

  /** Returns the definitions of the functions that `body` calls, each after those that it needs itself. */
  definitionsFor(body: string): string[] {
    const wanted = [...this.#called].filter((name) => body.includes(`${name},`));
    if (wanted.length === 0) return [];
    const all = definitionsIn(this.#readPtx());
    const ordered = new Set<string>();
    const include = (name: string): void => {
      const text = all.get(name) as string;
      for (const [used] of text.matchAll(/\b(?:__|uvec_|_Z)\w+/g)) if (used !== name && all.has(used)) include(used);
      ordered.add(text);
    };
    wanted.forEach(include);
    return [...ordered];
  }
}
