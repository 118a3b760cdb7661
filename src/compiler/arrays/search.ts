// `searchSorted`, by bisection. For many values it first makes a table of where each of some equal steps of value begins,
// which spares most of the steps that miss the cache.
import { countOf } from '../../types/counting.js';
import type { ScalarType } from '../../types/descriptors.js';
import { Target } from '../ir/builder.js';
import { bytesOf, isFloat, type Value } from '../ir/ir.js';
import type { Argument, Arguments, Size } from './arguments.js';
import { convertElement, isBelow, isNan, machineTypeOf } from './conversions.js';
import type { Recipe } from './generate.js';
import { type Elements, elementsAt, numberingOf, type Planner, type Shape, type Values } from './job.js';
import { Sweep } from './sweep.js';
import type { Team } from './team.js';

export interface Search {
  /** It has one axis, of this length. */
  readonly sorted: Elements;
  readonly length: number;
  /** That of the values and the target. */
  readonly shape: Shape;
  readonly values: Values;
  readonly target: Elements;
  /** Both are converted to this type, which is no 16-bit float. */
  readonly compared: ScalarType;
  readonly isRight: boolean;
}

interface Details extends Pick<Search, 'compared' | 'isRight'> {
  readonly sorted: { span: Argument; dtype: ScalarType; origin: Size; stride: Size; length: Size };
  readonly table: { span: Argument; dtype: ScalarType; steps: Size } | undefined;
}

/** A table has a step for so many elements. It pays from so many of those, if there is a value for each step. */
const [ELEMENTS_PER_STEP, LEAST_STEPS] = [8, 2 ** 13];
const MOST_STEPS = 2 ** 22;

function elementAt({ code, args }: Team, { sorted, compared }: Details, at: Value): Value {
  const position = code.apply('add', code.apply('mul', at, args.size(sorted.stride)), args.size(sorted.origin));
  return convertElement(
    code,
    code.access('load', args.vector(sorted.span, sorted.dtype), [position, code.true]),
    sorted.dtype,
    compared,
  );
}

/** Gives the first place from `begin` to `end` whose element does not come before. */
function bisect(team: Team, details: Details, begin: Value, end: Value, comesBefore: (element: Value) => Value): Value {
  const { code } = team;
  const [found, [low, high]] = [new Target(), code.openLoop([begin, end], 'cold')];
  code.jump(found, [low], code.not(code.apply('lt', low, high)));
  const middle = code.applyTo('ushr', code.apply('add', low, high), 1);
  const isBefore = comesBefore(elementAt(team, details, middle));
  code.closeLoop([
    code.apply('select', isBefore, code.applyTo('add', middle, 1), low),
    code.apply('select', isBefore, high, middle),
  ]);
  return (code.place(found) as Value[])[0];
}

/** The function that gives a value's step. It never falls as the value rises, whatever the first and the last element are. */
function stepsOf(team: Team, details: Details, steps: Size): (value: Value) => Value {
  const { code, args } = team;
  const asDouble = (value: Value): Value => convertElement(code, value, details.compared, 'float64');
  const ends = [args.size(0), code.applyTo('sub', args.size(details.sorted.length), 1)];
  const [[least, most], last] = [
    ends.map((at) => asDouble(elementAt(team, details, at))),
    code.convert('f64', args.size(steps)),
  ];
  const scale = code.apply('div', last, code.apply('sub', most, least));
  const isUsable = code.and(code.apply('lt', code.constant('f64', 0), scale), code.applyTo('lt', scale, Infinity));
  return (value) => {
    const scaled = code.apply('mul', code.apply('sub', asDouble(value), least), scale);
    const lowered = code.apply('select', code.and(isUsable, code.apply('lt', scaled, last)), scaled, last);
    return code.convert(args.width, code.applyTo('max', lowered, 0));
  };
}

const TABULATE: Recipe<Details> = {
  name: 'tabulate',
  build(team, details) {
    const [{ code, args }, { table, sorted }] = [team, details as Details & { table: object }];
    const stepOf = stepsOf(team, details, table.steps);
    const startOf = (step: Value): Value =>
      bisect(team, details, args.size(0), args.size(sorted.length), (element) =>
        code.apply('lt', stepOf(element), step),
      );
    team.write('target', (pack) =>
      pack.values('step').map((step) => code.convert(machineTypeOf(table.dtype), startOf(step))),
    );
  },
};

const SEARCH: Recipe<Details> = {
  name: 'search',
  build(team, details) {
    const [{ code, args }, { table, sorted, compared, isRight }] = [team, details];
    const stepOf = table && stepsOf(team, details, table.steps);
    // NaN is larger than any number, as in `sort`.
    const isLess = (a: Value, b: Value): Value =>
      isFloat(a.type)
        ? code.and(code.not(code.apply('le', b, a)), code.not(isNan(code, a)))
        : isBelow(code, compared, a, b);
    const placeOf = (given: Value): Value => {
      const value = convertElement(code, given, team.dtypeOf('values'), compared);
      const startOf = (step: Value): Value =>
        code.convert(
          args.width,
          code.access('load', args.vector(table?.span as Argument, table?.dtype as ScalarType), [step, code.true]),
        );
      const step = stepOf?.(value);
      const [begin, end] = step
        ? [step, code.applyTo('add', step, 1)].map(startOf)
        : [args.size(0), args.size(sorted.length)];
      const place = bisect(team, details, begin, end, (element) =>
        isRight ? code.not(isLess(value, element)) : isLess(element, value),
      );
      return code.convert(machineTypeOf(team.dtypeOf('target')), place);
    };
    team.write('target', (pack) => pack.values('values').map(placeOf));
  },
};

export function planSearch(
  planner: Planner,
  { sorted, length, shape, values, target, compared, isRight }: Search,
): void {
  if (countOf(shape) === 0) return;
  const steps = Math.min(
    Math.floor(length / ELEMENTS_PER_STEP),
    Math.floor(countOf(shape) / ELEMENTS_PER_STEP),
    MOST_STEPS,
  );
  const dtype = length < 2 ** 31 ? 'int32' : 'int64';
  // Values above the last element have a step of their own, and one more entry is the end of that.
  const table =
    steps < LEAST_STEPS
      ? undefined
      : elementsAt(numberingOf([steps + 2]), dtype, planner.scratch((steps + 2) * bytesOf(dtype)));
  const detailsIn = (args: Arguments): Details => ({
    ...{ compared, isRight },
    sorted: {
      ...{ span: args.span(sorted.part, sorted.dtype), dtype: sorted.dtype },
      ...{ origin: args.step(sorted.origin), stride: args.step(sorted.strides[0]), length: args.size(length) },
    },
    table: table && { span: args.span(table.part, dtype), dtype, steps: args.size(steps) },
  });
  const job = { purpose: 'gather', weight: Infinity } as const;
  if (table) {
    const sweep = new Sweep(planner, {
      ...job,
      shape: [steps + 2],
      sources: { step: numberingOf([steps + 2]), target: table },
    });
    sweep.add(TABULATE, { ...detailsIn(sweep.args), isRight: false });
  }
  const sweep = new Sweep(planner, { ...job, shape, sources: { values, target }, leader: target });
  sweep.add(SEARCH, detailsIn(sweep.args));
}
