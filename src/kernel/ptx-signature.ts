// Holding a kernel's PTX against its params. PTX keeps only each parameter's size, and perhaps a pointer's alignment.
import { fail } from '../errors/error.js';
import type { Param } from './params.js';

const STRINGS_AND_COMMENTS = /"[^"\n]*"|\/\/.*|\/\*[\s\S]*?\*\//g;

function bytesOf(declaration: string): number {
  const bits = Number(/\.[bsuf](\d+)\b/.exec(declaration)?.[1]);
  const counts = [...declaration.matchAll(/\[\s*(\w+)\s*\]|\.v(\d)\b/g)].map(([, length, lanes]) =>
    Number(length ?? lanes),
  );
  return counts.reduce((bytes, count) => bytes * count, bits / 8);
}

/** After `.ptr`, `.align` speaks of what is pointed to. */
function pointeeAlignmentOf(declaration: string): number {
  return Number(/\.ptr\b[\s\S]*?\.align\s+(\w+)/.exec(declaration)?.[1]) || 1;
}

/**
 * Throws COMPILE unless the sizes match, since a wrong one would make the kernel read another argument's bytes.
 * Gives the alignment that the address in each parameter needs, or 0 for one that holds none.
 */
export function checkPtxSignature(ptx: string, kernel: string, params: readonly Param[]): number[] {
  const code = ptx.replace(STRINGS_AND_COMMENTS, ' ');
  const entry = new RegExp(`\\.entry\\s+${kernel}(?![\\w$])\\s*(?:\\(([^)]*)\\))?`).exec(code);
  if (!entry) fail('COMPILE', `the code has no kernel named ${kernel}.`);
  const declarations = (entry[1] ?? '').split(',').filter((declaration) => declaration.trim() !== '');
  const [sizes, wanted] = [declarations.map(bytesOf), params.map(({ layout }) => layout.size)];
  if (sizes.join() !== wanted.join()) {
    fail('COMPILE', `the parameters of ${kernel} take [${sizes}] bytes in its PTX, but [${wanted}] by params.`);
  }
  return params.map(({ layout }, index) => (layout.target ? pointeeAlignmentOf(declarations[index]) : 0));
}
