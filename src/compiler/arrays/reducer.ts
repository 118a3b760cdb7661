// What a reduction consists of. It finds a state for a team's part, merges the states of parts, and makes its result of that.
import type { ScalarType } from '../../types/descriptors.js';
import type { Builder } from '../ir/builder.js';
import type { Value } from '../ir/ir.js';
import type { Argument } from './arguments.js';
import { convertElement } from './conversions.js';
import type { Pack } from './pack.js';
import type { Team } from './team.js';

export type ReductionName = 'sum' | 'mean' | 'variance' | 'min' | 'max' | 'argMin' | 'argMax' | 'softmax' | 'normalize';

export interface Details {
  readonly name: ReductionName;
  /** The types of the source and of the result. */
  readonly from: ScalarType;
  readonly to: ScalarType;
  /** The type of the indices in a state. It has room for one bit more. */
  readonly index: 'int32' | 'int64';
  /** What a mean or a variance is divided by. */
  readonly divisor?: Argument | undefined;
}

export interface Reducer {
  stateTypes(details: Details): ScalarType[];
  /** Walks along `source`, whose places the numbering `index` counts. */
  gather(team: Team, details: Details): Value[];
  /** Walks along the states of parts, which are `state0` and so on. */
  merge(team: Team, details: Details): Value[];
  /** Gives the result. With `apply`, it gives what that needs instead, in the types of a state. */
  finish(team: Team, state: readonly Value[], details: Details): Value[];
  /** For one that keeps the shape: the result for one element. */
  apply?(code: Builder, finished: readonly Value[], element: Value, details: Details): Value;
  readonly usesIndex?: (details: Details) => boolean;
}

export const stateAt = (pack: Pack, at: number, count: number): Value[] =>
  Array.from({ length: count }, (_, which) => pack.values(`state${which}`)[at]);

export const sourceAs =
  ({ code }: Team, { from }: Details, dtype: ScalarType) =>
  (pack: Pack, at: number): Value =>
    convertElement(code, pack.values('source')[at], from, dtype);

/** Joins some terms of each place over the team. */
export function joinAll(
  team: Team,
  name: 'add' | 'min' | 'max',
  initial: readonly Value[],
  terms: (pack: Pack, at: number) => Value[],
): Value[] {
  const own = team.fold(initial, (state, pack, at) =>
    terms(pack, at).map((term, which) => team.code.apply(name, state[which], term)),
  );
  return own.map((value) => team.join(name, value));
}
