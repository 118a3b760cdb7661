// The addon's functions, grouped by subject. native/bindings defines them under the same names.
//
// Devices are numbers here, and ranges are in bytes. A function with several results writes them to a buffer that its
// caller passes.

import type { Bytecode } from '../compiler/compiler.js';
import { DONE, STALE } from './generated/layout.js';

export { DONE, STALE };

/** Something was in the way, such as queued work. This negative number names it, for `awaitBlockers`. */
export type Busy = number & { readonly brand: 'Busy' };
/**
 * No call waits for long. One that returns a Status has done all of its work, or none of it and is to be made again.
 * STALE says that an operand is not valid on the device.
 */
export type Status = typeof DONE | typeof STALE | Busy;

export function isBusy(result: unknown): result is Busy {
  return typeof result === 'number' && result < 0;
}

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

/** This import's place in the process. */
interface SessionCalls {
  /** See src/lease/control-block.ts. */
  readonly controlBlock: SharedArrayBuffer;
  readonly threadLimit: number;
  readonly threadIndex: number;
  /** Whether this system has what `uvec/ipc` needs. */
  readonly canShareMemory: boolean;
  readonly checking: boolean;
  readonly tracing: boolean;
  now(): number;
  keepLoopAlive(alive: boolean): void;
  blockingWaits(): number;
  /** How many threads the addon spreads work on host memory over. */
  setCores(count: number): void;
}

/** Waiting for the events that were in the way of a call, its blockers. */
interface WaitsCalls {
  waitForBlockers(busy: Busy, limitMs: number, waitedMs: number): boolean;
  narrowToSetUp(busy: Busy): boolean;
  watchBlockers(busy: Busy, key: number): void;
  /** The callback of a watch may come early. If this then gives false, it will come again. */
  confirmEnd(key: number): boolean;
  unwatch(key: number): void;
}

/** The index of the lease records that scans leave out. */
interface LeasesCalls {
  publishRecord(record: number, slot: number, key: number): void;
  findClashes(key: number, begin: number, end: number, thread: number | undefined, records: Float64Array): number;
}

/** Starting GPUs, their streams, and their losses. */
interface DevicesCalls {
  gpus(): {
    device: number;
    name: string;
    totalBytes: number;
    uuid: string;
    capability: number;
    multiprocessors: number;
    blockBytes: number;
  }[];
  startDriver(): Status;
  startDevice(device: number): Status;
  /** It polls for `pollMs` before it gives Busy. */
  blockOnQueued(device: number, pollMs?: number): Status;
  deviceStatus(device: number): number;
  listenForLosses(key: number): void;
  stopListeningForLosses(key: number): void;
  nextLoss(key: number): { device: number; message: string } | null;
  lendStream(device: number): bigint;
  restoreContext(device: number): void;
  describeDriver(): { version: number; problem: string };
}

/** The streams that a program makes. Like CUDA's current context, the selected one applies to the calls that follow. */
interface StreamsCalls {
  create(device: number, isUrgent: boolean): number | Busy;
  remove(stream: number): void;
  select(stream: number): void;
}

/** Calls the function of a packet's launch, and tells whether that has returned rather than thrown. */
type CallBack = (launch: number) => boolean;

/** Launching kernels. See native/operations/submit.h. */
interface CommandsCalls {
  findBuiltin(name: string): number;
  submit(packet: Float64Array, callBack: CallBack | undefined): Status;
  /** It first takes the leases of the CachedLeaseSet that ends the packet, and gives STALE if it cannot. */
  submitAgain(packet: Float64Array, callBack: CallBack | undefined): Status;
  forgetGraph(graph: number): void;
}

/** See native/kernels/each/program.h. */
export interface CpuProgram extends Bytecode {
  readonly argumentBytes: number;
}

/** Users' kernels. */
interface KernelsCalls {
  loadKernel(device: number, code: KernelCode, results: Float64Array): Status;
  /** Gives the id of a kernel that this thread can launch on the host and on emulated devices. */
  loadProgram(program: CpuProgram): number;
  /** Gives the id of a kernel that this thread can launch on any GPU, which loads it then. */
  addGenerated(code: KernelCode): number;
  /** For both of those kinds. Launches that have been queued still run. */
  forgetProgram(id: number): void;
  /** For tests: how many modules of generated kernels the process has loaded. */
  generatedModules(): number;
  /** Those that this thread has queued so far will not be stopped by its end. */
  letKernelsFinish(): void;
  useInstructionSet(name: string): boolean;
  checkSource(key: number, code: KernelCode, architecture: number): Status;
  forgetCheck(key: number): void;
  compileToPtx(source: string, name: string): string;
}

/** An arena is named by a view of its anchor. */
interface ArenasCalls {
  createArena(device: number, bytes: number, blockBytes: number): SharedArrayBuffer | Busy;
  pinArena(arena: Uint8Array): Status;
  describeArena(arena: Uint8Array, results: Float64Array): void;
  arenaOf(id: number): SharedArrayBuffer | null;
  arenaStats(arena: Uint8Array | undefined, results: Float64Array): boolean;
  disposeArena(arena: Uint8Array | undefined): void;
}

/** Statistics, limits, and what a spiller needs to know. */
interface MemoryCalls {
  memoryStats(device: number, results: Float64Array): void;
  setLimit(device: number, bytes: number, spill: boolean, collect: boolean): void;
  setCgroupBytes(bytes: number): void;
  trim(device: number): void;
  /** On another thread, once the work that uses freed memory has ended. */
  trimSoon(device: number): void;
  setPieceBytes(bytes: number): void;
  markFreedMemory(marks: boolean): void;
  hasRoomFor(device: number, operands: Float64Array, count: number): boolean;
  spillCandidates(device: number, results: Float64Array): number;
  spills(device: number): boolean;
  settledState(device: number): number | null;
  freeAbandoned(device: number, inArena: boolean): void;
}

/** The controls of `uvec/emulator`, and running `cpu` functions on its memory. */
interface EmulatorCalls {
  configureEmulator(
    device: number,
    memoryBytes?: number,
    addressBytes?: number,
    copyDelayMs?: number,
    kernelDelayMs?: number,
    dropsPeerCopies?: number,
    exportsMemory?: number,
  ): void;
  failNext(device: number, fault: number, after: number): void;
  failNextRemap(): void;
  lose(device: number, error: number, unnoticed: boolean): void;
  enterNewContext(device: number): bigint;
  threadState(): { context: bigint; captureMode: 'global' | 'relaxed' };
  beginCapture(device: number): bigint;
  endCapture(stream: bigint): boolean;
  upload(target: bigint, source: bigint, bytes: number, stream: bigint): void;
  reset(device: number): void;
  bufferAt(device: number, address: bigint, bytes: number, results: Float64Array): SharedArrayBuffer | null;
}

/** Making, resizing and ending vectors. */
interface StorageCalls {
  create(
    device: number,
    length: number,
    capacity: number,
    backedBytes: number,
    arena: Uint8Array | undefined,
    role: number,
    results: Float64Array,
    spareAnchor: number | undefined,
  ): SharedArrayBuffer | true | Busy;
  wrap(
    device: number,
    address: bigint,
    bytes: number,
    stream: bigint | undefined,
    key: number,
    results: Float64Array,
  ): SharedArrayBuffer | Busy;
  abandonedWraps(): number;
  borrow(
    importKey: number,
    device: number,
    writable: boolean,
    begin: number,
    end: number,
    results: Float64Array,
  ): SharedArrayBuffer | Busy;
  sharingOf(id: number): number;
  carve(id: number, begin: number, end: number, results: Float64Array): SharedArrayBuffer;
  expose(id: number): void;
  describeStorage(id: number, results: Float64Array): void;
  // These two are for a paged vector, and give false if they cannot do it. See native/operations/capacity.h.
  relocate(id: number, neededEnd: number, capacity: number): Status | false;
  setCapacity(id: number, capacity: number, device: number, begin: number, end: number): Status | false;
  resize(id: number, kept: number, length: number, device: number): Status;
  swap(first: number, second: number): void;
  identify(anchor: Uint8Array): number;
  dispose(id: number): void;
  finishDispose(slot: number): void;
}

/** Mirrors, and which ranges of them are valid. */
interface ResidencyCalls {
  transfers(id: number, results: Float64Array): void;
  describe(id: number, begin: number, end: number, results: Float64Array): number;
  beginOfLastExtents(id: number, count: number): number;
  makeMirror(id: number, device: number, begin: number, end: number): Status;
  mirrorAddress(id: number, device: number): bigint;
  hostBuffer(id: number, results: Float64Array): SharedArrayBuffer;
  drop(id: number, device: number, begin?: number, end?: number): Status;
  pieceBytes(id: number, device: number): number;
  lendAddresses(key: number, operands: Float64Array, count: number): Status;
  returnAddresses(key: number): void;
  markDamaged(id: number, begin: number, end: number, isPoisoned: boolean, isLost: boolean): void;
  clearPoison(id: number, begin: number, end: number): Status;
  keptOn(id: number): number | null;
  setKeptOn(id: number, device: number | undefined): void;
  blockOnWrites(id: number, device: number): Status;
  refresh(
    id: number,
    begin: number,
    end: number,
    target: number,
    onlyFrom: number | undefined,
    forCaller: boolean,
  ): Status;
  refreshKeepOn(id: number, begin: number, end: number): void;
  takeGuardCopy(id: number, begin: number, end: number): void;
  findStrayWrite(id: number, begin: number, end: number): number;
}

/** Copies between a mirror and `bytes` of a user's array, from `offset` in that. */
type ArrayCopy = (
  id: number,
  begin: number,
  device: number,
  array: Bytes,
  offset: number,
  bytes: number,
  limitMs: number,
) => Status;

/** Work on the contents of vectors. The caller holds the leases. */
interface OperationsCalls {
  open(device: number, operands: Float64Array, count: number, onStream: boolean): Status;
  probe(device: number, operands: Float64Array, count: number, pollMs?: number): Status;
  fence(id: number, begin: number, end: number, device: number, wrote: boolean): void;

  copy(
    target: number,
    targetBegin: number,
    targetDevice: number,
    source: number,
    sourceBegin: number,
    sourceDevice: number,
    bytes: number,
    isJob: boolean,
    /** With `adds` the target's other mirrors stay valid. The caller marks in the target what poison it accepts. */
    part?: { adds: boolean; acceptsPoison: boolean },
  ): Status;
  copyIn: ArrayCopy;
  copyOut: ArrayCopy;
}

/** Labels, and what this thread has queued. */
interface TraceCalls {
  setLabel(id: number, label: string): void;
  label(id: number): string | null;
  collectActivities(collects: boolean): void;
  describeActivity(index: number, results: Float64Array): boolean;
  trace(event: string): void;
  traceActivity(index: number, event: string): void;
}

/** Sockets and loans, each under a key that the caller chooses. A socket's watcher is called whenever it is ready. */
interface IpcCalls {
  listen(key: number, path: string): void;
  pauseListening(key: number, isPaused: boolean): void;
  /** The id of the process that has connected. Null if there was none of this user's. */
  accept(listener: number, key: number): number | null;
  /** False while the listener has no room for another connection. */
  connect(key: number, path: string): boolean;
  /** With the descriptor of a loan's memory, unless that is 0. Gives the bytes that wait, or null if it has broken. */
  send(key: number, bytes: Uint8Array, count: number, loan: number): number | null;
  /** 0 at the end, and null if nothing has arrived. */
  receive(key: number, buffer: Uint8Array): number | null;
  /** Keeps the oldest descriptor that has arrived, for `storage.borrow`. */
  takeImport(key: number, connection: number, bytes: number): void;
  /** Maps it and closes its descriptor. False if the device has not started. */
  mapImport(key: number, device: number): boolean;
  beginPublication(key: number, id: number): void;
  /** Ends any of the above. */
  close(key: number): void;
  /** Under a lease. The results are the id of its memory, which is 0 for an empty range, and that memory's size. */
  lend(key: number, device: number, operand: Float64Array, server: number, note: string, results: Float64Array): Status;
  /** The key's watcher is called when the vector no longer has that loan's memory. */
  watchMemory(loan: number, key: number): void;
  /** In bytes from the start of an overwrite loan. */
  markUnwritten(loan: number, begin: number, end: number): void;
  /** False if what was written has been lost with its GPU. */
  endLoan(key: number, ending: number): boolean;
  newServerNumber(): number;
  /** Of the running loans, whichever thread holds them. */
  loanNotes(server: number): string[];
  /** From now on, a borrowed vector records which of its bytes are written. */
  trackWrites(id: number): void;
  /** The begin and the end of each range of bytes that has not been written since then. */
  unwrittenRanges(id: number, orPartly: boolean): Float64Array;
}

/** Jobs that move bytes between a file and a mirror, each under a key that the caller has chosen. */
interface FilesCalls {
  /** Starts to open a file for reading, and to read all of it if it has at most `wholeBytes`, or else `headBytes`. */
  open(key: number, path: string, wholeBytes: number, headBytes: number): void;
  /**
   * Gives the bytes that were read. The results are the file system's errno or 0, the kind of file, one more than its
   * descriptor, its size, its number in the file system, and the time of its last write.
   */
  opened(key: number, results: Float64Array): Buffer | Busy;
  close(key: number): void;
  /**
   * An operand that is to be overwritten is read from the file, with each run of `swapBytes` reversed. Any other is
   * written, or without a descriptor only gives its CRC.
   */
  start(
    key: number,
    device: number,
    operand: Float64Array,
    descriptor: number | undefined,
    position: number,
    swapBytes: number,
    wantsCrc: boolean,
  ): Status;
  /**
   * The results are the CRC-32 of the file's part, and the file system's errno or 0. Other failures are thrown, and so is
   * TIMEOUT if one copy to or from a GPU has been running for `copyLimitMs`.
   */
  finish(key: number, copyLimitMs: number, results: Float64Array): Status;
  /** A job that is still running stops soon. */
  forget(key: number): void;
  /** Joins the process's queue of saves to the file at this absolute path, until `endTurn` or the thread's end. */
  takeTurn(key: number, path: string): void;
  /** Busy while an earlier save is in that queue. */
  awaitTurn(key: number): Status;
  /** Renames over a file that may be open. Repeat the call while it is Busy. It gives the errno or 0. */
  rename(key: number, from: string, to: string): number | Busy;
  /** Gives 0, or an errno. It does nothing but on Windows. */
  copyAccessList(from: string, to: string): number;
  endTurn(key: number): void;
  extendCrc(before: number, bytes: Uint8Array): number;
  joinCrcs(first: number, second: number, secondBytes: number): number;
}

export interface Native {
  readonly session: SessionCalls;
  readonly waits: WaitsCalls;
  readonly leases: LeasesCalls;
  readonly devices: DevicesCalls;
  readonly streams: StreamsCalls;
  readonly commands: CommandsCalls;
  readonly kernels: KernelsCalls;
  readonly arenas: ArenasCalls;
  readonly memory: MemoryCalls;
  readonly emulator: EmulatorCalls;
  readonly storage: StorageCalls;
  readonly residency: ResidencyCalls;
  readonly operations: OperationsCalls;
  readonly trace: TraceCalls;
  readonly ipc: IpcCalls;
  readonly files: FilesCalls;
}
