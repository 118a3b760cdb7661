// What a trace comes to: the kernels by time, the heaviest copiers, the longest waits, and the vectors that bounce between devices.
import type { CopyEvent, TraceEvent, WaitEvent } from './read.js';

interface Tally {
  count: number;
  bytes: number;
  ms: number;
}

/** The copies of one call site. Vectors with one label count as one, and so do those without. */
export interface Copier extends Tally {
  label: string | undefined;
  /** The first of them. */
  vector: number;
  from: string;
  to: string;
  access: string;
  site: string | undefined;
}

export interface Bouncer {
  vector: number;
  label: string | undefined;
  devices: string[];
  /** Lazy copies that took bytes back to where they had come from. */
  returns: number;
  bytes: number;
  sites: string[];
}

/** The launches of one kernel on one device. */
export interface KernelTime {
  kernel: string;
  device: string;
  count: number;
  ms: number;
}

export interface Summary {
  totals: { copies: Tally; waits: { count: number; ms: number }; launches: number; evictions: number };
  kernels: KernelTime[];
  copiers: Copier[];
  waits: WaitEvent['args'][];
  bouncers: Bouncer[];
}

type Move = Pick<CopyEvent['args'], 'begin' | 'end' | 'from' | 'to' | 'bytes' | 'label' | 'site'> & { ts: number };

/** How many of a vector's earlier copies are searched for the way out. */
const MEMORY = 256;

/** None unless some bytes went there, back, and there again: once there and back is what a GPU is for. */
function bouncerOf(vector: number, moves: Move[]): Bouncer | [] {
  moves.sort((a, b) => a.ts - b.ts);
  const returned = new Set<Move>();
  let isRepeated = false;
  for (const [index, move] of moves.entries()) {
    const wayOut = moves
      .slice(Math.max(index - MEMORY, 0), index)
      .findLast(
        ({ from, to, begin, end }) => from === move.to && to === move.from && begin < move.end && move.begin < end,
      );
    if (!wayOut) continue;
    returned.add(move);
    isRepeated ||= returned.has(wayOut);
  }
  if (!isRepeated) return [];
  const returning = [...returned];
  return {
    vector,
    label: moves.at(-1)?.label,
    devices: [...new Set(returning.flatMap(({ from, to }) => [from, to]))].sort(),
    returns: returning.length,
    bytes: returning.reduce((sum, { bytes }) => sum + bytes, 0),
    sites: [...new Set(returning.flatMap(({ site }) => site ?? []))],
  };
}

function addCopy(tally: Tally, { args, dur = 0 }: CopyEvent): void {
  tally.count++;
  tally.bytes += args.bytes;
  tally.ms += dur / 1000;
}

function largest<T>(items: Iterable<T>, size: (item: T) => number, count: number): T[] {
  return [...items].sort((a, b) => size(b) - size(a)).slice(0, count);
}

export async function summarize(events: AsyncIterable<TraceEvent>, top: number): Promise<Summary> {
  const totals = { copies: { count: 0, bytes: 0, ms: 0 }, waits: { count: 0, ms: 0 }, launches: 0, evictions: 0 };
  const kernels = new Map<string, KernelTime>();
  const copiers = new Map<string, Copier>();
  const moves = new Map<number, Move[]>();
  let waits: Summary['waits'] = [];
  for await (const event of events) {
    if (event.cat === 'launch') {
      const { kernel, device } = event.args;
      const key = JSON.stringify([kernel, device]);
      const { count, ms } = kernels.get(key) ?? { count: 0, ms: 0 };
      kernels.set(key, { kernel, device, count: count + 1, ms: ms + (event.dur ?? 0) / 1000 });
      totals.launches++;
    }
    if (event.cat === 'evict') totals.evictions++;
    if (event.cat === 'wait') {
      totals.waits.count++;
      totals.waits.ms += event.args.ms;
      if (waits.push(event.args) > 2 * top) waits = largest(waits, ({ ms }) => ms, top);
    }
    if (event.cat !== 'copy') continue;
    const { vector, label, from, to, access, site, begin, end, bytes, lazy } = event.args;
    const key = JSON.stringify([label, from, to, access, site]);
    const copier = copiers.get(key) ?? { label, vector, from, to, access, site, count: 0, bytes: 0, ms: 0 };
    copiers.set(key, copier);
    addCopy(copier, event);
    addCopy(totals.copies, event);
    if (!lazy) continue;
    if (!moves.has(vector)) moves.set(vector, []);
    moves.get(vector)?.push({ ts: event.ts, begin, end, from, to, bytes, label, site });
  }
  const bouncers = [...moves].flatMap(([vector, list]) => bouncerOf(vector, list));
  return {
    totals,
    kernels: largest(kernels.values(), ({ ms }) => ms, top),
    copiers: largest(copiers.values(), ({ bytes }) => bytes, top),
    waits: largest(waits, ({ ms }) => ms, top),
    bouncers: largest(bouncers, ({ bytes }) => bytes, top),
  };
}
