// The addon's surface, as native/bindings defines it. Devices are numbers here, and ranges are in bytes.
//
// No call waits for long. One that returns a Status either did all of its work or none, and is then made again.
import { threadId } from 'node:worker_threads';
import { type ErrorKind, UVecError } from '../errors/error.js';
import { guardCalls, loadAddon } from './addon.js';

export const DONE = 0;
/** Wait for this thread's blockers, which the call has set. */
export const BUSY = 1;
/** An operand is not valid on the device. */
export const STALE = 2;
export type Status = typeof DONE | typeof BUSY | typeof STALE;

/** The numbers of an operand: the vector's id, begin, end, mode, and where a launch puts its address. */
export const OPERAND_NUMBERS = 5;

type Bytes = NodeJS.TypedArray;

/** As in native/device/kernel.h. */
export interface KernelCode {
  readonly text: string;
  readonly isPtx: boolean;
  readonly name: string;
  readonly factsName: string;
  readonly flags: readonly string[];
  readonly parameters: readonly { name: string; offset: number; alignment: number }[];
}

interface Native {
  readonly board: SharedArrayBuffer;
  /** How many threads the board has records for. */
  readonly threadLimit: number;
  readonly threadIndex: number;

  gpus(): { device: number; name: string; totalBytes: number }[];
  startDriver(): Status;
  startDevice(device: number): Status;
  blockOnQueued(device: number): Status;
  deviceStatus(device: number): number;
  listenForLosses(key: number): void;
  stopListeningForLosses(key: number): void;
  nextLoss(key: number): { device: number; message: string } | null;
  lendStream(device: number): bigint;
  restoreContext(device: number): void;
  waitForBlockers(limitMs: number, waitedMs: number): boolean;
  narrowToSetUp(): boolean;
  watchBlockers(key: number): void;
  unwatch(key: number): void;
  keepLoopAlive(alive: boolean): void;
  now(): number;
  blockingWaits(): number;

  describeDriver(): { version: number; problem: string };
  compileToPtx(source: string, name: string): string;

  createArena(device: number, bytes: number, blockBytes: number): SharedArrayBuffer | null;
  pinArena(arena: Uint8Array): Status;
  describeArena(arena: Uint8Array, results: Float64Array): void;
  arenaOf(id: number): SharedArrayBuffer | null;
  arenaStats(arena: Uint8Array | undefined, results: Float64Array): boolean;
  disposeArena(arena: Uint8Array | undefined): void;
  memoryStats(device: number, results: Float64Array): void;
  setLimit(device: number, bytes: number, spill: boolean, collect: boolean): void;
  setCgroupBytes(bytes: number): void;
  trim(device: number): void;
  spillCandidates(device: number, ids: Float64Array): number;
  spills(device: number): boolean;
  settledState(device: number): number | null;
  freeAbandoned(device: number, inArena: boolean): void;

  configureEmulator(
    device: number,
    memoryBytes?: number,
    copyDelayMs?: number,
    kernelDelayMs?: number,
    dropsPeerCopies?: number,
  ): void;
  failNext(device: number, fault: number, after: number): void;
  lose(device: number, error: number, unnoticed: boolean): void;
  enterNewContext(device: number): bigint;
  threadState(): { context: bigint; captureMode: 'global' | 'relaxed' };
  beginCapture(device: number): bigint;
  endCapture(stream: bigint): boolean;
  reset(device: number): void;
  admitLaunch(device: number): Status;
  bufferAt(device: number, address: bigint, bytes: number, results: Float64Array): SharedArrayBuffer | null;

  create(
    device: number,
    length: number,
    capacity: number,
    arena: Uint8Array | undefined,
    role: number,
    results: Float64Array,
    spareAnchor: number | undefined,
  ): SharedArrayBuffer | true | null;
  wrap(
    device: number,
    address: bigint,
    bytes: number,
    stream: bigint | undefined,
    key: number,
    results: Float64Array,
  ): SharedArrayBuffer | null;
  abandonedWraps(): number;
  carve(id: number, begin: number, end: number, results: Float64Array): SharedArrayBuffer;
  expose(id: number): void;
  describeStorage(id: number, results: Float64Array): void;
  setLength(id: number, bytes: number): void;
  resize(id: number, kept: number, length: number, device: number, zero: boolean, background: boolean): Status;
  swap(first: number, second: number): void;

  identify(anchor: Uint8Array): number;
  dispose(id: number): void;
  finishDispose(slot: number): void;
  transfers(id: number, results: Float64Array): void;
  describe(id: number, begin: number, end: number, results: Float64Array): number;
  makeMirror(id: number, device: number): Status;
  mirrorAddress(id: number, device: number): bigint;
  hostBuffer(id: number, results: Float64Array): SharedArrayBuffer;
  dropMirror(id: number, device: number): Status;
  setPoisoned(id: number, begin: number, end: number, poisoned: boolean): void;
  markLost(id: number, begin: number, end: number): void;
  keptOn(id: number): number | null;
  setKeptOn(id: number, device: number | undefined): void;
  blockOnWrites(id: number, device: number): Status;
  refreshKept(id: number, begin: number, end: number): void;
  readonly tracing: boolean;
  setLabel(id: number, label: string): void;
  label(id: number): string | null;
  collectActivities(collects: boolean): void;
  nextActivity(results: Float64Array): boolean;
  trace(event: string): void;
  traceActivity(event: string): void;

  readonly checking: boolean;
  seal(id: number, begin: number, end: number): void;
  findStrayWrite(id: number, begin: number, end: number): number;

  open(device: number, operands: Float64Array, count: number, onStream: boolean): Status;
  probe(device: number, operands: Float64Array, count: number): Status;
  fence(id: number, begin: number, end: number, device: number, wrote: boolean): void;
  planRefresh(id: number, begin: number, end: number, target: number, onlyFrom: number | undefined): void;
  refresh(id: number, forCaller: boolean): Status;
  fill(id: number, begin: number, end: number, device: number, element: Bytes, background: boolean): Status;
  copy(
    target: number,
    targetBegin: number,
    targetDevice: number,
    source: number,
    sourceBegin: number,
    sourceDevice: number,
    bytes: number,
    background: boolean,
  ): Status;
  copyMore(...args: [...Parameters<Native['copy']>, adds: boolean, acceptsPoison: boolean]): Status;
  digest(device: number, operands: Float64Array, count: number, background: boolean): Status;
  copyTensor(device: number, operands: Float64Array, axes: Float64Array, rank: number, background: boolean): Status;
  copyRanges(
    device: number,
    operands: Float64Array,
    count: number,
    ranges: number,
    elementBytes: number,
    checkOverlap: boolean,
    checkOnly: boolean,
    earlierUses: number,
    background: boolean,
  ): Status;
  copyIn(
    id: number,
    begin: number,
    device: number,
    array: Bytes,
    offset: number,
    bytes: number,
    limitMs: number,
  ): Status;
  copyOut(
    id: number,
    begin: number,
    device: number,
    array: Bytes,
    offset: number,
    bytes: number,
    limitMs: number,
  ): Status;
  loadKernel(device: number, code: KernelCode, results: Float64Array): Status;
  checkSource(key: number, code: KernelCode, architecture: number): Status;
  forgetCheck(key: number): void;
  launch(packet: Float64Array): Status;
}

interface Addon {
  join(threadId: number, makeError: typeof nativeError, onEnded: (key: number) => void): Native;
}

/** As Error::kCrowdedArena in native/common/error.h. */
export const CROWDED_ARENA = 1000;

/** For an out-of-memory error that freeing memory could avoid: the device that was full, plus CROWDED_ARENA for an arena. */
export const crowdedDevices = new WeakMap<object, number>();

function nativeError(kind: ErrorKind, detail: string, crowdedDevice: number): UVecError {
  const error = new UVecError(`ERR_UVEC_${kind}`, detail);
  Error.captureStackTrace(error, nativeError);
  if (crowdedDevice >= 0) crowdedDevices.set(error, crowdedDevice);
  return error;
}

/** What to call when that has ended for which `watchBlockers` or `wrap` was given a key. */
export const watchers = new Map<number, () => void>();

let lastKey = 0;

export function newWatchKey(): number {
  return ++lastKey;
}

export const native: Native = guardCalls(
  loadAddon<Addon>().join(threadId, nativeError, (key) => watchers.get(key)?.()),
);

/** Where calls leave their further results. */
export const results = new Float64Array(16);

// Node gives 0, undefined or a huge number where the process has no such limit.
native.setCgroupBytes(Math.min(process.constrainedMemory() || Infinity, Number.MAX_SAFE_INTEGER));
