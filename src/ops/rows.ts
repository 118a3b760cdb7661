// Operations that go through the rows of one source: along an axis, which counts from the end if it is negative, or flat.
import { checkInteger } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import type { Part } from '../native/struct.js';
import type { Plan } from '../run/plan.js';
import type { Layout } from '../types/layout.js';
import type { Operation } from './execute.js';
import { countOf, type Elements, type Shape } from './operands.js';

/** Elements without gaps, as kernels see them. */
export interface Rows {
  readonly layout: Layout;
  readonly rows: number;
  readonly length: number;
}

interface RowOperation extends Required<Pick<Operation, 'name' | 'key' | 'outs'>> {
  /** For rows of this length: each result's type and the length of its rows. Without a length it has no such axis. */
  results(length: number): [layout: Layout, length?: number][];
  /** It is not called if the results are empty. */
  plan(plan: Plan, rows: Rows, source: Part, ...results: Part[]): void;
}

export function overRows(source: Elements, given: unknown, own: RowOperation): Operation {
  const rank = source.geometry?.shape.length ?? 1;
  if (given !== undefined && rank === 0) fail('RANGE', 'a tensor without dimensions has no axis.');
  const axis = given === undefined ? undefined : (checkInteger(given, 'the axis', -rank, rank - 1) + rank) % rank;
  const lengthIn = (shape: Shape): number => (axis === undefined ? countOf(shape) : shape[axis]);
  return {
    name: own.name,
    key: [axis, ...own.key],
    inputs: [source],
    outs: own.outs,
    results: ([shape]) =>
      own.results(lengthIn(shape)).map(([layout, ...length]) => ({
        layout,
        shape: axis === undefined ? [length[0] ?? 1] : shape.toSpliced(axis, 1, ...(length as number[])),
        isTensor: axis !== undefined,
      })),
    plan(plan, [shape]) {
      const { results } = plan.shapes;
      if (countOf(results[0].shape) === 0) return;
      const outputs = results.map((result, at) => plan.output(at, result.shape.length < rank ? undefined : axis));
      const rows = axis === undefined ? 1 : countOf(shape.toSpliced(axis, 1));
      own.plan(plan, { layout: source.region.layout, rows, length: lengthIn(shape) }, plan.input(0, axis), ...outputs);
    },
  };
}
