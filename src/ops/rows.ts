// Operations that go through the rows of one source: along an axis, which counts from the end if it is negative, or flat.
import type { jobs } from '../compiler/compiler.js';
import type { StridedRows } from '../native/generated/kernels.js';
import type { Part } from '../native/struct.js';
import { countOf } from '../types/counting.js';
import type { Layout } from '../types/layout.js';
import type { Operation } from './execute.js';
import { checkAxis, type Input, type Shape } from './operands.js';
import type { OperationPlan } from './operation-plan.js';

export interface Rows {
  readonly layout: Layout;
  readonly rows: number;
  readonly length: number;
}

/** A source or a result, in the two forms that kernels take. Either may add a copy to the plan, so only one is called. */
export interface RowOperand {
  /** Without gaps. */
  dense(): Part;
  strided(): StridedRows;
}

export const denseRows = (elements: Part, length: number): RowOperand => ({
  dense: () => elements,
  strided: () => ({ elements, inner: 1, outerStride: length, step: 1 }),
});

/** Those axes with the slowest first, joined where they continue each other. */
function joinedAxes(
  shape: Shape,
  strides: readonly number[],
  axes: readonly number[],
): [size: number, stride: number][] {
  const all: [number, number][] = [];
  for (const axis of axes.filter((each) => shape[each] !== 1)) {
    const outer = all.at(-1)?.[1] === shape[axis] * strides[axis] ? (all.pop() as [number, number])[0] : 1;
    all.push([outer * shape[axis], strides[axis]]);
  }
  return all;
}

/** The rows go along `axes`, or along all. It gives undefined if their strides are too many. */
export function stridedRowsOf(
  { part, origin, strides }: jobs.Elements,
  shape: Shape,
  axes?: readonly number[],
): StridedRows | undefined {
  const [along, across] = [true, false].map((isAlong) =>
    joinedAxes(
      shape,
      strides,
      [...shape.keys()].filter((each) => (axes?.includes(each) ?? true) === isAlong),
    ),
  );
  if (along.length > 1 || across.length > (countOf(shape) < 2 ** 32 ? 2 : 1)) return undefined;
  const [[, step] = [1, 1]] = along;
  const [[, outerStride] = [1, 0], [inner, innerStride] = [1, 0]] = across;
  return { elements: part, origin, inner, outerStride, innerStride, step };
}

interface RowOperation extends Required<Pick<Operation, 'name' | 'key' | 'outs'>> {
  /** For rows of this length: each result's type and the length of its rows. */
  results(length: number): [layout: Layout, length: number][];
  /** It is not called if the results are empty. */
  plan(
    plan: OperationPlan,
    rows: Rows & { axis: number | undefined },
    source: RowOperand,
    ...results: RowOperand[]
  ): void;
}

export function overRows(source: Input, given: unknown, own: RowOperation): Operation {
  const axis = given === undefined ? undefined : checkAxis(given, source.rank);
  const lengthIn = (shape: Shape): number => (axis === undefined ? countOf(shape) : shape[axis]);
  const operandOf = (shape: Shape, dense: () => Part, asItLies: () => jobs.Elements | false): RowOperand => ({
    dense,
    strided() {
      const elements = asItLies();
      return (
        (elements && stridedRowsOf(elements, shape, axis === undefined ? undefined : [axis])) ||
        denseRows(dense(), lengthIn(shape)).strided()
      );
    },
  });
  return {
    name: own.name,
    key: [axis, ...own.key],
    inputs: [source],
    outs: own.outs,
    results: ([shape]) =>
      own.results(lengthIn(shape)).map(([layout, length]) => ({
        layout,
        shape: axis === undefined ? [length] : shape.with(axis, length),
        isTensor: axis !== undefined,
      })),
    plan(plan, [shape]) {
      const { results } = plan.shapes;
      if (countOf(results[0].shape) === 0) return;
      const rows = axis === undefined ? 1 : countOf(shape.toSpliced(axis, 1));
      own.plan(
        plan,
        { layout: source.layout, rows, length: lengthIn(shape), axis },
        operandOf(
          shape,
          () => plan.input(0, axis),
          () => source.kind === 'elements' && plan.elements(0),
        ),
        ...results.map((result, at) =>
          operandOf(
            result.shape,
            () => plan.output(at, axis),
            () => plan.target(at),
          ),
        ),
      );
    },
  };
}
