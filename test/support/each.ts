// `each` kernels from text, which no test runner rewrites, and the stages of their compiler.
import { type Device, kernel, type Params, UVec } from 'uvec';
import { check } from '../../src/compiler/js/check.js';
import { Functions } from '../../src/compiler/js/functions.js';
import type { Parameter } from '../../src/compiler/js/graph.js';
import { lower } from '../../src/compiler/js/lower/lower.js';
import { parse } from '../../src/compiler/js/parse.js';
import { runInV8 } from './oracle.js';
import { interpret } from './ptx-interpreter.js';

/** `first` is the first parameter. */
export function definitionOf(params: Params, body: string, { first = 'i', ...rest }: { first?: string } = {}) {
  return { each: new Function(`return (${first}, { ${Object.keys(params)} }, helpers) => {\n${body}\n}`)(), ...rest };
}

export function fromText(params: Params, body: string, rest: object = {}) {
  return kernel({ name: 'tested', params, ...definitionOf(params, body, rest) });
}

export type Runner = Device | 'the PTX interpreter' | 'V8';

/** Typed arrays stand for vectors among the arguments, and each is given back as it is afterwards. */
export function runWith(
  runner: Runner,
  params: Params,
  body: string,
  args: object,
  threads: number | number[],
  rest?: object,
) {
  const tested = fromText(params, body, rest);
  if (runner === 'the PTX interpreter' || runner === 'V8') {
    const program = { definition: definitionOf(params, body, rest), params, args };
    const arrays = Object.entries((runner === 'V8' ? runInV8 : interpret)(program, threads));
    return Object.fromEntries(arrays.map(([name, elements]) => [name, [...elements]]));
  }
  const arrays = Object.entries(args).filter(([, value]) => ArrayBuffer.isView(value));
  const vectors = arrays.map(([name, elements]) => [
    name,
    UVec.from(elements).reinterpret(Object.values(params[name])[0]),
  ]);
  tested.launch({ ...args, ...Object.fromEntries(vectors) }, { device: runner, threads });
  return Object.fromEntries(
    vectors.map(([name, vector]) => [
      name,
      [...new args[name].constructor(vector.reinterpret('uint8').toTypedArray().buffer)],
    ]),
  );
}

export const checked = (text: string) => check(parse({ title: 'each', text }));

const vector = (name: string, dtype: Parameter['dtype'], access: Parameter['access']): Parameter => ({
  name,
  dtype,
  access,
  offset: 0,
  size: 16,
  alignment: 8,
});

const PARAMETERS: Parameter[] = [
  vector('x', 'float32', 'read'),
  vector('bytes', 'uint8', 'read'),
  vector('y', 'float64', 'write'),
  { name: 'n', dtype: 'int32', access: 'value', offset: 0, size: 4, alignment: 4 },
];

/** The body may use `i`, `x`, `bytes`, `y` and `n`. */
export function lowered(body: string, helpers: Record<string, string> = {}) {
  const textOf = (text: string) => ({ kind: 'function', title: 'each', text }) as const;
  const named = new Map(Object.entries(helpers).map(([name, text]) => [name, textOf(text)]));
  return lower(
    new Functions(textOf(`(i, { x, bytes, y, n }, { ${[...named.keys()]} }) => {${body}}`), named),
    PARAMETERS,
  );
}

export const nodesOf = ({ blocks }: ReturnType<typeof lowered>) => blocks.flatMap(({ nodes }) => nodes);
