// One allocation up front, handed out to vectors in whole blocks, by any thread.
import { isSharedArrayBuffer } from 'node:util/types';
import { type Device, deviceName, deviceNumber, HOST } from '../device/devices.js';
import { checkInteger, isObject, show } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import { checkRequiredOptions, optionNames } from '../errors/options.js';
import { MAX_BYTES } from '../memory/limits.js';
import { type Busy, native } from '../native/calls.js';
import { obtain } from '../run/allocate.js';
import { runWithoutLease } from '../run/operation.js';
import { run, type Steps, Wait } from '../wait/steps.js';

const arenaFacts = new Float64Array(4);

export interface ArenaOptions {
  /** `'cpu'` by default. */
  device?: Device;
  /** Rounded up to whole blocks. */
  bytes: number;
  /** A multiple of 64. 256 by default. */
  blockBytes?: number;
}

export interface ArenaStats {
  totalBytes: number;
  usedBytes: number;
  freeBytes: number;
  largestGapBytes: number;
  /** The size that would have been enough so far, gaps included. */
  peakBytes: number;
}

/** Survives `postMessage`, and keeps its arena alive. */
export interface ArenaHandle {
  readonly uvecArena: SharedArrayBuffer;
}

const MIN_BLOCK_BYTES = 64;
const OPTIONS = optionNames('bytes', 'blockBytes');

function* createArena(options: ArenaOptions): Steps<Uint8Array> {
  const {
    device: name = 'cpu',
    bytes,
    blockBytes = 256,
  } = checkRequiredOptions(options, OPTIONS, "an arena's options");
  const device = deviceNumber(name);
  if (checkInteger(blockBytes, 'blockBytes', MIN_BLOCK_BYTES, MAX_BYTES) % MIN_BLOCK_BYTES !== 0) {
    fail('RANGE', `blockBytes must be a multiple of ${MIN_BLOCK_BYTES}, not ${blockBytes}.`);
  }
  const total = Math.ceil(checkInteger(bytes, 'bytes', 1, MAX_BYTES) / blockBytes) * blockBytes;
  const create = (): SharedArrayBuffer | Busy => native.arenas.createArena(device, total, blockBytes);
  const anchor = new Uint8Array(yield* obtain<SharedArrayBuffer>(Wait.BLOCKING, create));
  if (device === HOST) yield* runWithoutLease(Wait.BLOCKING, () => native.arenas.pinArena(anchor));
  return anchor;
}

/** So that a vector's `arena` is the object that it was made with. */
const known = new Map<number, WeakRef<Arena>>();
const forget = new FinalizationRegistry<number>((id) => {
  if (!known.get(id)?.deref()) known.delete(id);
});

const ATTACHING = Symbol('anchor');

export class Arena implements Disposable {
  readonly device: Device;
  readonly bytes: number;
  readonly blockBytes: number;
  #anchor: Uint8Array | undefined;
  readonly #owner: boolean;

  constructor(options: ArenaOptions) {
    const attached = (options as { [ATTACHING]?: Uint8Array } | undefined)?.[ATTACHING];
    this.#owner = !attached;
    this.#anchor = attached ?? run(createArena(options));
    native.arenas.describeArena(this.#anchor, arenaFacts);
    const [id, device, bytes, blockBytes] = arenaFacts;
    this.device = deviceName(device);
    this.bytes = bytes;
    this.blockBytes = blockBytes;
    if (Arena.#known(id)) return;
    known.set(id, new WeakRef(this));
    forget.register(this, id);
  }

  /** The arena of a handle, in this thread. */
  static attach(handle: ArenaHandle): Arena {
    if (!isObject(handle) || !isSharedArrayBuffer(handle.uvecArena)) {
      fail('ARGUMENT', `${show(handle)} is not an arena's handle. Pass what share() returns.`);
    }
    const arena = new Arena({ [ATTACHING]: new Uint8Array(handle.uvecArena) } as never);
    Arena.anchorOf(arena);
    return arena;
  }

  /** @internal */
  static ofVector(id: number): Arena | undefined {
    const buffer = native.arenas.arenaOf(id);
    if (!buffer) return undefined;
    const anchor = new Uint8Array(buffer);
    native.arenas.describeArena(anchor, arenaFacts);
    return Arena.#known(arenaFacts[0]) ?? new Arena({ [ATTACHING]: anchor } as never);
  }

  /** @internal */
  static anchorOf(arena: unknown): Uint8Array {
    if (!(arena instanceof Arena)) fail('ARGUMENT', `arena must be an Arena, not ${show(arena)}.`);
    if (arena.disposed) fail('DISPOSED', 'the arena has been disposed.');
    return arena.#anchor as Uint8Array;
  }

  static #known(id: number): Arena | undefined {
    const arena = known.get(id)?.deref();
    return arena !== undefined && arena.#anchor !== undefined ? arena : undefined;
  }

  get disposed(): boolean {
    return !native.arenas.arenaStats(this.#anchor, arenaFacts);
  }

  stats(): ArenaStats {
    native.arenas.arenaStats(Arena.anchorOf(this), arenaFacts);
    const [usedBytes, largestGapBytes, peakBytes] = arenaFacts;
    return { totalBytes: this.bytes, usedBytes, freeBytes: this.bytes - usedBytes, largestGapBytes, peakBytes };
  }

  share(): ArenaHandle {
    return { uvecArena: Arena.anchorOf(this).buffer as SharedArrayBuffer };
  }

  /**
   * On the object that was created, ends allocation for all threads. The vectors in it live on, and the memory goes
   * back with the last of them. On an attachment, lets go of that object only.
   */
  dispose(): void {
    if (this.#owner) native.arenas.disposeArena(this.#anchor);
    this.#anchor = undefined;
  }

  [Symbol.dispose](): void {
    this.dispose();
  }
}
