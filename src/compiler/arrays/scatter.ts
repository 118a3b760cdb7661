// `scatter`. With a reduction, the updates are atomic on a GPU, and go to each core's private copy on the CPU.
//
// Without one, the last value for an index wins. A GPU first finds each index's last position, which is its owner. The CPU
// cuts the target into shares instead, as it does for a reduction into a large target. One core then goes through all
// places in order, and writes those of its share.
import { countOf } from '../../types/counting.js';
import type { ScalarType } from '../../types/descriptors.js';
import type { Step } from '../ir/atomics.js';
import { Target } from '../ir/builder.js';
import { bytesOf, type Memory, type Value } from '../ir/ir.js';
import { type Table, Tables } from '../ir/tables.js';
import { storedAs } from '../js/translate/memory.js';
import { CALLS_TO_COLLECT, LONGEST_COPY } from '../variants.js';
import type { Argument, Arguments, Reader, Size } from './arguments.js';
import { convertElement, machineTypeOf } from './conversions.js';
import type { Description } from './description.js';
import type { Recipe } from './generate.js';
import {
  type IndexDetails,
  type Indexing,
  inRuns,
  type Located,
  locate,
  planGather,
  sweepOver,
  unlessRefused,
  updateOnCpu,
} from './indexed.js';
import { type Elements, elementsAt, type Numbering, type Part, type Planner, type Values } from './job.js';
import { memoryOf, operandNamed, type Pack } from './pack.js';
import type { Sweep } from './sweep.js';
import type { Team } from './team.js';

export type Combining = 'add' | 'min' | 'max';

/** Each entry is 0, or 1 more than a position. With `keys` it is a hash table, whose keys are 1 more than an index. */
interface Owners {
  readonly dtype: 'int32' | 'int64';
  readonly positions: Argument;
  readonly hashed?: { readonly keys: Argument; readonly mask: Size } | undefined;
}

interface Details extends IndexDetails {
  readonly reduce?: Combining | undefined;
  readonly owners?: Owners | undefined;
  /** The rows of one share, and the first of them unless the numbering `share` tells which that is. */
  readonly share?: Size | undefined;
  readonly first?: Size | undefined;
  /** See `inRuns`. */
  readonly run?: Size | undefined;
  /** On the CPU: the lanes of a batch lie along one row, so no two of them meet in an element. */
  readonly isAlongRow?: boolean;
}

/** Gives the entry of an index in range. With `adds` it takes a free one if there is none. */
function entryOf({ code, args }: Team, { dtype, hashed }: Owners, index: Value, adds: boolean): Value {
  if (!hashed) return index;
  const [keys, mask] = [args.vector(hashed.keys, dtype), args.size(hashed.mask)];
  const key = code.applyTo('add', code.convert(dtype === 'int32' ? 'i32' : 'i64', index), 1);
  const hash = code.applyTo('ushr', code.applyTo('mul', code.convert('i64', index), 0x9e3779b97f4a7c15n), 28);
  const [found, [entry]] = [
    new Target(),
    code.openLoop([code.apply('and', code.convert(args.width, hash), mask)], 'cold'),
  ];
  const held = adds
    ? code.access('update', keys, [entry, code.true, code.constant(key.type, 0), key], { name: 'compareExchange' })
    : code.access('load', keys, [entry, code.true]);
  code.jump(found, [entry], code.or(code.apply('eq', held, key), code.applyTo('eq', held, 0)));
  code.closeLoop([code.apply('and', code.applyTo('add', entry, 1), mask)]);
  return (code.place(found) as Value[])[0];
}

/** Visits each place's entry, with what that holds if the place is its owner. It gives a flag for each place. */
function atEntries(team: Team, pack: Pack, located: readonly Located[], owners: Owners, adds: boolean): Value[] {
  const [{ code, args }, memory] = [team, team.args.vector(owners.positions, owners.dtype)];
  return located.map(({ index, guard: isInRange }, at) => {
    const guard = code.and(pack.guard, isInRange);
    const own = code.applyTo(
      'add',
      code.convert(owners.dtype === 'int32' ? 'i32' : 'i64', pack.values('position')[at]),
      1,
    );
    const [entry] = owners.hashed
      ? code.when(guard, () => [entryOf(team, owners, index, adds)], [args.size(0)])
      : [index];
    const held = code.access('load', memory, [entry, guard]);
    // Where many places have one index, most of them see a later owner and need no atomic.
    if (adds)
      code.access('update', memory, [entry, code.and(guard, code.apply('lt', held, own)), own], { name: 'max' });
    return code.apply('eq', held, own);
  });
}

const FIND_OWNERS: Recipe<Details> = {
  name: 'owners',
  build(team, details) {
    team.readThenWrite(
      (pack) => locate(team, pack, details),
      (pack, located) => atEntries(team, pack, located, details.owners as Owners, true),
    );
  },
};

/** Calls `write` for each pack whose places are in range and in the share, with the source's values there. */
function forScattered(
  team: Team,
  details: Details,
  write: (pack: Pack, located: readonly Located[], values: Value[]) => void,
): void {
  const { code, args } = team;
  const read = (pack: Pack): [Located[], Value[] | undefined] => {
    const located = inShare(team, pack, details);
    const isOwner = details.owners && atEntries(team, pack, located, details.owners, false);
    const owned = located.map((each, at) => ({ ...each, guard: code.and(each.guard, isOwner?.[at] ?? code.true) }));
    return [owned, args.isOnCpu ? undefined : pack.values('source')];
  };
  // The CPU passes over a batch that has nothing for its share.
  const writeIfAny = (pack: Pack, [located, values]: ReturnType<typeof read>): void =>
    void code.when(values ? code.true : located[0].guard, () => {
      write(pack, located, values ?? pack.values('source'));
      return [];
    });
  unlessRefused(team, details.verdict, () => team.readThenWrite(read, writeIfAny));
}

const SCATTER: Recipe<Details> = {
  name: 'scatter',
  build(team, details) {
    const [{ code, args }, { run }] = [team, details];
    forScattered(team, details, (pack, located, values) => {
      if (run) pack.copy('rows', located[0], 'source', { offset: args.size(0), guard: code.true }, args.size(run));
      else pack.store('rows', values, located);
    });
  },
};

function inShare(team: Team, pack: Pack, details: Details): Located[] {
  const [{ code, args }, { share }, located] = [team, details, locate(team, pack, details)];
  if (share === undefined || (details.first === undefined && !team.has('share'))) return located;
  return located.map((each, at) => {
    const first =
      details.first === undefined
        ? code.apply('mul', pack.values('share')[at], args.size(share))
        : args.size(details.first);
    return {
      ...each,
      guard: code.and(each.guard, code.apply('ult', code.apply('sub', each.index, first), args.size(share))),
    };
  });
}

const stepOf = (reduce: Combining, dtype: ScalarType): Step['name'] =>
  reduce !== 'add' && (dtype === 'uint32' || dtype === 'uint64') ? `u${reduce}` : reduce;

function tablesOf(args: Reader, { reduce }: Details, description: Description): [Tables, Table] {
  const operand = operandNamed(description, 'rows');
  const { span, dtype } = description.operands[operand] as { span: Argument; dtype: ScalarType };
  const [tables, memory] = [
    new Tables(args.code, 1, description.target === 'gpu'),
    memoryOf(args, description, operand),
  ];
  return [
    tables,
    tables.add(memory, args.size({ at: span.at + 8 }), stepOf(reduce as Combining, dtype), memory.stored),
  ];
}

function updaterOf(team: Team, details: Details): (index: Value, guard: Value, operand: Value) => void {
  const [{ code, args, description }, dtype, reduce] = [team, team.dtypeOf('rows'), details.reduce as Combining];
  if (!args.isOnCpu) {
    const [tables, table] = tablesOf(args, details, description);
    return (index, guard, operand) => tables.collect(table, { memory: table.vector, index, guard }, operand);
  }
  const vector = memoryOf(args, description, operandNamed(description, 'rows'));
  const collected = dtype === 'float32' && reduce === 'add' && details.share === undefined ? 'float64' : dtype;
  const copy: Memory = { ...vector, space: 'private', stored: storedAs(collected), reduction: `${reduce}.${dtype}` };
  const memory = details.share === undefined ? copy : vector;
  return (index, guard, operand) =>
    updateOnCpu(
      code,
      { memory, index, guard },
      stepOf(reduce, dtype),
      convertElement(code, operand, dtype, collected),
      collected,
    );
}

const COMBINE: Recipe<Details> = {
  name: 'combine',
  build(team, details) {
    const [{ code }, update] = [team, updaterOf(team, details)];
    forScattered(team, details, (pack, located, values) => {
      if (details.isAlongRow && details.reduce === 'add') {
        pack.store('rows', [code.apply('add', pack.load('rows', located)[0], values[0])], located);
        return;
      }
      for (const [at, { offset, guard }] of located.entries())
        update(code.apply('add', pack.positions('rows')[at], offset), code.and(pack.guard, guard), values[at]);
    });
  },
  around: (args, details, description, part) =>
    tablesOf(args, details, description)[0][part === 'before' ? 'clear' : 'flush'](),
};

/** Owners are looked up by the index itself while there are at most so many rows for each index. */
const MOST_ROWS_PER_INDEX = 4;

function planOwners(planner: Planner, job: Indexing): (args: Arguments) => Owners {
  const shape = job.shape.slice(0, job.rank);
  const [count, { limit }] = [countOf(shape), job];
  const dtype = Math.max(count, limit) < 2 ** 31 - 1 ? 'int32' : 'int64';
  const isHashed = limit > MOST_ROWS_PER_INDEX * count;
  const entries = isHashed ? 2 ** Math.ceil(Math.log2(1.5 * count + 2)) : limit;
  const both = planner.filled((isHashed ? 2 : 1) * entries * bytesOf(dtype));
  const [positions, keys]: Part[] = [0, 1].map((half) => {
    const begin = both.begin + half * entries * bytesOf(dtype);
    return { ...both, begin, end: begin + entries * bytesOf(dtype) };
  });
  const ownersIn = (args: Arguments): Owners => ({
    dtype,
    positions: args.span(positions, dtype),
    hashed: isHashed ? { keys: args.span(keys, dtype), mask: args.size(entries - 1) } : undefined,
  });
  const [sweep, details] = sweepOver(
    planner,
    { ...job, shape, stride: 0, verdict: undefined },
    { purpose: 'scatter', sources: {} },
  );
  sweep.add(FIND_OWNERS, { ...details, owners: ownersIn(sweep.args) });
  return ownersIn;
}

const FIND_LAST: Recipe<IndexDetails & { isCrowded: boolean }> = {
  name: 'last',
  build(team, details) {
    const [{ code, args, description }, type] = [team, machineTypeOf(team.dtypeOf('last'))];
    const memory = memoryOf(args, description, operandNamed(description, 'last'));
    const round = (_: Value[], packs: readonly Pack[]): Value[] => {
      const places = packs.map((pack) => {
        const [{ index, guard }] = locate(team, pack, details);
        return { index, guard: code.and(pack.guard, guard), own: code.convert(type, pack.values('position')[0]) };
      });
      // Many atomics on one element are slow. A place needs none if it sees that a later one has its index.
      const held = places.map(({ index, guard }) => details.isCrowded && code.access('load', memory, [index, guard]));
      for (const [at, { index, guard, own }] of places.entries()) {
        const [seen, next] = [held[at], places.at(at + 1)];
        const isBeaten = code.or(
          seen ? code.apply('lt', own, seen) : code.false,
          next ? code.and(next.guard, code.apply('eq', next.index, index)) : code.false,
        );
        code.access('update', memory, [index, code.and(guard, code.not(isBeaten)), own], { name: 'max' });
      }
      return [];
    };
    unlessRefused(team, details.verdict, () => team.walk([], round));
  },
};

/**
 * If most rows are named, a GPU finds each one's last position and then gathers from there, which is fewer accesses at
 * random. It tells whether it has done so.
 */
function planByGathering(planner: Planner, job: Indexing, source: Values): boolean {
  const [{ rank, limit, stride, rows }, positions] = [job, job.shape.slice(0, job.rank)];
  const count = countOf(positions);
  if (source.kind !== 'elements' || limit > 2 * count) return false;
  const step = source.strides[rank - 1] ?? 0;
  if (positions.some((size, axis) => size > 1 && source.strides[axis] !== step * countOf(positions.slice(axis + 1))))
    return false;
  const dtype = count < 2 ** 31 - 1 ? 'int32' : 'int64';
  const last = elementsAt({ origin: 0, strides: [1] }, dtype, planner.filled(limit * bytesOf(dtype), 255));
  const sources = { last: { ...last, strides: [] } };
  const [sweep, details] = sweepOver(
    planner,
    { ...job, shape: positions, stride: 0 },
    { purpose: 'scatter', sources, leader: null },
  );
  sweep.add(FIND_LAST, { ...details, isCrowded: count > 2 * limit });
  const withFirst = (elements: Elements, first: number): Elements => ({
    ...elements,
    strides: [first, ...elements.strides.slice(rank)],
  });
  const gathering = { shape: [limit, ...job.shape.slice(rank)], rank: 1, indices: last, limit: count, stride: step };
  planGather(planner, { ...gathering, rows: withFirst(source, 0) }, withFirst(rows, stride), 'keep');
  return true;
}

/** On the CPU a target has at most so many shares, and each has at least so many places to write. */
const [MOST_SHARES, LEAST_PLACES] = [8, 2 ** 16];
/** Each core goes through all indices, which matters little with rows of this length. Those may have twice the shares. */
const LONG_ROW = 64;

function planShares(planner: Planner, whole: Indexing, source: Values, reduce: Combining | undefined): void {
  const most = MOST_SHARES * (countOf(whole.shape.slice(whole.rank)) < LONG_ROW ? 1 : 2);
  const count = Math.max(Math.min(Math.floor(countOf(whole.shape) / LEAST_PLACES), most, planner.cores), 1);
  const [job, run] = reduce ? [whole] : inRuns(planner, whole, source);
  const shape = [...job.shape, count];
  const share: Numbering = { kind: 'numbering', origin: 0, strides: [...job.shape.map(() => 0), 1] };
  const isWalked = (axis: number): boolean => axis < job.shape.length;
  // The axis that runs have taken must not be mistaken for that of the shares.
  const cut = (each: Elements): Elements => ({ ...each, strides: each.strides.slice(0, job.shape.length) });
  const sources = {
    source: run ? cut(source as Elements) : source,
    rows: cut(job.rows),
    share: count > 1 ? share : undefined,
  };
  const [sweep, details] = sweepOver(
    planner,
    { ...job, shape },
    { purpose: 'in order', sources, isWalked, leader: null },
  );
  sweep.add(reduce ? COMBINE : SCATTER, {
    ...details,
    reduce,
    run: run && sweep.args.size(run),
    isAlongRow: sweep.schedule.keepsToRows && countOf(job.shape.slice(job.rank)) > 1,
    share: sweep.args.size(Math.ceil(job.limit / count)),
  });
}

/** Atomics on single elements are slow unless those are in a GPU's cache. So it takes up to so many shares in turn. */
const [CACHED_BYTES, MOST_PASSES] = [20 * 2 ** 20, 4];

/** The source has the type of the rows. For a reduction that is no 16-bit float. The verdict must have been found. */
export function planScatter(planner: Planner, job: Indexing, source: Values, reduce?: Combining): void {
  const [count, { part, dtype }] = [countOf(job.shape), job.rows];
  if (count === 0 || job.limit === 0) return;
  const length = (part.end - part.begin) / bytesOf(dtype);
  if (planner.target === 'cpu' && !(reduce && length <= Math.min(LONGEST_COPY, count / CALLS_TO_COLLECT))) {
    planShares(planner, job, source, reduce);
    return;
  }
  const sources = { source, rows: { ...job.rows, shiftedBy: job.stride } };
  const newSweep = (): [Sweep, IndexDetails] =>
    sweepOver(planner, job, { purpose: reduce ? 'scatter' : 'gather', sources, leader: null });
  if (!reduce) {
    if (planByGathering(planner, job, source)) return;
    const [ownersIn, [sweep, details]] = [planOwners(planner, job), newSweep()];
    sweep.add(SCATTER, { ...details, owners: ownersIn(sweep.args) });
    return;
  }
  const wanted = Math.ceil((part.end - part.begin) / CACHED_BYTES);
  const isScattered = job.rank === job.shape.length && count >= length;
  const passes = planner.target !== 'cpu' && isScattered && wanted <= MOST_PASSES ? wanted : 1;
  for (let pass = 0; pass < passes; pass++) {
    const [[sweep, details], rows] = [newSweep(), Math.ceil(job.limit / passes)];
    const share = passes > 1 ? { share: sweep.args.size(rows), first: sweep.args.size(pass * rows) } : {};
    sweep.add(COMBINE, { ...details, reduce, ...share }, 'rows');
  }
}
