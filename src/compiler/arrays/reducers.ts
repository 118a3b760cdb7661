// What the reductions compute. Each finds a state for a team's part, merges the states of parts, and makes its result of that.
import type { ScalarType } from '../../types/descriptors.js';
import type { Builder } from '../ir/builder.js';
import { bytesOf, isFloat, type Value } from '../ir/ir.js';
import type { Argument } from './arguments.js';
import { computedAs, convertElement, isBelow, isFloatType, machineTypeOf, withPlainNan } from './conversions.js';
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

/** Integers are added exactly. For a mean that could overflow, unless they are small. */
const totalType = ({ name, from }: Details): ScalarType =>
  isFloatType(from) || (name === 'mean' && bytesOf(from) > 2) ? 'float64' : 'int64';

const SUM: Reducer = {
  stateTypes: (details) => [totalType(details)],
  gather(team, details) {
    const [{ code }, { from }, total] = [team, details, totalType(details)];
    const own = total === 'float64' ? total : bytesOf(from) <= 2 ? 'int32' : from === 'uint64' ? from : 'int64';
    const termAt = sourceAs(team, details, own);
    const [sum] = team.fold([code.constant(machineTypeOf(own), 0)], ([state], pack, at) => [
      code.apply('add', state, termAt(pack, at)),
    ]);
    return [team.join('add', code.convert(machineTypeOf(total), sum))];
  },
  merge: (team, details) =>
    joinAll(team, 'add', [team.code.constant(machineTypeOf(totalType(details)), 0)], (pack, at) =>
      stateAt(pack, at, 1),
    ),
  finish({ code, args }, [total], { divisor }) {
    const result = divisor ? code.apply('div', code.convert('f64', total), args.value(divisor, 'float64')) : total;
    return [isFloat(result.type) ? withPlainNan(code, result) : result];
  },
};

/** A 64-bit integer stays one, since a double could not tell large ones apart. */
const shiftType = ({ from }: Details): ScalarType => (from.endsWith('int64') ? from : 'float64');

function difference(code: Builder, dtype: ScalarType, a: Value, b: Value): Value {
  if (dtype === 'float64') return code.apply('sub', a, b);
  const isLess = isBelow(code, dtype, a, b);
  const size = code.make('uconvert', 'f64', [
    code.apply('select', isLess, code.apply('sub', b, a), code.apply('sub', a, b)),
  ]);
  return code.apply('select', isLess, code.apply('neg', size), size);
}

/**
 * The state is a shift, the sums of the differences from it and of their squares, and a count. A part's shift is its first
 * element, so that what cancels in the end is bounded by the data's own spread, whatever their offset is.
 */
const VARIANCE: Reducer = {
  stateTypes: (details) => [shiftType(details), 'float64', 'float64', 'float64'],
  gather(team, details) {
    const [{ code }, dtype] = [team, shiftType(details)];
    const [shift, zero] = [convertElement(code, team.first('source'), details.from, dtype), code.constant('f64', 0)];
    const sums = joinAll(team, 'add', [zero, zero], (pack, at) => {
      const term = difference(code, dtype, sourceAs(team, details, dtype)(pack, at), shift);
      return [term, code.apply('mul', term, term)];
    });
    return [shift, ...sums, code.convert('f64', code.apply('sub', team.end, team.begin))];
  },
  merge(team, details) {
    const [{ code }, zero] = [team, team.code.constant('f64', 0)];
    const [shift, firstSum, firstCount] = [0, 1, 3].map((which) => team.first(`state${which}`));
    // All parts are moved to the mean of the first.
    const sums = joinAll(team, 'add', [zero, zero, zero], (pack, at) => {
      const [own, sum, squares, count] = stateAt(pack, at, 4);
      const step = code.apply(
        'sub',
        difference(code, shiftType(details), own, shift),
        code.apply('div', firstSum, firstCount),
      );
      const moved = code.apply('add', sum, code.apply('mul', count, step));
      return [moved, code.apply('add', squares, code.apply('mul', step, code.apply('add', sum, moved))), count];
    });
    return [shift, ...sums];
  },
  finish({ code, args }, [, sum, squares, count], { divisor }) {
    const centred = code.apply('sub', squares, code.apply('mul', sum, code.apply('div', sum, count)));
    const hasOverflowed = code.and(
      code.applyTo('eq', squares, Infinity),
      code.applyTo('lt', code.apply('abs', sum), Infinity),
    );
    const spread = code.apply('select', hasOverflowed, squares, code.applyTo('max', centred, 0));
    return [withPlainNan(code, code.apply('div', spread, args.value(divisor as Argument, 'float64')))];
  },
};

/** Elements are compared as floats or as signed integers. */
const keyType = ({ from }: Details): ScalarType =>
  isFloatType(from) ? computedAs(from) : bytesOf(from) === 8 ? 'int64' : 'int32';

/** This also turns a key of an integer back. */
const flipped = (code: Builder, value: Value, dtype: ScalarType): Value =>
  dtype === 'uint32' || dtype === 'uint64' ? code.applyTo('xor', value, 1n << BigInt(8 * bytesOf(dtype) - 1)) : value;

/** The first of two zeros decides the sign of a float's result. */
const needsIndex = ({ name, from }: Details): boolean => name.startsWith('arg') || isFloatType(from);

/** `candidate` gives a key and its index. With `isRising`, a member meets the indices in order. */
function findBest(
  team: Team,
  details: Details,
  isRising: boolean,
  candidate: (pack: Pack, at: number) => Value[],
): Value[] {
  const [{ code }, type, name] = [
    team,
    machineTypeOf(keyType(details)),
    details.name.endsWith('in') ? 'min' : 'max',
  ] as const;
  const sign = 1n << BigInt(Number(type.slice(1)) - 1);
  const worst = code.constant(
    type,
    isFloat(type) ? (name === 'min' ? Infinity : -Infinity) : name === 'min' ? sign - 1n : -sign,
  );
  if (!needsIndex(details)) return joinAll(team, name, [worst], (pack, at) => candidate(pack, at).slice(0, 1));
  const isNumber = (key: Value): Value => (isFloat(type) ? code.apply('eq', key, key) : code.true);
  // If no key beats the worst, all are equal, and the index 0 is right.
  const [best, index] = team.fold([worst, code.constant(machineTypeOf(details.index), 0)], (state, pack, at) => {
    const [[old, oldIndex], next] = [state, candidate(pack, at)];
    const beats = (a: Value, b: Value): Value =>
      code.and(code.not(name === 'min' ? code.apply('le', b, a) : code.apply('le', a, b)), isNumber(b));
    const winsTie = isRising
      ? code.false
      : code.and(code.not(beats(old, next[0])), code.apply('lt', next[1], oldIndex));
    const isBetter = code.or(beats(next[0], old), winsTie);
    return next.map((value, which) => code.apply('select', isBetter, value, state[which]));
  });
  const top = team.join(name, best);
  const isNegative = isFloat(type)
    ? code.applyTo('ushr', code.bitsOf(best), Number(type.slice(1)) - 1)
    : code.constant('i32', 0);
  const tagged = code.apply('add', code.apply('add', index, index), code.convert(index.type, isNegative));
  const last = code.constant(index.type, (1n << BigInt(8 * bytesOf(details.index) - 1)) - 1n);
  const isTop = code.or(code.apply('eq', best, top), code.not(isNumber(best)));
  const first = team.join('min', code.apply('select', isTop, tagged, last));
  const hasSign = code.and(code.applyTo('eq', code.applyTo('and', first, 1), 1), isNumber(top));
  const size = isFloat(type) ? withPlainNan(code, code.apply('abs', top)) : top;
  return [
    isFloat(type) ? code.apply('select', hasSign, code.apply('neg', size), size) : top,
    code.applyTo('ushr', first, 1),
  ];
}

const EXTREME: Reducer = {
  usesIndex: needsIndex,
  stateTypes: (details) => [keyType(details), ...(needsIndex(details) ? [details.index] : [])],
  gather(team, details) {
    const [{ code }, { from, index }] = [team, details];
    return findBest(team, details, team.has('index') && team.rises('index'), (pack, at) => [
      flipped(code, sourceAs(team, details, computedAs(from))(pack, at), from),
      ...(team.has('index') ? [code.convert(machineTypeOf(index), pack.values('index')[at])] : []),
    ]);
  },
  merge: (team, details) =>
    findBest(team, details, false, (pack, at) => stateAt(pack, at, needsIndex(details) ? 2 : 1)),
  finish: ({ code }, [key, index], { name, from, to }) => [
    name.startsWith('arg')
      ? code.convert(machineTypeOf(to), index)
      : convertElement(code, flipped(code, key, from), computedAs(from), to),
  ],
};

export const REDUCERS = {
  sum: SUM,
  mean: SUM,
  variance: VARIANCE,
  min: EXTREME,
  max: EXTREME,
  argMin: EXTREME,
  argMax: EXTREME,
};
