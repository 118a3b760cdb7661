// What a command does on one device: its launches, and the memory that they need beside its claims.

import { fail } from '../errors/error.js';
import type { Operand } from '../lease/claim.js';
import { SUMMARY, UNALIGNED, WRAPPED, words } from '../lease/control-block.js';
import type { Storage } from '../lease/storage.js';
import { MAX_BYTES } from '../memory/limits.js';
import { native } from '../native/calls.js';
import * as kernels from '../native/generated/kernels.js';
import { CALLS_BACK, RUNS_USERS_CODE } from '../native/generated/layout.js';
import { encodeStruct, type Part, type Struct } from '../native/struct.js';
import type { ByteRange } from '../residency/extents.js';
import { MOST_BLOCKS, roundUp } from '../types/counting.js';
import { builtinKernel, callLaunch, type Launch, type Packet } from './packet.js';

export const NOTHING: Part = { operand: 0, begin: 0, end: 0 };

/** As the operand of a part. */
export const SCRATCH = -1;

export const bytesOf = ({ begin, end }: Part | ByteRange): number => end - begin;

/** Gives the range that a part has in this run. */
export type Locate = (part: Part) => ByteRange;

/** A new vector that a command makes. */
export interface PlannedResult {
  readonly bytes: number;
  readonly elementBytes: number;
}

/** Each part of the scratch memory begins a line of the cache. */
export const alignedForScratch = (bytes: number): number => roundUp(bytes, 256);

export const PATTERN_BYTES = 16;
export const MOST_VERDICT_BYTES = 16;

/** For a kernel whose threads stride over their work. 4,096 blocks fill any GPU. */
export const stridingBlocks = (threads: number, most = 4096): number =>
  Math.min(Math.floor(threads / kernels.BLOCK_THREADS) + 1, most);

/** Sixteen bytes that repeat as the element does, if there are such. */
export function patternOf(element: Uint8Array): Buffer | undefined {
  const repeats = PATTERN_BYTES % element.length === 0 || element.every((byte) => byte === element[0]);
  return repeats ? Buffer.allocUnsafe(PATTERN_BYTES).fill(element) : undefined;
}

/** Whether a mirror is another library's memory, which other vectors may be over too. */
export const isWrapped = ({ header }: Storage): boolean => (words[header + SUMMARY] & WRAPPED) !== 0;
/** Whether a mirror does not begin at a multiple of 16 bytes, as one over foreign memory may not. */
export const isUnaligned = ({ header }: Storage): boolean => (words[header + SUMMARY] & UNALIGNED) !== 0;

/** The address of a range on a device, modulo 16. A mirror that is still to be made will be aligned. */
export function phaseOf({ storage, begin }: ByteRange, device: number): number {
  if (!isUnaligned(storage)) return begin % 16;
  return (Number(native.residency.mirrorAddress(storage.id, device) & 15n) + begin) % 16;
}

/** A part's operand is the index of a claim, then that of a result, or SCRATCH. */
export class Plan {
  readonly device: number;
  readonly launches: Launch[] = [];
  /** The JavaScript functions, each at the index of its launch. */
  readonly calls: ((locate: Locate) => void)[] = [];
  readonly results: PlannedResult[] = [];
  scratchBytes = 0;
  /** Otherwise it is a buffer of the library's own, which statistics and limits leave out. */
  isScratchCounted = false;
  /** What `submit` reads back: scratch memory, or that of `verdictOnHost`. */
  verdict: Part | undefined;
  verdictByte = 0;
  /** If it is not 0, so many launches settle the verdict, which must then be the first part of the scratch memory. */
  verdictAfter = 0;
  /** What the launches touch, and how, where that is not what the claims say. */
  operands: readonly Operand[] | undefined;
  /** It may touch memory that its claims do not name, as a user's CUDA kernel may. A graph runs nothing beside it. */
  isOpaque = false;
  /** Whether `kept` gives it. Setting this to false has the next command planned anew. */
  isKept = false;
  /** See PacketFlag in native/operations/packet.h. */
  flags = 0;
  /** About how many bytes the launches go through. */
  cost = 0;
  /** It is made when the plan is first queued. */
  packet: Packet | undefined;
  #claims: readonly Operand[];
  #key: readonly unknown[] = [];
  /** The phases that the launches rely on, each at the index of its claim. */
  readonly #phases: number[] = [];

  /** Under the leases, when the claims' ranges are settled. */
  constructor(device: number, claims: readonly Operand[]) {
    this.device = device;
    this.#claims = claims;
  }

  /** All of a claim. */
  whole(operand: number): Part {
    return { operand, begin: 0, end: bytesOf(this.#claims[operand]) };
  }

  result(bytes: number, elementBytes: number): Part {
    return { operand: this.#claims.length + this.results.push({ bytes, elementBytes }) - 1, begin: 0, end: bytes };
  }

  scratch(bytes: number): Part {
    if (bytes === 0) return NOTHING;
    const begin = alignedForScratch(this.scratchBytes);
    if (begin + bytes > MAX_BYTES) fail('LIMIT', 'the operation needs more than 64 TiB of temporary memory.');
    this.scratchBytes = begin + bytes;
    return { operand: SCRATCH, begin, end: begin + bytes };
  }

  /**
   * A verdict that kernels write over the bus, which saves a launch to clear it and a copy to fetch it. It suits those
   * that seldom touch it. Each byte begins as `byte`. It follows the results.
   */
  verdictOnHost(bytes: number, byte = 0): Part {
    this.verdict = { operand: this.#claims.length + this.results.length, begin: 0, end: bytes };
    this.verdictByte = byte;
    return this.verdict;
  }

  /** Scratch memory in which every byte has this value. */
  filled(bytes: number, byte = 0): Part {
    const part = this.scratch(bytes);
    this.fill(part, Uint8Array.of(byte));
    return part;
  }

  /** Scratch memory that holds these bytes. */
  constant(contents: Uint8Array): Part {
    const part = this.scratch(contents.length);
    for (let at = 0; at < contents.length; at += kernels.MOST_STORED_BYTES) {
      const bytes = contents.subarray(at, at + kernels.MOST_STORED_BYTES);
      const target = { ...part, begin: part.begin + at, end: part.begin + at + bytes.length };
      this.launch('store', kernels.StoreParams, { target, bytes }, 1, kernels.MOST_STORED_BYTES);
    }
    return part;
  }

  fill(target: Part, element: Uint8Array): void {
    const [bytes, pattern] = [bytesOf(target), patternOf(element)];
    if (bytes === 0) return;
    if (pattern) {
      const words = [pattern.readBigUInt64LE(0), pattern.readBigUInt64LE(8)];
      this.launch('fill', kernels.FillParams, { target, pattern: words }, stridingBlocks(bytes / PATTERN_BYTES));
    } else
      this.launch(
        'repeat',
        kernels.RepeatParams,
        { target, element: this.constant(element) },
        stridingBlocks(bytes / 4),
      );
  }

  /** The address of a part, modulo 16. */
  phaseOf({ operand, begin }: Part): number {
    if (operand === SCRATCH || operand >= this.#claims.length) return begin % 16;
    this.#phases[operand] ??= phaseOf(this.#claims[operand], this.device);
    return (this.#phases[operand] + begin) % 16;
  }

  /** It adds a built-in kernel. `blocks` is rounded up, and cut down to what a grid holds. */
  launch<Values>(
    name: string,
    struct: Struct<Values>,
    values: NoInfer<Values | readonly Values[]>,
    blocks: number,
    threads: number = kernels.BLOCK_THREADS,
    sharedBytes = 0,
  ): void {
    const grid = [Math.min(Math.max(Math.ceil(blocks), 1), MOST_BLOCKS)];
    const { args, slots } = encodeStruct(struct, values);
    this.add({ kernel: builtinKernel(name), grid, block: [threads], sharedBytes, args, slots });
  }

  add(launch: Launch): void {
    this.launches.push(launch);
    this.cost += launch.slots.reduce((most, { part }) => Math.max(most, bytesOf(part)), 0);
  }

  /** A launch of a user's JavaScript function, which runs on this thread. Only the host and the emulator have these. */
  addCall(fn: (locate: Locate) => void, predecessors: readonly number[] = []): void {
    this.calls[this.launches.length] = fn;
    this.add({ ...callLaunch(this.launches.length), predecessors });
    this.flags |= RUNS_USERS_CODE | CALLS_BACK;
    this.isOpaque = true;
  }

  /**
   * Gives the plan that was made under this name and key before, or calls `make`. The key must tell all that a plan
   * depends on, but for the phases of its claims.
   */
  static kept<P extends Plan>(name: string, key: readonly unknown[], claims: readonly Operand[], make: () => P): P {
    const known = keptPlans.get(name) ?? [];
    for (let at = known.length - 1; at >= 0; at--) if (known[at].#suits(key, claims)) return known[at] as P;
    const plan = make();
    plan.#key = key;
    plan.#claims = []; // they would keep their vectors alive
    plan.isKept = true;
    const others = known.filter(({ isKept }) => isKept);
    if (others.push(plan) > MOST_KEPT_PLANS) (others.shift() as Plan).isKept = false;
    keptPlans.set(name, others);
    return plan;
  }

  /** After a kernel that they may launch has been unloaded. */
  static forgetKept(): void {
    for (const plan of [...keptPlans.values()].flat()) plan.isKept = false;
    keptPlans.clear();
  }

  #suits(key: readonly unknown[], claims: readonly Operand[]): boolean {
    if (!this.isKept || key.length !== this.#key.length) return false;
    for (let at = key.length - 1; at >= 0; at--) if (key[at] !== this.#key[at]) return false;
    return this.#phases.every((phase, at) => phaseOf(claims[at], this.device) === phase);
  }
}

/** For each name, the oldest first. Planning takes longer than all the rest of a small command. */
const keptPlans = new Map<string, Plan[]>();
const MOST_KEPT_PLANS = 32;
