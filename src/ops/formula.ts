// What a `map` computes and a `lazy` stands for: a function of inputs, which may be formulas themselves.
import type { ElementFunction } from '../compiler/compiler.js';
import { checkEntries, show } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import type { ScalarType } from '../types/dtypes.js';
import type { Layout } from '../types/layout.js';
import { SCALARS } from '../types/scalars.js';
import { type FunctionOptions, functionFor } from './element-functions.js';
import {
  asInput,
  type Constant,
  checkScalar,
  type Elements,
  FORMULA,
  type Formula,
  type Input,
  type Shape,
} from './operands.js';

/** A `lazy` that is used twice counts once. */
const MOST_FUNCTIONS = 256;

const [FLOAT64, INT64, UINT64] = ['float64', 'int64', 'uint64'].map((name) => SCALARS.get(name) as Layout);

export const constantOf = (value: number | bigint, layout: Layout): Constant => ({
  kind: 'constant',
  value,
  layout,
  rank: 0,
  isTensor: false,
});

function inputNamed(name: string, value: unknown): Input {
  if (typeof value === 'number') return constantOf(value, FLOAT64);
  if (typeof value === 'bigint') {
    if (value < -(2n ** 63n) || value >= 2n ** 64n)
      fail('RANGE', `the input ${name} is ${value}, which does not fit 64 bits.`);
    return constantOf(value, value < 2n ** 63n ? INT64 : UINT64);
  }
  const input = asInput(value);
  if (!input) {
    const advice = Array.isArray(value) || ArrayBuffer.isView(value) ? ' Make a vector of it with UVec.from().' : '';
    fail(
      'ARGUMENT',
      `the input ${name} must be a UVec, a Tensor, a lazy, a number or a bigint, not ${show(value)}.${advice}`,
    );
  }
  return input.layout.depth === 0 ? input : checkScalar(input, `the input ${name}`);
}

export const indexAmong = (arrays: readonly Elements[], { region, geometry }: Elements): number =>
  arrays.findIndex((each) => each.region === region && each.geometry === geometry);

class Applied implements Formula {
  readonly kind = 'formula';
  readonly layout: Layout;
  readonly rank: number = 0;
  readonly isTensor: boolean = false;
  readonly arrays: Elements[] = [];
  readonly constants: Constant[] = [];
  readonly formulas: Formula[] = [];
  readonly key: number[] = [];
  readonly fn: ElementFunction;
  readonly itself: object | string;
  readonly names: readonly string[];
  readonly inputs: readonly Input[];

  constructor(fn: ElementFunction, itself: object | string, names: readonly string[], inputs: readonly Input[]) {
    this.fn = fn;
    this.itself = itself;
    this.names = names;
    this.inputs = inputs;
    this.layout = SCALARS.get(fn.dtype) as Layout;
    for (const input of inputs) {
      this.rank = Math.max(this.rank, input.rank);
      this.isTensor ||= input.isTensor;
      if (input.kind === 'formula')
        for (const inner of input.formulas) if (!this.formulas.includes(inner)) this.#add(inner);
    }
    this.#add(this);
  }

  #add(formula: Formula): void {
    const { arrays, constants, formulas, key } = this;
    if (formulas.push(formula) > MOST_FUNCTIONS)
      fail(
        'LIMIT',
        `one expression has at most ${MOST_FUNCTIONS} functions. Compute a part of it with map instead of lazy.`,
      );
    key.push(formula.fn.id);
    for (const input of formula.inputs) {
      if (input.kind === 'constant') constants.push(input);
      else if (input.kind === 'formula') key.push(-1 - formulas.indexOf(input));
      else key.push(indexAmong(arrays, input) < 0 ? arrays.push(input) - 1 : indexAmong(arrays, input));
    }
  }
}

function refuseInputs(given: unknown, call: string): never {
  if (asInput(given)) fail('ARGUMENT', `${call} takes its inputs by name, as in ${call}({ x }, ({ x }) => 2 * x).`);
  checkEntries(given, 'the inputs', '{ x, y }');
  return fail('ARGUMENT', `${call} needs a vector or a tensor among its inputs, to take its shape from.`);
}

function applied(given: unknown, fn: object | string, options: FunctionOptions): Formula {
  if (typeof given !== 'object' || given === null || Symbol.iterator in given || asInput(given))
    refuseInputs(given, options.call);
  const [names, inputs] = [Object.keys(given), [] as Input[]];
  for (const name of names) inputs.push(inputNamed(name, (given as Record<string, unknown>)[name]));
  if (inputs.every(({ kind }) => kind === 'constant')) refuseInputs(given, options.call);
  return new Applied(functionFor(fn, names, inputs, options), fn, names, inputs);
}

export function formulaOf(given: unknown, fn: unknown, options: FunctionOptions): Formula {
  if (typeof fn !== 'function')
    fail('ARGUMENT', `the second argument of ${options.call} must be a function, not ${show(fn)}.`);
  return applied(given, fn, options);
}

/** One of the library's own, as a source for any operation. It is given as text, which no build tool rewrites. */
export const ownLazy = (inputs: object, text: string, dtype: ScalarType): { [FORMULA]: Formula } => ({
  [FORMULA]: applied(inputs, text, { dtype, precision: 'float64', uses: undefined, call: 'lazy' }),
});

/** The shape of each of its formulas, by NumPy's rules. `shapeOf` gives that of an array. */
export function broadcastShapes({ formulas }: Formula, shapeOf: (array: Elements) => Shape): Map<Input, Shape> {
  const all = new Map<Input, Shape>();
  for (const formula of formulas) {
    const { inputs, names, rank } = formula;
    const shapes = inputs.map((input) => (input.kind === 'elements' ? shapeOf(input) : (all.get(input) ?? [])));
    const sizeAt = (axis: number): number => {
      const sizes = shapes.map((shape) => shape.at(axis - rank) ?? 1);
      const first = sizes.findIndex((size) => size !== 1);
      const other = sizes.findIndex((size) => size !== 1 && size !== sizes[first]);
      if (other < 0) return sizes[first] ?? 1;
      const [a, b] = [first, other].map((at) => `${names[at]} has the shape [${shapes[at].join(', ')}]`);
      return fail(
        'LENGTH',
        `the inputs do not broadcast: ${a}, but ${b}. From the last axis on, sizes must be equal or 1.`,
      );
    };
    all.set(
      formula,
      Array.from({ length: rank }, (_, axis) => sizeAt(axis)),
    );
  }
  return all;
}
