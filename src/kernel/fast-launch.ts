// The fast path of a launch on a GPU, for a kernel that is loaded there and vectors that are free. V8 interprets a
// function's first thousands of calls, so this makes few calls and no objects. On anything unusual, a mistake
// included, it changes nothing and leaves the launch to kernel.ts.
import { HOST } from '../device/devices.js';
import { type Mode, NO_RECORD, READ } from '../lease/claim.js';
import { KEPT, LOSS_COUNT, SUMMARY, UNIFORM, words } from '../lease/control-block.js';
import { type CachedLease, releaseFast } from '../lease/fast-paths.js';
import { DONE, native } from '../native/calls.js';
import { ALL_DEVICES } from '../residency/extents.js';
import { whenFresh } from '../residency/refresh.js';
import { mayTakeFastPath, throwUnlessRecoverable } from '../run/fast-operation.js';
import type { Layout } from '../types/layout.js';
import { REGION, type Region } from '../vector/region.js';
import { Wait } from '../wait/steps.js';
import { onStream, type StreamState } from '../wait/stream-state.js';
import { CheckedShape, type LaunchShape } from './launch-shape.js';
import type { LoadedKernel } from './packet.js';
import type { Signature } from './params.js';

type Options = LaunchShape & { device?: unknown; stream?: unknown; timeoutMs?: number; signal?: AbortSignal };

const GPUS = ALL_DEVICES & ~(1 << HOST);

/** Tells whether the launch has been queued. */
export type FastLaunch = (args: Record<string, unknown>, options: Options, blocking: boolean) => boolean;

/**
 * `deviceNames` are those of the kernel's device. It is a closure, whose variables are quicker than fields until
 * optimized.
 */
export function createFastLaunch(
  kernel: LoadedKernel,
  deviceNames: readonly string[],
  signature: Signature,
): FastLaunch {
  const [deviceName, otherName] = deviceNames;
  const deviceBit = 1 << kernel.device;
  const scalars = signature.params.filter(({ mode }) => mode === undefined);
  const names = signature.vectors.map(({ name }) => name);
  const modes = signature.vectors.map(({ mode }) => mode as Mode);
  const types = signature.vectors.map(({ layout }) => (layout.target as Layout).name);
  const count = names.length;
  const packet = signature.newPacket();
  const { numbers, view } = packet;
  const { launch } = native.kernels;
  const records = modes.map(() => NO_RECORD);
  /** Those of the launch that is under way. They are let go of after it, so that they keep no vector alive. */
  const leases = new Array<CachedLease | undefined>(count).fill(undefined) as CachedLease[];
  /** The last that was checked and written to the packet, unless it has an array, which may have been changed since. */
  let shape: Partial<Record<keyof LaunchShape, unknown>> | undefined;
  /** A getter among the arguments might launch this kernel too. */
  let isUnderWay = false;

  function writeShape(options: Options): boolean {
    const { threads, grid, block, sharedBytes, cooperative } = options;
    shape = undefined;
    const checked = new CheckedShape(options);
    if (checked.empty) return false;
    packet.writeShape(kernel, checked);
    if (typeof grid !== 'object' && typeof block !== 'object')
      shape = { threads, grid, block, sharedBytes, cooperative };
    return true;
  }

  function refreshAndLaunch(stream: StreamState | undefined, blocking: boolean): boolean {
    return onStream(stream, () => whenFresh(leases, kernel.device, blocking, () => launch(numbers))) === DONE;
  }

  return (args, options, blocking) => {
    if (isUnderWay) return false;
    isUnderWay = true;
    let held = -1;
    try {
      const hasWait = options.stream !== undefined || options.timeoutMs !== undefined || options.signal !== undefined;
      const stream = hasWait ? Wait.from(options as never, blocking).stream : undefined;
      const named = stream === undefined ? options.device : stream.names[0];
      if (named !== undefined && named !== deviceName && named !== otherName) return false;
      const isSameShape =
        shape !== undefined &&
        options.threads === shape.threads &&
        options.grid === shape.grid &&
        options.block === shape.block &&
        options.sharedBytes === shape.sharedBytes &&
        options.cooperative === shape.cooperative;
      if (!isSameShape && !writeShape(options)) return false;

      let extra = -count - scalars.length;
      for (const _ in args) extra++;
      if (extra !== 0) return false;
      for (let i = 0; i < scalars.length; i++) {
        const { name, layout, offset } = scalars[i];
        layout.write(view, offset, args[name]);
      }
      for (let i = 0; i < count; i++) {
        const region = (args[names[i]] as { [REGION]: Region })[REGION];
        const lease = region.layout.name === types[i] && (region.writable || modes[i] === READ) && region.cachedLease();
        if (!lease) return false;
        leases[i] = lease;
      }
      if (!mayTakeFastPath(blocking)) return false;

      let onAny = 0;
      let onAll = deviceBit;
      for (held = 0; held < count; ) {
        const lease = leases[held];
        const mode = modes[held];
        const record = lease.tryLease(mode, false);
        if (record === NO_RECORD) return false;
        records[held++] = record;
        const summary = words[lease.storage.header + SUMMARY];
        if (summary & KEPT && mode !== READ) return false;
        onAny |= summary & UNIFORM ? summary : GPUS;
        onAll &= summary;
      }
      // Without a name, the launch follows its data. That is clear if this GPU alone holds any of it.
      if (named === undefined && ((onAny & GPUS) !== deviceBit || words[LOSS_COUNT] !== 0)) return false;
      packet.writeOperands(leases);
      return stream === undefined && onAll !== 0 ? launch(numbers) === DONE : refreshAndLaunch(stream, blocking);
    } catch (error) {
      if (held >= 0) throwUnlessRecoverable(error);
      return false;
    } finally {
      for (let i = 0; i < count; i++) {
        if (i < held) releaseFast(records[i], leases[i].storage);
        (leases as unknown[])[i] = undefined;
      }
      isUnderWay = false;
    }
  };
}
