// The fast path of a launch on a GPU, for a kernel that is loaded there and vectors that are free. V8 interprets a
// function's first thousands of calls, so this makes few calls and no objects. On anything unusual, a mistake
// included, it changes nothing and leaves the launch to kernel.ts.
import { HOST } from '../device/devices.js';
import { type Mode, NO_RECORD, READ } from '../lease/claim.js';
import { HAS_KEEP_ON_COPY, LOSS_COUNT, SUMMARY, UNIFORM, words } from '../lease/control-block.js';
import { type CachedLease, CachedLeaseSet, releaseFast } from '../lease/fast-paths.js';
import { DONE, native, type Status } from '../native/calls.js';
import { ALL_DEVICES } from '../residency/extents.js';
import { whenFresh } from '../residency/refresh.js';
import { mayTakeFastPath, throwUnlessRecoverable } from '../run/fast-operation.js';

import { REGION, type Region } from '../vector/region.js';
import { Wait } from '../wait/steps.js';
import { onStream, type StreamState } from '../wait/stream-state.js';
import { needsCopies, type Overwrites } from './each-operands.js';
import { CheckedShape, LAUNCH_OPTIONS, type LaunchShape } from './launch-shape.js';
import type { LoadedKernel, Packet } from './packet.js';
import type { Signature } from './params.js';

type Options = LaunchShape & { device?: unknown; stream?: unknown; timeoutMs?: number; signal?: AbortSignal };

const GPUS = ALL_DEVICES & ~(1 << HOST);

type Arguments = Record<string, { [REGION]?: Region }>;

/** A launch that has been queued, ready to be made again with other scalars. It keeps no vector alive. */
class PreparedLaunch {
  readonly packet: Packet;
  readonly leases: CachedLeaseSet;
  /** Of each vector's CachedLease. */
  readonly serials: number[];
  /**
   * The options that it was made with. `grid` is null if they must not be matched, because the launch was empty or they
   * held an array, which the caller may have changed since.
   */
  device: unknown;
  threads: unknown;
  grid: unknown = null;
  block: unknown;
  sharedBytes: unknown;
  cooperative: unknown;

  constructor(signature: Signature) {
    this.packet = signature.newPacket();
    this.leases = new CachedLeaseSet(signature.vectors.length);
    this.serials = signature.vectors.map(() => 0);
  }
}

/** Tells whether the launch has been queued. */
export type FastLaunch = (args: unknown, options: Options, blocking: boolean) => boolean;

/**
 * `deviceNames` are those of the kernel's device, and `overwrites` is there for an `each` kernel. It is a closure, whose
 * variables are quicker than fields until optimized.
 */
export function createFastLaunch(
  kernel: LoadedKernel,
  deviceNames: readonly unknown[],
  signature: Signature,
  overwrites: Overwrites | undefined,
): FastLaunch {
  const deviceBit = 1 << kernel.device;
  const scalars = signature.params.filter(({ mode }) => mode === undefined);
  const { vectors } = signature;
  const names = vectors.map(({ name }) => name);
  const count = names.length;
  const paramCount = signature.params.length;
  const { launch, launchAgain } = native.kernels;
  // Two are kept, for a loop that goes back and forth between two vectors.
  let latest = new PreparedLaunch(signature);
  let earlier = new PreparedLaunch(signature);
  /** A getter among the arguments might launch this kernel too. */
  let isUnderWay = false;
  /**
   * False while the arguments are being read. An error then means that they are wrong, and is dropped, because kernel.ts
   * finds the same mistake and has a better message for it.
   */
  let hasLeases = false;

  function writeScalars(args: Arguments, view: DataView): void {
    for (let i = 0; i < scalars.length; i++) {
      const { name, layout, offset } = scalars[i];
      layout.write(view, offset, args[name]);
    }
  }

  function hasSameShape(prepared: PreparedLaunch, options: Options): boolean {
    return (
      options.threads === prepared.threads &&
      options.grid === prepared.grid &&
      options.block === prepared.block &&
      options.sharedBytes === prepared.sharedBytes &&
      options.cooperative === prepared.cooperative &&
      prepared.grid !== null
    );
  }

  /** Makes a prepared launch again, if the vectors and the options are the same and nothing has changed. */
  function repeat(prepared: PreparedLaunch, args: Arguments, options: Options, blocking: boolean): boolean {
    const { serials, leases, packet } = prepared;
    for (let i = 0; i < count; i++) if (args[names[i]][REGION]?.lease?.serial !== serials[i]) return false;
    if (options.device !== prepared.device || !hasSameShape(prepared, options)) return false;
    if (count < paramCount) writeScalars(args, packet.view);
    if (!mayTakeFastPath(blocking) || !leases.isRemembered()) return false;
    hasLeases = true;
    try {
      return launchAgain(packet.numbers, leases.plan) === DONE;
    } finally {
      if (leases.plan[0] !== 0) leases.afterLeases();
    }
  }

  function writeShape(prepared: PreparedLaunch, options: Options): boolean {
    const { threads, grid, block, sharedBytes, cooperative } = options;
    const shape = new CheckedShape(options);
    prepared.packet.writeShape(kernel, shape);
    const hasArray = typeof grid === 'object' || typeof block === 'object';
    Object.assign(prepared, { threads, grid: hasArray || shape.empty ? null : grid, block, sharedBytes, cooperative });
    return !shape.empty;
  }

  function prepareAndLaunch(
    prepared: PreparedLaunch,
    args: Arguments,
    options: Options,
    stream: StreamState | undefined,
    blocking: boolean,
  ): boolean {
    const { packet } = prepared;
    const { device } = options;
    const named = stream === undefined ? device : stream.names[0];
    prepared.leases.forget();
    if (named !== undefined && !deviceNames.includes(named)) return false;
    if (!hasSameShape(prepared, options) && !writeShape(prepared, options)) return false;
    writeScalars(args, packet.view);
    const leases: CachedLease[] = [];
    for (let i = 0; i < count; i++) {
      const { mode, layout } = vectors[i];
      const region = args[names[i]][REGION];
      const lease =
        region !== undefined &&
        region.layout.name === layout.target?.name &&
        (region.writable || mode === READ) &&
        region.cachedLease();
      if (!lease) return false;
      leases.push(lease);
      prepared.serials[i] = lease.serial;
    }
    if (!mayTakeFastPath(blocking)) return false;
    const records: number[] = [];
    hasLeases = true;
    try {
      let onAny = 0;
      let onAll = deviceBit;
      for (let i = 0; i < count; i++) {
        const mode = vectors[i].mode as Mode;
        const record = leases[i].tryLease(mode, false);
        if (record === NO_RECORD) return false;
        records.push(record);
        const summary = words[leases[i].storage.header + SUMMARY];
        if (summary & HAS_KEEP_ON_COPY && mode !== READ) return false; // OperationRequest refreshes that
        onAny |= summary & UNIFORM ? summary : GPUS;
        onAll &= summary;
      }
      // Without a name, the launch follows its data. That is clear if this GPU alone holds any of it.
      if (named === undefined && ((onAny & GPUS) !== deviceBit || words[LOSS_COUNT] !== 0)) return false;
      if (overwrites && needsCopies(leases)) return false;
      const operands = overwrites?.operandsFor(leases, packet.view, prepared.threads as number) ?? leases;
      packet.writeOperands(operands);
      const send = (): Status => launch(packet.numbers);
      const outcome =
        stream || onAll === 0 ? onStream(stream, () => whenFresh(operands, kernel.device, blocking, send)) : send();
      prepared.device = device;
      if (outcome !== DONE || stream) return outcome === DONE;
      prepared.leases.remember(leases, records);
      if (overwrites && count < paramCount) packet.writeOperands(overwrites.operandsForAnyArguments(leases));
      return true;
    } finally {
      for (let i = 0; i < records.length; i++) releaseFast(records[i], leases[i].storage);
    }
  }

  return (given, options, blocking) => {
    if (isUnderWay) return false;
    isUnderWay = true;
    hasLeases = false;
    try {
      const args = given as Arguments;
      let missing = paramCount;
      for (const _ in args) missing--;
      if (missing !== 0) return false;
      for (const key in options) if (key !== 'threads' && key !== 'device' && !LAUNCH_OPTIONS.has(key)) return false;
      const hasWait = options.stream !== undefined || options.timeoutMs !== undefined || options.signal !== undefined;
      const stream = hasWait ? Wait.fromChecked(options as never, blocking).stream : undefined;
      if (stream === undefined && repeat(latest, args, options, blocking)) return true;
      const prepared = earlier;
      earlier = latest;
      latest = prepared;
      if (stream === undefined && repeat(prepared, args, options, blocking)) return true;
      return prepareAndLaunch(prepared, args, options, stream, blocking);
    } catch (error) {
      if (hasLeases) throwUnlessRecoverable(error);
      return false;
    } finally {
      isUnderWay = false;
    }
  };
}
