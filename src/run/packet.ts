// Launches as the addon takes them, in one array. native/operations/packet.h describes it.
import { type Operand, writeOperands } from '../lease/claim.js';
import { DONE, native, type Status } from '../native/calls.js';
import { HOST } from '../native/device-names.js';
import { CallParams } from '../native/generated/kernels.js';
import * as layout from '../native/generated/layout.js';
import { type Arguments, encodeStruct, pooledZeros } from '../native/struct.js';
import { needsJob } from '../wait/steps.js';

export interface Grid {
  readonly grid: readonly number[];
  readonly block: readonly number[];
  readonly sharedBytes?: number;
  readonly cooperative?: boolean;
}

/** A kernel, its argument bytes, and where addresses go in them. */
export interface Launch extends Arguments, Grid {
  /** The addon's id of a built-in kernel, or of a user's that has been loaded. */
  readonly kernel: number;
  /** In a graph: the indices of the launches that it waits for. */
  readonly predecessors?: readonly number[];
}

const builtins = new Map<string, number>();

export function builtinKernel(name: string): number {
  if (!builtins.has(name)) builtins.set(name, native.commands.findBuiltin(`uvec_${name}`));
  return builtins.get(name) as number;
}

/** The launch that calls back for the JavaScript function with this index. */
export function callLaunch(index: number): Launch {
  return { kernel: builtinKernel('call'), grid: [1], block: [1], ...encodeStruct(CallParams, { index }) };
}

const numbersOf = ({ slots, args, predecessors }: Launch): number =>
  layout.LAUNCH_NUMBERS + slots.length * layout.SLOT_NUMBERS + Math.ceil(args.length / 8) + (predecessors?.length ?? 0);

export class Packet {
  readonly numbers: Float64Array;
  /** Where its first launch is among the numbers. */
  readonly launchesAt: number;
  readonly #lengthsAt: number;
  /** Where each launch's arguments are among the numbers. */
  readonly #argumentsAt: number[] = [];
  /** Of the last `send`, if a function ran during it. */
  #outcome: 'returned' | { error: unknown } | undefined;

  /** A slot whose operand is negative names the one at `scratch`. `tail` numbers are left free at the end. */
  constructor(launches: readonly Launch[], operands: number, lengths = 0, scratch = 0, tail = 0) {
    this.#lengthsAt = layout.HEAD_NUMBERS + operands * layout.OPERAND_NUMBERS;
    this.launchesAt = this.#lengthsAt + lengths * layout.LENGTH_NUMBERS;
    const count = launches.reduce((sum, launch) => sum + numbersOf(launch), this.launchesAt + tail);
    const bytes = pooledZeros(8 * count);
    const numbers = new Float64Array(bytes.buffer, bytes.byteOffset, count);
    this.numbers = numbers;
    numbers[layout.HEAD_OPERANDS] = operands;
    numbers[layout.HEAD_LENGTHS] = lengths;
    numbers[layout.HEAD_LAUNCHES] = launches.length;
    numbers[layout.HEAD_TIMES] = 1;
    let at = this.launchesAt;
    for (const launch of launches) {
      const next = at + numbersOf(launch);
      this.setGrid(launch, at);
      numbers[at + layout.LAUNCH_KERNEL] = launch.kernel;
      numbers[at + layout.LAUNCH_SLOTS] = launch.slots.length;
      numbers[at + layout.LAUNCH_ARGUMENT_BYTES] = launch.args.length;
      const { predecessors = [] } = launch;
      numbers[at + layout.LAUNCH_PREDECESSORS] = predecessors.length;
      numbers.set(predecessors, next - predecessors.length);
      at += layout.LAUNCH_NUMBERS;
      for (const { part, offset } of launch.slots) {
        numbers[at + layout.SLOT_OPERAND] = part.operand < 0 ? scratch : part.operand;
        numbers[at + layout.SLOT_BEGIN] = part.begin;
        numbers[at + layout.SLOT_END] = part.end;
        numbers[at + layout.SLOT_OFFSET] = offset;
        numbers[at + layout.SLOT_IS_ONLY_READ] = part.isOnlyRead ? 1 : 0;
        at += layout.SLOT_NUMBERS;
      }
      bytes.set(launch.args, 8 * at);
      this.#argumentsAt.push(at);
      at = next;
    }
  }

  setGrid({ grid, block, sharedBytes = 0, cooperative = false }: Grid, at = this.launchesAt): void {
    const { numbers } = this;
    for (let axis = 0; axis < 3; axis++) {
      numbers[at + layout.LAUNCH_GRID + axis] = axis < grid.length ? grid[axis] : 1;
      numbers[at + layout.LAUNCH_BLOCK + axis] = axis < block.length ? block[axis] : 1;
    }
    numbers[at + layout.LAUNCH_SHARED_BYTES] = sharedBytes;
    numbers[at + layout.LAUNCH_IS_COOPERATIVE] = cooperative ? 1 : 0;
  }

  /** A vector's id, or 0 for none, and the length in bytes that it gets with the launches. */
  setLength(index: number, vector: number, bytes: number): void {
    const at = this.#lengthsAt + index * layout.LENGTH_NUMBERS;
    this.numbers[at + layout.LENGTH_VECTOR] = vector;
    this.numbers[at + layout.LENGTH_BYTES] = bytes;
  }

  /** Sets 8 bytes among the arguments of a launch. */
  setArgument(launch: number, offset: number, value: number | bigint): void {
    const { numbers } = this;
    const at = this.#argumentsAt[launch] + offset / 8;
    if (typeof value === 'number') numbers[at] = value;
    else new BigInt64Array(numbers.buffer, numbers.byteOffset + 8 * at, 1)[0] = value;
  }

  setKernel(id: number): void {
    this.numbers[this.launchesAt + layout.LAUNCH_KERNEL] = id;
  }

  /** `bytes` is about how many the launches go through. */
  setFlags(flags: number, bytes: number, blocking: boolean): void {
    const isJob =
      !blocking && this.numbers[layout.HEAD_DEVICE] === HOST && !(flags & layout.CALLS_BACK) && needsJob(bytes);
    this.numbers[layout.HEAD_FLAGS] = isJob ? flags | layout.IN_BACKGROUND : flags;
  }

  setWork(device: number, operands: readonly Operand[], flags: number, bytes: number, blocking: boolean): void {
    this.numbers[layout.HEAD_DEVICE] = device;
    this.setFlags(flags, bytes, blocking);
    writeOperands(operands, this.numbers, layout.HEAD_NUMBERS);
  }

  /** `call` makes the packet's JavaScript functions. With `hasLeases` the addon takes those in the tail itself. */
  send(call?: (index: number) => void, hasLeases = false): Status {
    const callBack = call && ((index: number) => this.#call(call, index));
    this.#outcome = undefined;
    try {
      if (hasLeases) return native.commands.submitAgain(this.numbers, callBack);
      return native.commands.submit(this.numbers, callBack);
    } catch (error) {
      if (this.#outcome === undefined) throw error;
      if (this.#outcome === 'returned') this.#outcome = { error };
      return DONE;
    }
  }

  /** It follows the leases' end, because no error may lead to a retry once a function has run. */
  throwFailure(): void {
    if (typeof this.#outcome === 'object') throw this.#outcome.error;
  }

  #call(call: (index: number) => void, index: number): boolean {
    try {
      native.streams.select(0); // the function's own calls are not on the stream of its launch
      call(index);
      this.#outcome = 'returned';
    } catch (error) {
      this.#outcome = { error };
    }
    return this.#outcome === 'returned';
  }
}
