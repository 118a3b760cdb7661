// `matmul`.

import type { jobs } from '../compiler/compiler.js';
import { fail } from '../errors/error.js';
import { optionNames } from '../errors/options.js';
import { loadCompiler } from '../kernel/each-definition.js';
import { Geometry } from '../tensor/geometry.js';
import { countOf } from '../types/counting.js';
import type { ScalarType } from '../types/dtypes.js';
import { elementLayout } from '../types/elements.js';
import { type Definition, oneCommand } from './definition.js';
import { functionFor } from './element-functions.js';
import { dtypeOf } from './map.js';
import { type Shape, scalarInput } from './operands.js';
import type { OperationPlan } from './operation-plan.js';
import { type OperandType, sumTypeOf } from './products/description.js';
import { checkExactSums, gpuFor, Multiplication, operandType, type Product } from './products/product.js';
import { broadcastStrides } from './sources.js';

/** A vector counts as a matrix of one row on the left, and of one column on the right. */
interface Sizes {
  readonly batch: Shape;
  readonly m: number;
  readonly n: number;
  readonly k: number;
  /** The result's, which has no axis for a vector's side. */
  readonly shape: Shape;
}

function sizesOf(a: Shape, b: Shape): Sizes {
  const refuse = (reason: string): never =>
    fail('LENGTH', `matmul cannot multiply the shapes [${a.join(', ')}] and [${b.join(', ')}]: ${reason}.`);
  if (a.length === 0 || b.length === 0) refuse('each needs an axis');
  const [k, other] = [a.at(-1) as number, b.at(-2) ?? b[0]];
  if (k !== other)
    refuse(`the inner sizes are ${k} and ${other}. For the product with a matrix's rows, transpose() it`);
  const rank = Math.max(a.length, b.length, 2);
  const batch = Array.from({ length: rank - 2 }, (_, axis) => {
    const [left, right] = [a, b].map((shape) => shape.at(axis - rank) ?? 1);
    return left === 1
      ? right
      : right === 1 || right === left
        ? left
        : refuse('the axes before the last two do not broadcast');
  });
  const [rows, columns] = [a.slice(-2, -1), b.length > 1 ? b.slice(-1) : []];
  return { batch, m: rows[0] ?? 1, n: columns[0] ?? 1, k, shape: [...batch, ...rows, ...columns] };
}

const spread = (elements: jobs.Elements, own: Shape, rank: number): jobs.Elements => ({
  ...elements,
  strides: broadcastStrides(own, elements.strides, rank),
});

const withStrides = (elements: jobs.Elements, change: (strides: readonly number[]) => number[]): jobs.Elements => ({
  ...elements,
  strides: change(elements.strides),
});
const turned = (elements: jobs.Elements): jobs.Elements =>
  withStrides(elements, (strides) => [...strides.slice(0, -2), ...strides.slice(-2).reverse()]);

interface Job extends Product {
  readonly target: jobs.Elements;
  readonly bias: jobs.Elements | undefined;
}

function changed(job: Job, change: (elements: jobs.Elements, name: 'a' | 'b' | 'result') => jobs.Elements): Job {
  const { a, b, target, bias } = job;
  return {
    ...job,
    a: change(a, 'a'),
    b: change(b, 'b'),
    target: change(target, 'result'),
    bias: bias && change(bias, 'result'),
  };
}

/** The last axes of a batch that has one `b` become further rows of `a`, if the strides allow it. */
function withLongerRows(job: Job): Job {
  const { batch, m, a, b, target, bias } = job;
  const continues = (each?: jobs.Elements): boolean =>
    !each || m === 1 || each.strides.at(-3) === m * (each.strides.at(-2) as number);
  if (batch.length === 0 || b.strides.at(-3) !== 0 || ![a, target, bias].every(continues)) return job;
  const joined = changed(job, (each, name) =>
    withStrides(each, (strides) => strides.toSpliced(m === 1 && name !== 'b' ? -2 : -3, 1)),
  );
  return withLongerRows({ ...joined, batch: batch.slice(0, -1), m: m * (batch.at(-1) as number) });
}

/** A GPU's narrow tiles are narrow along m. */
function withFewRows(job: Job): Job {
  const { m, n, a, b } = job;
  return n >= m || n > 32 ? job : { ...changed(job, turned), m: n, n: m, a: b, b: a };
}

/** Stores the sum of the terms, which is made in doubles unless those would lose the bits of an integer. */
function planSum(plan: OperationPlan, shape: Shape, target: jobs.Elements, terms: readonly jobs.Elements[]): void {
  const isWhole = terms.every(({ dtype }) => dtype.includes('int')) && terms.some(({ dtype }) => dtype.endsWith('64'));
  const names = terms.map((_, at) => `x${at}`);
  const text = `({ ${names} }) => ${names.map((name) => `${isWhole ? 'BigInt' : 'Number'}(${name})`).join(' + ')}`;
  const inputs = terms.map(({ dtype }) => ({ kind: 'elements', layout: elementLayout(dtype) }) as const);
  const fn = functionFor(text, names, inputs, {
    dtype: target.dtype,
    precision: 'float64',
    uses: undefined,
    call: 'lazy',
  });
  plan.map(shape, target, { kind: 'call', dtype: target.dtype, fn, inputs: terms });
}

/** So many parts of k are added by one function, and more by a reduction. */
const MOST_TERMS = 8;

function planJob(plan: OperationPlan, job: Job): void {
  const [{ type, batch, m, n, k, target, bias }, sumType] = [job, sumTypeOf(job.type)];
  const [shape, biases] = [[...batch, m, n], bias ? [bias] : []];
  if (k === 0) {
    planSum(
      plan,
      shape,
      target,
      bias ? biases : [{ ...target, origin: 0, strides: shape.map(() => 0), part: plan.filled(8) }],
    );
    return;
  }
  const multiplication = new Multiplication(plan, job);
  const { parts } = multiplication;
  const isStored = target.dtype === sumType || (sumType === 'float32' && target.dtype.endsWith('float16'));
  const isAdded = !bias || (sumType !== 'int32' && (bias.dtype === type || bias.dtype === sumType));
  if (parts === 1 && isStored && isAdded) {
    multiplication.store(target, bias);
    return;
  }
  // The parts are a further axis, which a tensor of eight would have no room for.
  const sums = plan.temporary([parts * countOf(shape)], elementLayout(sumType));
  const first = { ...sums, strides: new Geometry(shape).strides };
  const all = withStrides(first, (strides) => [countOf(shape), ...strides]);
  multiplication.store(parts > 1 ? all : first, undefined);
  let terms = Array.from({ length: Math.min(parts, MOST_TERMS) }, (_, part) => ({
    ...first,
    origin: part * countOf(shape),
  }));
  if (parts > MOST_TERMS) {
    terms = [plan.temporary(shape, elementLayout(sumType === 'int32' ? 'int64' : 'float64'))];
    const total = withStrides(terms[0], (strides) => [0, ...strides]);
    loadCompiler().planReduction(plan.planner, {
      name: 'sum',
      shape: [parts, ...shape],
      axes: [0],
      source: all,
      target: total,
    });
  }
  planSum(plan, shape, target, [...terms, ...biases]);
}

function planMatmul(plan: OperationPlan, type: OperandType, shapes: readonly Shape[]): void {
  const { shape, ...sizes } = sizesOf(shapes[0], shapes[1]);
  if (countOf(shape) === 0) return;
  const [rank, [isLeftVector, isRightVector]] = [sizes.batch.length + 2, shapes.map(({ length }) => length === 1)];
  const [a, b] = [0, 1].map((side) => spread(plan.elements(side), shapes[side], rank));
  const asMatrices = (elements: jobs.Elements, own: Shape): jobs.Elements =>
    withStrides(spread(elements, own, shape.length), (strides) => {
      const withColumns = isRightVector ? [...strides, 0] : [...strides];
      return isLeftVector ? withColumns.toSpliced(withColumns.length - 1, 0, 0) : withColumns;
    });
  const [target, bias] = [asMatrices(plan.target(0), shape), shapes[2] && asMatrices(plan.elements(2), shapes[2])];
  const job = withLongerRows({ type, ...sizes, a, b: isRightVector ? b : turned(b), target, bias });
  planJob(plan, gpuFor(plan) ? withFewRows(job) : job);
}

export const MATMUL: Definition = oneCommand(optionNames('dtype', 'bias', 'out'), (options, left, right) => {
  const [a, b] = [scalarInput(left, 'the left side'), scalarInput(right, 'the right side')];
  const biases = options.bias === undefined ? [] : [scalarInput(options.bias, 'bias')];
  const type = operandType('matmul', a, b, 'the right side of matmul');
  const dtype: ScalarType = dtypeOf(options, 'matmul') ?? (type.includes('int') ? 'int32' : type);
  const [layout, isTensor] = [elementLayout(dtype), a.isTensor || b.isTensor];
  return {
    name: 'matmul',
    key: [dtype],
    inputs: [a, b, ...biases],
    outs: [options.out],
    results([first, second, bias = []]) {
      const { k, shape } = sizesOf(first, second);
      checkExactSums(type, k);
      if (bias.some((size, axis) => size !== 1 && size !== shape.at(axis - bias.length)))
        fail(
          'LENGTH',
          `bias has the shape [${bias.join(', ')}], which does not broadcast to the product's [${shape.join(', ')}].`,
        );
      return [{ layout, shape: isTensor ? shape : [1], isTensor }];
    },
    plan: (plan, shapes) => planMatmul(plan, type, shapes),
  };
});
