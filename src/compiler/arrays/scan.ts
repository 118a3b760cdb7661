// Running sums. One launch does it all if a team can walk all the way. Otherwise the first launch adds up each part, a
// scan of those sums tells where each part begins, and the last launch walks on from there.
import type { ScalarType } from '../../types/descriptors.js';
import { bytesOf, isFloat, type Value } from '../ir/ir.js';
import type { Size } from './arguments.js';
import { leaderOf } from './axes.js';
import { convertElement, isFloatType, machineTypeOf, withPlainNan } from './conversions.js';
import type { Recipe } from './generate.js';
import { type Elements, elementsAt, numberingOf, type Planner, type Shape, type Values } from './job.js';
import type { Pack } from './pack.js';
import { type Job, Sweep } from './sweep.js';
import type { Team } from './team.js';

export interface Scan {
  /** It is not empty. */
  readonly shape: Shape;
  /** Without it, all places are one row. */
  readonly axis: number | undefined;
  readonly source: Values;
  readonly target: Elements;
  readonly isExclusive: boolean;
}

interface Details {
  /** The type that terms are added up in. */
  readonly total: ScalarType;
  readonly isExclusive?: boolean;
  /** From one part's sum to the next. */
  readonly pitch?: Size | undefined;
}

/** The low bits of a sum of integers depend only on those of its terms. */
const totalType = (from: ScalarType, to: ScalarType): ScalarType =>
  isFloatType(from) || isFloatType(to) ? 'float64' : bytesOf(to) === 8 ? 'int64' : 'int32';

function termsOf(team: Team, { total }: Details, pack: Pack): Value[] {
  const [{ code }, from] = [team, team.dtypeOf('source')];
  return pack
    .values('source')
    .map((value) =>
      total === 'float64'
        ? convertElement(code, value, from, total)
        : code.make(from === 'uint32' && total === 'int64' ? 'uconvert' : 'convert', machineTypeOf(total), [value]),
    );
}

const offsetOf = ({ code, args, part }: Team, { pitch }: Details): Value =>
  code.apply('mul', part, args.size(pitch ?? 0));

const ADD_UP: Recipe<Details> = {
  name: 'add_up',
  build(team, details) {
    const { code } = team;
    const [own] = team.fold([code.constant(machineTypeOf(details.total), 0)], ([sum], pack, at) => [
      code.apply('add', sum, termsOf(team, details, pack)[at]),
    ]);
    team.store('sums', team.join('add', own), offsetOf(team, details));
  },
};

const SCAN: Recipe<Details> = {
  name: 'scan',
  build(team, details) {
    const [{ code }, { total, isExclusive }, to] = [team, details, team.dtypeOf('target')];
    const zero = code.constant(machineTypeOf(total), 0);
    const stored = (sum: Value): Value => {
      const value = total === 'float64' ? convertElement(code, sum, total, to) : sum;
      return isFloat(value.type) ? withPlainNan(code, value) : value;
    };
    const first = team.has('starts') ? team.load('starts', offsetOf(team, details)) : zero;
    team.walkTogether([first], ([start], packs) => {
      const allTerms = packs.map((pack) => termsOf(team, details, pack));
      let carried = start;
      for (const [which, pack] of packs.entries()) {
        const terms = allTerms[which];
        const own = terms.reduce((sum, term) => code.apply('add', sum, term));
        const [before, all] = team.sumsOf(code.apply('select', pack.guard, own, zero));
        const sums = [before ? code.apply('add', carried, before) : carried];
        for (const term of terms) sums.push(code.apply('add', sums.at(-1) as Value, term));
        pack.store('target', (isExclusive ? sums.slice(0, -1) : sums.slice(1)).map(stored));
        carried = code.apply('add', carried, all);
      }
      return [carried];
    });
  },
};

export function planScan(planner: Planner, { shape, axis, source, target, isExclusive }: Scan): void {
  const isWalked = (each: number): boolean => axis === undefined || each === axis;
  const total = totalType(source.dtype, target.dtype);
  const job: Omit<Job, 'sources'> = {
    shape,
    isWalked,
    purpose: 'scan',
    leader: axis === undefined ? null : leaderOf(shape, source, target),
  };
  const whole = new Sweep(planner, { ...job, sources: { source, target } });
  const { parts, outputs, schedule } = whole;
  if (parts === 1) {
    whole.add(SCAN, { total, isExclusive });
    return;
  }

  // Neighbouring teams store their sums side by side.
  const [step, pitch] = schedule.isAlongWalk ? [parts, 1] : [1, outputs];
  const strides = numberingOf(shape, (each) => !isWalked(each)).strides.map((stride) => stride * step);
  const sums = elementsAt({ origin: 0, strides }, total, planner.scratch(outputs * parts * bytesOf(total)));
  const add = (recipe: Recipe<Details>, sources: Job['sources'], details: Details): void => {
    const sweep = new Sweep(planner, { ...job, sources });
    sweep.schedule = schedule;
    sweep.add(recipe, { ...details, pitch: sweep.args.step(pitch) });
  };
  add(ADD_UP, { source, sums }, { total });
  const ofParts = { ...sums, strides: [step, pitch] };
  planScan(planner, { shape: [outputs, parts], axis: 1, source: ofParts, target: ofParts, isExclusive: true });
  add(SCAN, { source, target, starts: sums }, { total, isExclusive });
}
