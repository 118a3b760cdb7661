// The fast path of a launch on a GPU, for a kernel that is loaded there and vectors that are free. V8 interprets a
// function's first thousands of calls, so this makes few calls and no objects. On anything unusual, a mistake
// included, it changes nothing and leaves the launch to kernel.ts.
import { HOST } from '../device/devices.js';
import { type Mode, NO_RECORD, READ } from '../lease/claim.js';
import { KEPT, LOSS_COUNT, SUMMARY, UNIFORM, words } from '../lease/control-block.js';
import { type CachedLease, releaseFast } from '../lease/fast-paths.js';
import { DONE, native, type Status } from '../native/calls.js';
import { ALL_DEVICES } from '../residency/extents.js';
import { whenFresh } from '../residency/refresh.js';
import { mayTakeFastPath, throwUnlessRecoverable } from '../run/fast-operation.js';
import type { Layout } from '../types/layout.js';
import { REGION, Region } from '../vector/region.js';
import { Wait } from '../wait/steps.js';
import type { StreamState } from '../wait/stream-state.js';
import { CheckedShape, type LaunchShape } from './launch-shape.js';
import type { LoadedKernel, Packet } from './packet.js';
import type { Param, Signature } from './params.js';

type Options = LaunchShape & { device?: unknown; stream?: unknown; timeoutMs?: number; signal?: AbortSignal };

const GPUS = ALL_DEVICES & ~(1 << HOST);

export class FastLaunch {
  readonly #kernel: LoadedKernel;
  readonly #names: readonly unknown[];
  readonly #params: readonly Param[];
  readonly #modes: readonly Mode[];
  readonly #packet: Packet;
  readonly #records: number[];
  readonly #send: () => Status;
  /** Those of the launch that is under way. They are let go of after it, so that they keep no vector alive. */
  readonly #leases: (CachedLease | undefined)[];
  /** A getter among the arguments might launch this kernel too. */
  #isBinding = false;
  /** The options whose shape is in the packet. */
  #shape: Partial<Record<keyof LaunchShape, unknown>> | undefined;

  /** `names` are those of the kernel's device. */
  constructor(kernel: LoadedKernel, names: readonly string[], signature: Signature) {
    this.#kernel = kernel;
    this.#names = names;
    this.#params = signature.params;
    this.#modes = signature.vectors.map(({ mode }) => mode as Mode);
    this.#packet = signature.newPacket();
    this.#records = this.#modes.map(() => NO_RECORD);
    this.#leases = this.#modes.map(() => undefined);
    this.#send = () => native.kernels.launch(this.#packet.numbers);
  }

  /** Tells whether the launch has been queued. */
  tryLaunch(args: Record<string, unknown>, options: Options, blocking: boolean): boolean {
    if (this.#isBinding) return false;
    const leases = this.#leases as CachedLease[];
    const records = this.#records;
    let held = 0;
    let stream: StreamState | undefined;
    let isNamed: boolean;
    try {
      this.#isBinding = true;
      try {
        const { device } = options;
        if (options.stream !== undefined || options.timeoutMs !== undefined || options.signal !== undefined) {
          stream = Wait.from(options as never, blocking).stream;
        }
        const name = stream === undefined ? device : stream.names[0];
        isNamed = name !== undefined;
        if (isNamed && name !== this.#names[0] && name !== this.#names[1]) return false;
        if (!this.#takeShape(options) || !this.#takeArguments(args) || !mayTakeFastPath(blocking)) return false;
      } catch {
        return false;
      }
      const bit = 1 << this.#kernel.device;
      let isKept = false;
      let validOnAny = 0;
      let validOnAll = bit;
      for (; held < leases.length; held++) {
        const lease = leases[held];
        const mode = this.#modes[held];
        records[held] = lease.tryLease(mode, false);
        if (records[held] === NO_RECORD) return false;
        const summary = words[lease.storage.header + SUMMARY];
        isKept ||= mode !== READ && (summary & KEPT) !== 0;
        validOnAny |= summary & UNIFORM ? summary : GPUS;
        validOnAll &= summary;
      }
      if (isKept) return false;
      // Without a name, the launch follows its data. That is clear if this GPU alone holds any of it.
      if (!isNamed && ((validOnAny & GPUS) !== bit || words[LOSS_COUNT] !== 0)) return false;
      this.#packet.writeOperands(leases);
      if (stream === undefined && validOnAll !== 0) return native.kernels.launch(this.#packet.numbers) === DONE;
      return this.#refreshAndSend(stream, blocking);
    } catch (error) {
      throwUnlessRecoverable(error);
      return false;
    } finally {
      for (let i = 0; i < leases.length; i++) {
        if (i < held) releaseFast(records[i], leases[i].storage);
        this.#leases[i] = undefined;
      }
      this.#isBinding = false;
    }
  }

  #refreshAndSend(stream: StreamState | undefined, blocking: boolean): boolean {
    const step = (): unknown => whenFresh(this.#leases as CachedLease[], this.#kernel.device, blocking, this.#send);
    return (stream ? stream.use(step) : step()) === DONE;
  }

  #takeShape(options: Options): boolean {
    const { threads, grid, block, sharedBytes, cooperative } = options;
    const last = this.#shape;
    if (
      last !== undefined &&
      threads === last.threads &&
      grid === last.grid &&
      block === last.block &&
      sharedBytes === last.sharedBytes &&
      cooperative === last.cooperative
    ) {
      return true;
    }
    this.#shape = undefined;
    const shape = new CheckedShape(options);
    if (shape.empty) return false;
    this.#packet.writeShape(this.#kernel, shape);
    // An array may be changed before it comes again.
    if (typeof grid !== 'object' && typeof block !== 'object')
      this.#shape = { threads, grid, block, sharedBytes, cooperative };
    return true;
  }

  #takeArguments(args: Record<string, unknown>): boolean {
    const params = this.#params;
    let unknown = -params.length;
    for (const _ in args) unknown++;
    if (unknown !== 0) return false;
    for (let i = 0, vector = 0; i < params.length; i++) {
      const { name, layout, offset, mode } = params[i];
      const value = args[name];
      if (value === undefined) return false;
      if (mode === undefined) {
        layout.write(this.#packet.view, offset, value);
        continue;
      }
      const region = (value as { [REGION]?: unknown })[REGION];
      if (!(region instanceof Region) || region.layout.name !== (layout.target as Layout).name) return false;
      const lease = mode === READ || region.writable ? region.cachedLease() : undefined;
      if (lease === undefined) return false;
      this.#leases[vector++] = lease;
    }
    return true;
  }
}
