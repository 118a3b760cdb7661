// Operations that go through the rows of one source: along an axis, which counts from the end if it is negative, or flat.
import type { Part } from '../native/struct.js';
import type { Layout } from '../types/layout.js';
import type { Operation } from './execute.js';
import { checkAxis, countOf, type Input, type Shape } from './operands.js';
import type { OperationPlan } from './operation-plan.js';

/** Elements without gaps, as kernels see them. */
export interface Rows {
  readonly layout: Layout;
  readonly rows: number;
  readonly length: number;
}

interface RowOperation extends Required<Pick<Operation, 'name' | 'key' | 'outs'>> {
  /** For rows of this length: each result's type and the length of its rows. */
  results(length: number): [layout: Layout, length: number][];
  /** It is not called if the results are empty. */
  plan(plan: OperationPlan, rows: Rows, source: Part, ...results: Part[]): void;
}

export function overRows(source: Input, given: unknown, own: RowOperation): Operation {
  const axis = given === undefined ? undefined : checkAxis(given, source.rank);
  const lengthIn = (shape: Shape): number => (axis === undefined ? countOf(shape) : shape[axis]);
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
      const outputs = results.map((_, at) => plan.output(at, axis));
      const rows = axis === undefined ? 1 : countOf(shape.toSpliced(axis, 1));
      own.plan(plan, { layout: source.layout, rows, length: lengthIn(shape) }, plan.input(0, axis), ...outputs);
    },
  };
}
