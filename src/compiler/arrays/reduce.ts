// Plans a reduction. One launch does it all if a team can walk all the way. Otherwise the first launch stores a state for
// each part, the second merges those, and for `softmax` and `normalize` a third applies the result.
import { countOf } from '../../types/counting.js';
import { bytesOf } from '../ir/ir.js';
import { leaderOf } from './axes.js';
import { EXTREME } from './extremes.js';
import type { Recipe } from './generate.js';
import { type Elements, elementsAt, numberingOf, type Planner, type Shape, type Values } from './job.js';
import { type Details, type Reducer, type ReductionName, stateAt } from './reducer.js';
import { NORMALIZE, SOFTMAX } from './rescalers.js';
import { SUM, VARIANCE } from './sums.js';
import { type Job, Sweep } from './sweep.js';

export interface Reduction {
  readonly name: ReductionName;
  /** It is not empty. */
  readonly shape: Shape;
  readonly axes: readonly number[];
  readonly source: Values;
  /** It has a stride of 0 along the axes, unless the result keeps the shape. */
  readonly target: Elements;
  readonly divisor?: number | undefined;
}

const ALL: Readonly<Record<ReductionName, Reducer>> = {
  ...{ sum: SUM, mean: SUM, variance: VARIANCE, softmax: SOFTMAX, normalize: NORMALIZE },
  ...{ min: EXTREME, max: EXTREME, argMin: EXTREME, argMax: EXTREME },
};

const REDUCE: Recipe<Details> = {
  name: 'reduce',
  build(team, details) {
    const { gather, merge, finish, apply } = ALL[details.name];
    const state = team.has('source') ? gather(team, details) : merge(team, details);
    const finished = team.has('partial0') ? undefined : finish(team, state, details);
    if (!finished) for (const [which, value] of state.entries()) team.store(`partial${which}`, value, team.part);
    else if (apply && team.has('source'))
      team.write('result0', (pack) =>
        pack.values('source').map((element) => apply(team.code, finished, element, details)),
      );
    else for (const [which, value] of finished.entries()) team.store(`result${which}`, value);
  },
};

const RESCALE: Recipe<Details> = {
  name: 'rescale',
  build(team, details) {
    const { apply } = ALL[details.name] as Required<Reducer>;
    team.write('target', (pack) =>
      pack.values('source').map((element, at) => apply(team.code, stateAt(pack, at, 2), element, details)),
    );
  },
};

const named = (prefix: string, all: readonly Elements[]): Job['sources'] =>
  Object.fromEntries(all.map((each, which) => [`${prefix}${which}`, each]));

export function planReduction(planner: Planner, { name, shape, axes, source, target, divisor }: Reduction): void {
  const { apply, stateTypes, usesIndex } = ALL[name];
  const isWalked = (axis: number): boolean => axes.includes(axis);
  const length = countOf(shape.filter((_, axis) => isWalked(axis)));
  const details: Details = { name, from: source.dtype, to: target.dtype, index: length < 2 ** 30 ? 'int32' : 'int64' };
  const finishIn = (sweep: Sweep): void =>
    sweep.add(REDUCE, { ...details, divisor: divisor === undefined ? undefined : sweep.args.float(divisor) });
  const index = usesIndex?.(details) ? numberingOf(shape, isWalked) : undefined;
  const job = { shape, isWalked, purpose: apply ? 'row' : 'reduction', leader: leaderOf(shape, source) } as const;
  const whole = new Sweep(planner, { ...job, sources: { source, index, result0: target } });
  const { parts, outputs, schedule } = whole;
  if (parts === 1) {
    finishIn(whole);
    return;
  }

  /** So many states for each place of the kept axes. */
  const states = (count: number): Elements[] => {
    const strides = numberingOf(shape, (axis) => !isWalked(axis)).strides.map((stride) => stride * count);
    return stateTypes(details).map((dtype) =>
      elementsAt({ origin: 0, strides }, dtype, planner.scratch(outputs * count * bytesOf(dtype))),
    );
  };
  const partials = states(parts);
  const first = new Sweep(planner, { ...job, sources: { source, index, ...named('partial', partials) } });
  first.schedule = schedule;
  first.add(REDUCE, details);

  const results = apply ? states(1) : [target];
  const along =
    (stride: number) =>
    (each: Elements): Elements => ({ ...each, strides: [...each.strides, stride] });
  const second = new Sweep(planner, {
    shape: [...shape.map((size, axis) => (isWalked(axis) ? 1 : size)), parts],
    isWalked: (axis) => axis === shape.length,
    purpose: 'reduction',
    sources: { ...named('state', partials.map(along(1))), ...named('result', results.map(along(0))) },
    // There are few states, so small code is worth more than loads that are under way together.
    weight: Infinity,
  });
  second.schedule = { ...second.schedule, partLength: parts };
  finishIn(second);
  if (!apply) return;
  const sources = { source, target, ...named('state', results) };
  new Sweep(planner, { shape, purpose: 'map', sources, leader: target, weight: 20 }).add(RESCALE, details);
}
