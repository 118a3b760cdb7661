// `softmax` and `normalize`: reductions whose result is applied to each element that went into it.
import type { Builder } from '../ir/builder.js';
import type { Value } from '../ir/ir.js';
import { computedAs, convertElement, machineTypeOf } from './conversions.js';
import { joinAll, type Reducer, sourceAs, stateAt } from './reducer.js';

const expOfDifference = (code: Builder, a: Value, b: Value): Value =>
  code.make('call', a.type, [code.apply('sub', a, b)], { name: 'exp' });

/** The lowest finite number. As a maximum it keeps a part that has only -Infinity from giving NaN. */
const lowestOf = (code: Builder, type: Value['type']): Value =>
  code.constant(type, type === 'f32' ? -(2 - 2 ** -23) * 2 ** 127 : -Number.MAX_VALUE);

/** The state is the maximum, and the sum of the exponentials of the differences from it. */
export const SOFTMAX: Reducer = {
  stateTypes: ({ from }) => [computedAs(from), computedAs(from)],
  gather(team, details) {
    const [{ code }, dtype] = [team, computedAs(details.from)];
    const [elementAt, type] = [sourceAs(team, details, dtype), machineTypeOf(dtype)];
    // A NaN may lose here, since it makes the sum NaN anyway.
    const [own] = team.fold([lowestOf(code, type)], ([old], pack, at) => [
      code.apply('select', code.apply('lt', old, elementAt(pack, at)), elementAt(pack, at), old),
    ]);
    const top = team.join('max', own);
    return [
      top,
      ...joinAll(team, 'add', [code.constant(type, 0)], (pack, at) => [
        expOfDifference(code, elementAt(pack, at), top),
      ]),
    ];
  },
  merge(team, { from }) {
    const [{ code }, type] = [team, machineTypeOf(computedAs(from))];
    const [top] = joinAll(team, 'max', [lowestOf(code, type)], (pack, at) => stateAt(pack, at, 1));
    const [total] = joinAll(team, 'add', [code.constant('f64', 0)], (pack, at) => {
      const [own, sum] = stateAt(pack, at, 2);
      return [code.convert('f64', code.apply('mul', sum, expOfDifference(code, own, top)))];
    });
    return [top, code.convert(type, total)];
  },
  finish: ({ code }, [top, total]) => [top, code.apply('div', code.constant(total.type, 1), total)],
  apply(code, [top, inverse], element, { from }) {
    const term = expOfDifference(code, convertElement(code, element, from, computedAs(from)), top);
    return convertElement(code, code.apply('mul', term, inverse), computedAs(from), from);
  },
};

/** The squares of doubles beyond these would overflow or vanish, so they are scaled by a power of two first. */
const [EXTREME, SCALE] = [2 ** 300, 2 ** 600];

/** The state is a scale, and the sum of the squares of the scaled elements. */
export const NORMALIZE: Reducer = {
  stateTypes: () => ['float64', 'float64'],
  gather(team, details) {
    const [{ code }, elementAt] = [team, sourceAs(team, details, 'float64')];
    const double = (number: number): Value => code.constant('f64', number);
    let scale = double(1);
    if (details.from === 'float64') {
      const [top] = joinAll(team, 'max', [double(0)], (pack, at) => [code.apply('abs', elementAt(pack, at))]);
      scale = code.apply('select', code.applyTo('lt', top, 1 / EXTREME), double(SCALE), scale);
      scale = code.apply('select', code.apply('lt', double(EXTREME), top), double(1 / SCALE), scale);
    }
    const squareAt: Parameters<typeof joinAll>[3] = (pack, at) => {
      const scaled = details.from === 'float64' ? code.apply('mul', elementAt(pack, at), scale) : elementAt(pack, at);
      return [code.apply('mul', scaled, scaled)];
    };
    return [scale, ...joinAll(team, 'add', [double(0)], squareAt)];
  },
  merge(team) {
    const { code } = team;
    const [scale] = joinAll(team, 'min', [code.constant('f64', SCALE)], (pack, at) => stateAt(pack, at, 1));
    const [total] = joinAll(team, 'add', [code.constant('f64', 0)], (pack, at) => {
      const [own, squares] = stateAt(pack, at, 2);
      const ratio = code.apply('div', scale, own);
      return [code.apply('mul', code.apply('mul', squares, ratio), ratio)];
    });
    return [scale, total];
  },
  finish({ code }, [scale, total], { from }) {
    const one = code.constant('f64', 1);
    const norm = code.apply('select', code.applyTo('eq', total, 0), one, code.apply('sqrt', total));
    // For fewer digits, a product with the inverse is as good as the quotient.
    return [scale, from === 'float64' ? norm : code.apply('div', one, norm)];
  },
  apply(code, [scale, factor], element, { from }) {
    if (from === 'float64') {
      // Scaling up comes first and scaling down last, so that nothing underflows on the way.
      const quotient = code.apply('div', code.apply('mul', element, code.applyTo('max', scale, 1)), factor);
      return code.apply('mul', quotient, code.applyTo('min', scale, 1));
    }
    return convertElement(
      code,
      code.apply('mul', convertElement(code, element, from, 'float64'), factor),
      'float64',
      from,
    );
  },
};
