// What a launch of an `each` kernel needs of its vectors, beyond the modes of its parameters.
import type { Overlap, VectorAccess } from '../compiler/compiler.js';
import { type Operand, OVERWRITE, overlap, PATCH, READ } from '../lease/claim.js';
import type { Layout } from '../types/layout.js';
import type { Signature } from './params.js';

const asPatch = ({ storage, begin, end }: Operand): Operand => ({ storage, begin, end, mode: PATCH });

/** Decides which `overwrite` parameters need no upload. All others keep the elements that the launch does not store. */
export class Overwrites {
  readonly #signature: Signature;
  /** For each vector parameter. */
  readonly #access: readonly VectorAccess[];
  readonly #hasAny: boolean;
  /** For each parameter: a vector's length, or the value of a number. */
  readonly #sizes: unknown[];

  /** `access` has an entry for each parameter. */
  constructor(signature: Signature, access: readonly (VectorAccess | undefined)[]) {
    this.#signature = signature;
    this.#access = access.filter((each) => each !== undefined);
    this.#hasAny = signature.vectors.some(({ mode }) => mode === OVERWRITE);
    this.#sizes = signature.params.map(() => 0);
  }

  /** The operands of one launch. It is called under the leases, when the lengths are settled. */
  operandsFor(claims: readonly Operand[], args: DataView, threads: number): readonly Operand[] {
    if (!this.#hasAny) return claims;
    const { params } = this.#signature;
    for (let at = 0, vector = 0; at < params.length; at++) {
      const { layout, offset, mode } = params[at];
      if (mode !== undefined) {
        const { begin, end } = claims[vector++];
        this.#sizes[at] = (end - begin) / (layout.target as Layout).size;
      } else if (layout.depth === 0) this.#sizes[at] = layout.read(args, offset);
    }
    return claims.map((claim, vector) => {
      const { mayLoad, storesAll } = this.#access[vector];
      return claim.mode !== OVERWRITE || (!mayLoad && storesAll(threads, this.#sizes)) ? claim : asPatch(claim);
    });
  }

  /** Operands that are right whatever the arguments by value are. They cost more only where a vector is stale. */
  operandsForAnyArguments(claims: readonly Operand[]): readonly Operand[] {
    return this.#hasAny ? claims.map((claim) => (claim.mode === OVERWRITE ? asPatch(claim) : claim)) : claims;
  }
}

/** Whether it is read, and partly overlaps an operand that is written. The kernel then gets a copy of it. */
export function needsCopy(operand: Operand, operands: readonly Operand[]): boolean {
  if (operand.mode !== READ) return false;
  for (let at = 0; at < operands.length; at++) {
    const other = operands[at];
    if (other.mode !== READ && overlap(operand, other) && (operand.begin !== other.begin || operand.end !== other.end))
      return true;
  }
  return false;
}

/** Calls may meet in an element through two parameters that overlap. One that gets a copy does not count. */
export function overlapOf(operands: readonly Operand[]): Overlap {
  let found: Overlap = 'none';
  for (let at = 1; at < operands.length; at++) {
    for (let before = 0; before < at; before++) {
      const [a, b] = [operands[at], operands[before]];
      if ((a.mode === READ && b.mode === READ) || !overlap(a, b)) continue;
      if (a.mode !== READ && b.mode !== READ) return 'written';
      if (a.begin === b.begin && a.end === b.end) found = 'read';
    }
  }
  return found;
}
