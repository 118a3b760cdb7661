// Checks the definition of an `each` kernel, and takes it through the compiler's first stages, which refuse what they must.
import type { Compiled, FunctionText } from '../compiler/compiler.js';
import { checkEntries, checkFunction, show } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import { load, PACKAGE_ROOT } from '../native/addon.js';
import type { Layout } from '../types/layout.js';
import { isReadOnly, type Params, Signature } from './params.js';
import { UsesReader } from './uses.js';

/** A function of numbers and vectors, in the language of `each`. */
export type Helpers = Record<string, (...args: never[]) => unknown>;

export interface EachDefinition {
  params: Params;
  each?: unknown;
  helpers?: Helpers;
  uses?: unknown;
  precision?: 'float64' | 'float32';
}

export interface DefinedEach {
  readonly name: string;
  readonly signature: Signature;
  readonly compiled: Compiled;
  each(place: number | number[], args: object, helpers: object): unknown;
  readonly helpers: object;
}

type Compiler = typeof import('../compiler/compiler.js');
let loaded: Compiler | undefined;

/** It is a bundle of its own, which a program without `each` kernels never loads. */
export function loadCompiler(): Compiler {
  loaded ??= load(`${PACKAGE_ROOT}dist/commonjs/compiler.cjs`) as Compiler;
  return loaded;
}

/** The parameters as the compiler takes them, with the sizes of `threads` after the user's. */
function parametersOf({ params, sizeOffsets }: Signature): Compiled['program']['parameters'] {
  const own = params.map((param) => {
    const { name, layout, offset, mode } = param;
    const access = mode === undefined ? 'value' : isReadOnly(param) ? 'read' : 'write';
    const { dtype } = mode === undefined ? layout : (layout.target as Layout);
    return { name, dtype, access, offset, size: layout.size, alignment: layout.alignment } as const;
  });
  const size = { name: 'a size of threads', dtype: 'uint32', access: 'value', size: 4, alignment: 4 } as const;
  return [...own, ...sizeOffsets.map((offset) => ({ ...size, offset }))];
}

/** Throws COMPILE for what is outside the language. */
export function defineEach(
  name: string,
  { params, each, helpers = {}, uses, precision = 'float64' }: EachDefinition,
): DefinedEach {
  checkFunction(each, 'each');
  const named = checkEntries(helpers, 'helpers', '{ square }');
  for (const [key, helper] of named) checkFunction(helper, `helper ${show(key)}`);
  if (precision !== 'float64' && precision !== 'float32')
    fail('ARGUMENT', `precision must be 'float64' or 'float32', not ${show(precision)}.`);
  const reader = new UsesReader();
  const texts = new Map(named.map(([key, helper]) => [key, reader.value(helper, key)]));
  const text: FunctionText = reader.function(each, 'each', uses);
  const compiler = loadCompiler();
  try {
    const functions = new compiler.Functions(text, texts);
    const signature = new Signature(params, Math.max(functions.rank, 1));
    const [parameters, callsOffset] = [parametersOf(signature), signature.callsOffset as number];
    const compiled = new compiler.Compiled({ functions, parameters, callsOffset, precision });
    return { name, signature, compiled, each: each as DefinedEach['each'], helpers: Object.fromEntries(named) };
  } catch (error) {
    throw error instanceof compiler.Refusal ? fail('COMPILE', `kernel ${name}, ${error.message}`) : error;
  }
}
