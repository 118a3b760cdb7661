// The shortcut for a command of one launch on vectors that are free. Its packet is made once and only touched up, and
// its leases are those of the fast paths. If anything is in the way it changes nothing, and the command goes to
// `submit`.
import { type Mode, NO_RECORD, type Operand, READ } from '../lease/claim.js';
import { HAS_KEEP_ON_COPY, SUMMARY, words } from '../lease/control-block.js';
import { type CachedLease, CachedLeaseSet, releaseFast } from '../lease/fast-paths.js';
import { DONE } from '../native/calls.js';
import { HOST, LAUNCH_NUMBERS, RUNS_USERS_CODE, SLOT_END, SLOT_NUMBERS } from '../native/generated/layout.js';
import { busiestGpu, deviceOfData, plainDeviceOf } from '../residency/extents.js';
import { whenFresh } from '../residency/refresh.js';
import type { Wait } from '../wait/steps.js';
import { onStream } from '../wait/stream-state.js';
import { type Launch, Packet } from './packet.js';
import { bytesOf } from './plan.js';
import { mayTakeShortcut, throwUnlessRecoverable } from './shortcuts.js';

export class PreparedLaunch {
  readonly packet: Packet;
  /** The kernel's arguments within the packet. */
  readonly args: DataView;
  readonly cached: CachedLeaseSet;
  /** As a plan's, for a compiled kernel on the host. Otherwise it is 0, and the first operand's size counts. */
  cost = 0;
  readonly #modes: readonly Mode[];
  readonly #flags: number;
  readonly #slots: number;

  /** It has an operand for each mode. If the launch has slots, each is for all of the operand with its index. */
  constructor(launch: Launch, modes: readonly Mode[], flags: number, lengths = 0) {
    const tail = CachedLeaseSet.numbersFor(modes.length);
    this.packet = new Packet([launch], modes.length, lengths, 0, tail);
    this.#slots = launch.slots.length;
    const argumentsAt = this.packet.launchesAt + LAUNCH_NUMBERS + this.#slots * SLOT_NUMBERS;
    const { buffer, byteOffset } = this.packet.numbers;
    this.args = new DataView(buffer, byteOffset + 8 * argumentsAt, launch.args.length);
    this.cached = new CachedLeaseSet(this.packet.numbers.subarray(-tail));
    this.#modes = modes;
    this.#flags = flags;
  }

  setWork(device: number, operands: readonly Operand[], blocking: boolean): void {
    const { packet } = this;
    for (let i = 0; i < this.#slots; i++)
      packet.numbers[packet.launchesAt + LAUNCH_NUMBERS + i * SLOT_NUMBERS + SLOT_END] = bytesOf(operands[i]);
    packet.setWork(
      device,
      operands,
      this.#flags,
      this.cost || (operands.length > 0 ? bytesOf(operands[0]) : 0),
      blocking,
    );
  }

  /**
   * Tells whether it has been queued. `complete` is called under the leases. It brings the arguments up to date and
   * gives the operands, or declines.
   */
  submit(
    leases: readonly CachedLease[],
    wait: Wait,
    complete: (device: number) => readonly Operand[] | undefined,
    call?: () => void,
  ): boolean {
    const { packet } = this;
    const { blocking, stream } = wait;
    if (!mayTakeShortcut(blocking)) return false;
    const records: number[] = [];
    try {
      for (let i = 0; i < leases.length; i++) {
        const record = leases[i].tryLease(this.#modes[i], false);
        if (record === NO_RECORD) return false;
        records.push(record);
        // Only an OperationRequest refreshes a keepOn copy.
        if (this.#modes[i] !== READ && words[leases[i].storage.header + SUMMARY] & HAS_KEEP_ON_COPY) return false;
      }
      const plain = wait.device ?? plainDeviceOf(leases);
      const device = plain ?? (this.#flags & RUNS_USERS_CODE ? (busiestGpu(leases) ?? HOST) : deviceOfData(leases));
      const operands = complete(device);
      if (!operands) return false;
      this.setWork(device, operands, blocking);
      if (onStream(stream, () => whenFresh(operands, device, blocking, () => packet.send(call), !!call)) !== DONE)
        return false;
      // A function may have tried to lease the same ranges in another mode.
      if (call) for (let i = 0; i < leases.length; i++) leases[i].mode = this.#modes[i];
      // A repeat relies on the vectors' summaries, which tell where the data is only in the plain case.
      if (this.#flags & RUNS_USERS_CODE && plain !== undefined && !stream) this.cached.remember(leases, records);
    } catch (error) {
      throwUnlessRecoverable(error);
      return false;
    } finally {
      for (let i = 0; i < records.length; i++) releaseFast(records[i], leases[i].storage);
    }
    if (call) packet.throwFailure();
    return true;
  }

  /** It repeats a launch of users' code, if its vectors have not changed. The addon takes the leases itself. */
  submitAgain(blocking: boolean, call?: () => void): boolean {
    const { cached, packet } = this;
    if (!mayTakeShortcut(blocking) || !cached.isRemembered()) return false;
    if (this.cost > 0) packet.setFlags(this.#flags, this.cost, blocking);
    try {
      if (packet.send(call, true) !== DONE) return false;
    } catch (error) {
      throwUnlessRecoverable(error);
      return false;
    } finally {
      if (cached.numbers[0] !== 0) cached.afterLeases();
    }
    if (call) packet.throwFailure();
    return true;
  }
}
