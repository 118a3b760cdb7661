// `gather` and `scatter`, and the check of their indices. A job's first axes are those of the indices, and the others
// those of a row.
import { countOf } from '../../types/counting.js';
import type { ScalarType } from '../../types/descriptors.js';
import { modify, type Place, type Step } from '../ir/atomics.js';
import type { Builder } from '../ir/builder.js';
import { isFloat, type Memory, type Value } from '../ir/ir.js';
import type { Argument, Size } from './arguments.js';
import { convertElement } from './conversions.js';
import type { Recipe } from './generate.js';
import { type Elements, numberingOf, type Part, type Planner, type Shape, type Values } from './job.js';
import type { Pack, Shift } from './pack.js';
import { type Job, Sweep } from './sweep.js';
import type { Team } from './team.js';

export interface Indices {
  readonly shape: Shape;
  /** How many of the axes are those of the indices. */
  readonly rank: number;
  readonly indices: Values;
  /** They name one of so many rows, which lie `stride` apart. */
  readonly limit: number;
  readonly stride: number;
  /** A `uint64` that begins as all ones, and gets the position of the first index that is out of range. */
  readonly verdict?: Part | undefined;
}

export interface Indexing extends Indices {
  /** The first row, with strides of 0 along the axes of the indices. */
  readonly rows: Elements;
}

export interface IndexDetails {
  readonly limit: Size;
  readonly stride: Size;
  readonly verdict: Argument | undefined;
}

/** A sweep with the sources `indices` and `position`, and the details that say what those index. */
export function sweepOver(planner: Planner, job: Indices, rest: Omit<Job, 'shape'>): [Sweep, IndexDetails] {
  const { shape, rank, indices, limit, stride, verdict } = job;
  const position = numberingOf(shape, (axis) => axis < rank);
  const sweep = new Sweep(planner, { shape, ...rest, sources: { indices, position, ...rest.sources } });
  const { args } = sweep;
  return [
    sweep,
    { limit: args.size(limit), stride: args.step(stride), verdict: verdict && args.span(verdict, 'uint64') },
  ];
}

export interface Located extends Shift {
  readonly index: Value;
}

/** Each place's index. Its guard is false if that is out of range, which a negative one is when it is read as unsigned. */
export function locate(team: Team, pack: Pack, { limit, stride }: IndexDetails): Located[] {
  const [{ code, args }, dtype] = [team, team.dtypeOf('indices')];
  return pack.values('indices').map((given) => {
    const isWide = args.width === 'i64' || given.type === 'i64';
    const whole = isWide && given.type === 'i32' ? convertElement(code, given, dtype, 'int64') : given;
    const index = code.convert(args.width, whole);
    const guard = code.apply('ult', whole, code.convert(whole.type, args.size(limit)));
    return { index, guard, offset: code.apply('mul', index, args.size(stride)) };
  });
}

/** Changes an element in one step. On the CPU, no other core may touch that memory. */
export function updateOnCpu(code: Builder, place: Place, name: Step['name'], operand: Value, dtype: ScalarType): void {
  const { memory, index, guard } = place;
  if (name === 'add' || isFloat(operand.type)) code.access('update', memory, [index, guard, operand], { name });
  else if (operand.type === 'i64') modify(code, place, (old) => code.apply(name as 'min', old, operand), true);
  else {
    const inDoubles = dtype === 'uint32' ? `${name.slice(1)}Unsigned` : name;
    code.access('update', memory, [index, guard, convertElement(code, operand, dtype, 'float64')], { name: inDoubles });
  }
}

function refuseBad(team: Team, pack: Pack, located: readonly Located[], verdict: Argument): void {
  const { code, args } = team;
  const [memory, place] = [args.vector(verdict, 'uint64'), { index: args.size(0), guard: code.true }];
  code.when(code.and(pack.guard, code.not(code.and(...new Set(located.map(({ guard }) => guard))))), () => {
    const first = pack
      .values('position')
      .reduceRight((later, own, at) => code.apply('select', located[at].guard, later, own));
    const position = code.convert('i64', first);
    if (args.isOnCpu) {
      const copy: Memory = { ...memory, space: 'private', reduction: 'min.uint64' };
      updateOnCpu(code, { ...place, memory: copy }, 'umin', position, 'uint64');
    } else {
      // If many indices are out of range, most threads see an earlier one and need no atomic.
      const isEarlier = code.apply(
        'ult',
        position,
        code.access('update', memory, [place.index, code.true], { name: 'read' }),
      );
      code.access('update', memory, [place.index, isEarlier, position], { name: 'umin' });
    }
    return [];
  });
}

/** Builds `body` for where no earlier launch has found an index out of range. */
export function unlessRefused({ code, args }: Team, verdict: Argument | undefined, body: () => void): void {
  const found = verdict && code.access('load', args.vector(verdict, 'uint64'), [args.size(0), code.true]);
  code.when(found ? code.applyTo('eq', found, -1) : code.true, () => {
    body();
    return [];
  });
}

const CHECK: Recipe<IndexDetails> = {
  name: 'check',
  build(team, details) {
    team.readThenWrite(
      (pack) => locate(team, pack, details),
      (pack, located) => refuseBad(team, pack, located, details.verdict as Argument),
    );
  },
};

/** The job's shape is that of the indices. */
export function planCheck(planner: Planner, job: Indices): void {
  const [sweep, details] = sweepOver(planner, job, { purpose: 'gather', sources: {} });
  sweep.add(CHECK, details);
}

/**
 * What `gather` does for an index that is out of range: it stores zeros, it leaves the row as it is, or it sets the verdict.
 * With `'obey'` it stores nothing at all if the verdict has been set.
 */
export type Missing = 'zeros' | 'keep' | 'refuse' | 'obey';

/** Longer rows are shared out in pieces, unless there are many of them or little to do in all. */
const [LONGEST_RUN, MANY_RUNS, FEW_PLACES] = [1024, 2048, 2 ** 18];

/**
 * The CPU copies a row at once if its elements follow each other on both sides. This gives the job without that
 * axis, and the row's length.
 */
export function inRuns(planner: Planner, job: Indexing, other: Values): [Indexing, run: number | undefined] {
  const [axis, run] = [job.shape.length - 1, job.shape.at(-1) as number];
  const follows = (source: Values): boolean => source.kind === 'elements' && source.strides[axis] === 1;
  const places = countOf(job.shape);
  const isWhole = run < LONGEST_RUN || places >= MANY_RUNS * run || places <= FEW_PLACES;
  const pays = planner.target === 'cpu' && axis >= job.rank && run > 1 && isWhole;
  return pays && follows(job.rows) && follows(other)
    ? [{ ...job, shape: job.shape.slice(0, -1) }, run]
    : [job, undefined];
}

const GATHER: Recipe<IndexDetails & { missing: Missing; run: Size | undefined }> = {
  name: 'gather',
  build(team, details) {
    const [{ code, args }, { missing, verdict, run }] = [team, details];
    const read = (pack: Pack): [Located[], Value[]] => {
      const located = locate(team, pack, details);
      return [located, run ? [] : pack.load('rows', located)];
    };
    const write = (pack: Pack, [located, values]: [Located[], Value[]]): void => {
      const own = located.map(({ guard }) => ({ offset: args.size(0), guard: missing === 'keep' ? guard : code.true }));
      // A load whose guard is false gives 0, since the elements are moved as integers.
      if (run) pack.copy('target', own[0], 'rows', located[0], args.size(run));
      else pack.store('target', values, own);
      if (missing === 'refuse') refuseBad(team, pack, located, verdict as Argument);
    };
    unlessRefused(team, missing === 'obey' ? verdict : undefined, () => team.readThenWrite(read, write));
  },
};

/** The rows and the target must hold integers, and the shape must not be empty. */
export function planGather(planner: Planner, whole: Indexing, target: Elements, missing: Missing): void {
  const [job, run] = inRuns(planner, whole, target);
  const sources = { rows: { ...job.rows, shiftedBy: job.stride }, target };
  const [sweep, details] = sweepOver(planner, job, {
    purpose: 'gather',
    sources,
    leader: target,
    weight: 8 * (run ?? 0),
  });
  sweep.add(GATHER, { ...details, missing, run: run && sweep.args.size(run) });
}
