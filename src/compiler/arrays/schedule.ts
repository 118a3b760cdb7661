// How the places of a job are shared out. A team walks along one part of the walked axes, for one place of the kept ones.
//
// This depends on shapes, strides and types alone, and never on an address or on the device's model. So the order in
// which floats are added does not either.
import { bytesOf } from '../ir/ir.js';
import { WARP } from '../limits.js';
import type { Axes, Operand } from './axes.js';
import { countOf } from './job.js';

/**
 * A `map` goes through its places once, and so does a `scatter`, whose threads must not have neighbouring places. A
 * `gather` waits for two loads in a row. A `reduction` joins what its team has found, and a `row` is walked several times.
 * On the CPU, a walk `in order` is never cut into parts.
 */
export type Purpose = 'map' | 'gather' | 'scatter' | 'in order' | 'reduction' | 'row';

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
/** On the CPU, lanes that go along a shorter axis are mostly idle. */
const SHORTEST_ROW = 24;

const powerOfTwoFrom = (count: number): number => 2 ** Math.ceil(Math.log2(Math.max(count, 1)));
const roundUp = (count: number, step: number): number => Math.ceil(count / step) * step;
const clamp = (value: number, least: number, most: number): number => Math.min(Math.max(value, least), most);
export const placesIn = (axes: Axes['kept']): number => countOf(axes.map(({ size }) => size));

function onCpu({ kept, walked, isAlongWalk }: Axes, purpose: Purpose, weight: number): Schedule {
  const [outputs, length] = [placesIn(kept), placesIn(walked)];
  const [row, keptRow] = [walked[walked.length - 1].size, kept.at(-1)?.size ?? 1];
  const common = { threads: 1, members: 1, isAlongWalk, pack: 1, packs: 1, hasRounds: true };
  const inBatches = { ...common, team: 'batch', keepsToRows: walked.length > 1 && row >= SHORTEST_ROW } as const;
  if (purpose === 'in order') return { ...inBatches, partLength: length };
  if (outputs > 1 && (length < 2 * SHORTEST_ROW || (!isAlongWalk && keptRow >= SHORTEST_ROW / 2))) {
    const keepsToRows = keptRow >= SHORTEST_ROW / 2;
    return { ...common, team: 'lane', keepsToRows, partLength: length <= 512 ? length : 256 };
  }
  const usual = purpose === 'row' ? 2 ** 15 : purpose === 'reduction' ? 2 ** 14 : 2 ** 12;
  const partLength = weight <= HEAVY ? usual : purpose === 'reduction' || purpose === 'row' ? 2 ** 11 : 2 ** 7;
  return { ...inBatches, partLength };
}

/** Gives how many neighbours a thread takes at once, and the bytes of the widest of them. */
function packOf({ kept, walked }: Axes, operands: readonly Operand[]): [pack: number, bytes: number] {
  const { size, strides } = walked[walked.length - 1];
  const sizes = operands.map((each, at) => (each.kind === 'elements' && strides[at] === 1 ? bytesOf(each.dtype) : 0));
  const bytes = Math.max(0, ...sizes);
  const pack = bytes === 8 ? 2 : 4;
  return [bytes > 0 && (size % pack === 0 || (walked.length === 1 && kept.length === 0)) ? pack : 1, bytes];
}

function forMap(axes: Axes, operands: readonly Operand[], purpose: Purpose, weight: number): Schedule {
  const [widest, bytes] = packOf(axes, operands);
  const pack = weight > HEAVY || purpose === 'scatter' ? 1 : widest;
  const isDoubled = weight <= HEAVY / 2 && (bytes < 4 || purpose === 'gather');
  const packs = weight > HEAVY ? 1 : pack === 1 ? 4 : isDoubled ? 2 : 1;
  const common = { team: 'threads', threads: BLOCK, members: BLOCK, isAlongWalk: true, keepsToRows: false } as const;
  return { ...common, pack, packs, hasRounds: pack * packs === 1, partLength: BLOCK * pack * packs };
}

function forReduction(axes: Axes, operands: readonly Operand[], purpose: Purpose, weight: number): Schedule {
  const [outputs, length, { isAlongWalk }] = [placesIn(axes.kept), placesIn(axes.walked), axes];
  const pack = isAlongWalk && weight <= HEAVY ? packOf(axes, operands)[0] : 1;
  // A row's elements stay in registers from one walk to the next.
  const isKept = purpose === 'row' && weight <= HEAVY / 4;
  let packs = weight > HEAVY ? 1 : isKept ? 16 / pack : (pack === 1 ? 8 : 4) / (weight > HEAVY / 8 ? 4 : 1);
  let threads = BLOCK;
  const wanted = powerOfTwoFrom(length / (pack * packs));
  let members = Math.min(wanted, BLOCK / Math.min(powerOfTwoFrom(outputs), WARP));
  if (isAlongWalk && isKept) {
    if (wanted > BLOCK && wanted <= LARGEST_BLOCK) threads = LARGEST_BLOCK;
    if (wanted === 2 * LARGEST_BLOCK && pack === 4) [threads, packs] = [LARGEST_BLOCK, 2 * packs];
    members = Math.min(wanted, threads);
  } else if (isAlongWalk) {
    const forLatency = Math.min(powerOfTwoFrom(length / pack), powerOfTwoFrom(FEW_THREADS / outputs));
    members = Math.min(Math.max(wanted >= BLOCK ? BLOCK : Math.min(wanted, WARP), forLatency), BLOCK);
  }
  const round = members * pack * packs;
  const parts = Math.max(Math.floor(ENOUGH_BLOCKS / Math.ceil((outputs * members) / threads)), 1);
  const partLength = isKept ? round : clamp(roundUp(length / parts, round), 2 * round, MOST_TERMS * members);
  return {
    team: 'threads',
    threads,
    members,
    isAlongWalk,
    pack,
    packs,
    hasRounds: !isKept,
    keepsToRows: false,
    partLength,
  };
}

/** `weight` is about how many instructions each place takes. */
export function scheduleOf(
  isOnCpu: boolean,
  axes: Axes,
  operands: readonly Operand[],
  purpose: Purpose,
  weight: number,
): Schedule {
  if (isOnCpu) return onCpu(axes, purpose, weight);
  return (purpose === 'reduction' || purpose === 'row' ? forReduction : forMap)(axes, operands, purpose, weight);
}
