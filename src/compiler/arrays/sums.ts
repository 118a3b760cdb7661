// `sum`, `mean` and `variance`.
import type { ScalarType } from '../../types/descriptors.js';
import type { Builder } from '../ir/builder.js';
import { bytesOf, isFloat, type Value } from '../ir/ir.js';
import type { Argument } from './arguments.js';
import { convertElement, isBelow, isFloatType, machineTypeOf, withPlainNan } from './conversions.js';
import { type Details, joinAll, type Reducer, sourceAs, stateAt } from './reducer.js';

/** Integers are added exactly. For a mean that could overflow, unless they are small. */
const totalType = ({ name, from }: Details): ScalarType =>
  isFloatType(from) || (name === 'mean' && bytesOf(from) > 2) ? 'float64' : 'int64';

export const SUM: Reducer = {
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
export const VARIANCE: Reducer = {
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
