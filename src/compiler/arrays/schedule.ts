// How the places of a job are shared out. A team walks along one part of the walked axes, for one place of the kept ones.
//
// This depends on shapes, strides and types alone, and never on an address or on the device's model. So the order in
// which floats are added does not either.
import { clamp, countOf, powerOfTwoFrom, roundUp } from '../../types/counting.js';
import { bytesOf } from '../ir/ir.js';
import { LANES } from '../js/access/rows.js';
import { WARP } from '../limits.js';
import type { Axes, Operand } from './axes.js';

/**
 * A `map` goes through its places once, and so does a `scatter`, whose threads must not have neighbouring places. A
 * `gather` waits for two loads in a row. A `reduction` joins what its team has found, and a `row` is walked several times.
 * The team of a `scan` takes each round together. On the CPU, a walk `in order` is never cut into parts.
 */
export type Purpose = 'map' | 'gather' | 'scatter' | 'in order' | 'reduction' | 'row' | 'scan';

export interface Schedule {
  /** A team is some threads of a GPU's block, the lanes of a batch on the CPU, or one such lane. */
  readonly team: 'threads' | 'batch' | 'lane';
  readonly threads: number;
  /** The threads of a team. */
  readonly members: number;
  /** Whether those are neighbours. Otherwise neighbouring threads are in neighbouring teams. */
  readonly isAlongWalk: boolean;
  /** A member takes so many neighbouring places at once, and so many of those packs in one round. */
  readonly pack: number;
  readonly packs: number;
  /** Whether a part may take more than one round. */
  readonly hasRounds: boolean;
  /** On the CPU: a batch keeps to one row of the last axis that its lanes lie along. */
  readonly keepsToRows: boolean;
  readonly partLength: number;
}

export const BLOCK = 256;
export const LARGEST_BLOCK = 1024;
/** About what the largest GPU holds at once. */
const ENOUGH_BLOCKS = 1024;
/** With fewer threads than this only latency counts. */
const FEW_THREADS = 32_768;
/** A member adds up no more terms than this, so that a sum of 16-bit integers fits 32 bits. */
const MOST_TERMS = 2 ** 15;
/** In instructions. Above this a member takes one place at a time, and below half of it several packs. */
const HEAVY = 240;
/** On the CPU, a batch along a shorter row has too many idle lanes, and so has one of teams side by side in a narrower one. */
const [SHORTEST_ROW, NARROWEST] = [96, 12];
/** Along a long axis, a round has so many batches. */
const BATCHES = 4;

export const placesIn = (axes: Axes['kept']): number => countOf(axes.map(({ size }) => size));

function onCpu({ kept, walked, isAlongWalk, bounds }: Axes, purpose: Purpose, weight: number): Schedule {
  const [outputs, length] = [placesIn(kept), placesIn(walked)];
  const [row, keptRow] = [walked[walked.length - 1].size, kept.at(-1)?.size ?? 1];
  const common = { threads: 1, members: 1, isAlongWalk, pack: 1, packs: 1, hasRounds: true };
  const keepsToRows = walked.length > 1 && (row >= SHORTEST_ROW || row === LANES);
  const isLong = (kept.length === 0 && walked.length === 1) || (row >= BATCHES * LANES && bounds.length === 0);
  const packs = isLong && weight <= HEAVY / 8 ? BATCHES : 1;
  const inBatches = { ...common, team: 'batch', packs, keepsToRows } as const;
  if (purpose === 'in order') return { ...inBatches, partLength: length };
  if (outputs > 1 && (length < SHORTEST_ROW || (!isAlongWalk && keptRow >= NARROWEST))) {
    return {
      ...common,
      team: 'lane',
      keepsToRows: keptRow >= NARROWEST,
      partLength: length <= 512 ? length : 256,
    };
  }
  // A row in parts takes more launches. So only a long one is cut, and if there are few then finely enough for all cores.
  const ofRow = length > 2 ** 15 && outputs * length < 2 ** 19 ? 2 ** 13 : 2 ** 15;
  const usual = purpose === 'row' ? ofRow : purpose === 'reduction' ? 2 ** 14 : 2 ** 12;
  const partLength = weight <= HEAVY ? usual : purpose === 'reduction' || purpose === 'row' ? 2 ** 11 : 2 ** 7;
  return { ...inBatches, partLength };
}

/** Gives how many neighbours a thread takes at once, and how many bytes that is of the widest operand. */
function packOf(
  { kept, walked, bounds }: Axes,
  operands: readonly Operand[],
  most: number,
): [pack: number, bytes: number] {
  const { size, strides } = walked[walked.length - 1];
  const sizes = operands.flatMap((each, at) =>
    each.kind === 'elements' && strides[at] === 1 ? bytesOf(each.dtype) : [],
  );
  const widest = sizes.every((bytes) => bytes === 2) ? 8 : sizes.includes(8) ? 2 : 4;
  const fits = (pack: number): boolean =>
    (walked.length === 1 && kept.length === 0) || (size % pack === 0 && (bounds.at(-1) ?? 0) % pack === 0);
  const pack = [widest, Math.min(widest, 4)].find((each) => sizes.length > 0 && each <= most && fits(each)) ?? 1;
  return [pack, pack * Math.max(0, ...sizes)];
}

function forMap(axes: Axes, operands: readonly Operand[], purpose: Purpose, weight: number): Schedule {
  const most = weight > HEAVY || purpose === 'scatter' ? 1 : weight > HEAVY / 2 ? 4 : 8;
  const [pack, bytes] = packOf(axes, operands, most);
  // A second pack shares the work of finding the positions, and doubles the loads that are under way.
  const gains = bytes < 16 || purpose === 'gather' || (axes.walked.length > 1 && axes.bounds.length === 0);
  const isDoubled = gains && weight <= HEAVY / 2 && (pack < 8 || axes.walked.length > 1);
  const packs = weight > HEAVY ? 1 : pack === 1 ? 4 : isDoubled ? 2 : 1;
  const common = { team: 'threads', threads: BLOCK, members: BLOCK, isAlongWalk: true, keepsToRows: false } as const;
  return { ...common, pack, packs, hasRounds: pack * packs === 1, partLength: BLOCK * pack * packs };
}

/** For a team whose members are neighbours, of which `wanted` would take the walk in one round. */
function membersAlong(outputs: number, length: number, pack: number, wanted: number, isKept: boolean): number {
  const onePackEach = powerOfTwoFrom(length / pack);
  // Four members take whole sectors of the cache together. A thread does that alone for a very short row.
  const least = length <= 4 ? 1 : Math.min(onePackEach, 4);
  if (isKept) return Math.max(least, wanted);
  const forLatency = Math.min(onePackEach, powerOfTwoFrom(FEW_THREADS / outputs));
  return Math.min(Math.max(wanted >= BLOCK ? BLOCK : Math.min(wanted, WARP), forLatency, least), BLOCK);
}

function forReduction(axes: Axes, operands: readonly Operand[], purpose: Purpose, weight: number): Schedule {
  const [outputs, length, { isAlongWalk }] = [placesIn(axes.kept), placesIn(axes.walked), axes];
  const [pack, bytes] = isAlongWalk && weight <= HEAVY ? packOf(axes, operands, 8) : [1, 0];
  // A row's elements stay in registers from one walk to the next.
  const isKept = purpose === 'row' && weight <= HEAVY / 4;
  const usual = isKept ? (pack === 1 && isAlongWalk ? 8 : 16) / pack : pack === 1 ? 8 : bytes < 16 ? 4 : 2;
  let packs = weight > HEAVY ? 1 : Math.ceil(usual / (weight > HEAVY / 8 && !isKept ? 4 : 1));
  const wanted = powerOfTwoFrom(length / (pack * packs));
  const holdsRow = isKept && isAlongWalk && wanted > BLOCK && wanted <= (pack >= 4 ? 2 : 1) * LARGEST_BLOCK;
  const threads = holdsRow ? LARGEST_BLOCK : BLOCK;
  if (holdsRow && wanted > threads) packs *= 2;
  const members = isAlongWalk
    ? Math.min(membersAlong(outputs, length, pack, wanted, isKept), threads)
    : Math.min(wanted, BLOCK / Math.min(powerOfTwoFrom(outputs), WARP));
  if (outputs >= FEW_THREADS) packs = Math.min(packs, powerOfTwoFrom(length / (pack * members)));
  const round = members * pack * packs;
  const parts = Math.max(Math.floor(ENOUGH_BLOCKS / Math.ceil((outputs * members) / threads)), 1);
  const partLength = isKept ? round : clamp(roundUp(length / parts, round), 4 * round, MOST_TERMS * members);
  const hasRounds = !isKept || pack * packs === 1;
  return { team: 'threads', threads, members, isAlongWalk, pack, packs, hasRounds, keepsToRows: false, partLength };
}

/** Parts make a scan read its source twice. So it has them only where its teams would be too few to keep a device busy. */
function forScan(isOnCpu: boolean, axes: Axes, operands: readonly Operand[], weight: number): Schedule {
  const [outputs, length, keptRow] = [placesIn(axes.kept), placesIn(axes.walked), axes.kept.at(-1)?.size ?? 1];
  const common = { threads: 1, members: 1, pack: 1, packs: 1, hasRounds: true, keepsToRows: false };
  /** It needs `enough` teams, whose parts are multiples of `round`. A walk of up to `least` is one part. */
  const partLength = (enough: number, least: number, round: number): number =>
    outputs >= enough / 4 || length <= least
      ? length
      : roundUp(Math.max(length / (enough / outputs), least / 4), round);
  if (isOnCpu) {
    if (outputs === 1 || (length >= LANES / 2 && (axes.isAlongWalk || keptRow < NARROWEST)))
      return { ...common, team: 'batch', isAlongWalk: true, partLength: partLength(64, 2 ** 14, LANES) };
    const own = partLength(64 * Math.min(keptRow, LANES), 2 ** 15 / outputs + 64, 1);
    return { ...common, team: 'lane', isAlongWalk: false, keepsToRows: keptRow >= NARROWEST, partLength: own };
  }
  const isAlongWalk = length > 2 && (axes.isAlongWalk || outputs < 8 || outputs * length <= FEW_THREADS);
  const [widest] = isAlongWalk && weight <= HEAVY ? packOf(axes, operands, 4) : [1];
  const pack = axes.walked[axes.walked.length - 1].size % widest === 0 ? widest : 1;
  const members = isAlongWalk ? Math.min(powerOfTwoFrom(length / pack), WARP) : 1;
  const packs = weight > HEAVY / 8 ? 1 : Math.min(powerOfTwoFrom(length / (pack * members)), isAlongWalk ? 4 : 8);
  const round = members * pack * packs;
  const threads = clamp(powerOfTwoFrom(outputs * members), WARP, BLOCK / 2);
  const own = partLength(2 ** 18 / members, (isAlongWalk ? 8 : 16) * round, round);
  return { ...common, team: 'threads', threads, members, isAlongWalk, pack, packs, partLength: own };
}

/** `weight` is about how many instructions each place takes. */
export function scheduleOf(
  isOnCpu: boolean,
  axes: Axes,
  operands: readonly Operand[],
  purpose: Purpose,
  weight: number,
): Schedule {
  if (purpose === 'scan') return forScan(isOnCpu, axes, operands, weight);
  if (isOnCpu) return onCpu(axes, purpose, weight);
  return (purpose === 'reduction' || purpose === 'row' ? forReduction : forMap)(axes, operands, purpose, weight);
}
