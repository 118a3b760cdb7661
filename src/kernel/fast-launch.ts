// Reading a launch's arguments straight into a PreparedLaunch, for a kernel that is loaded on the device. V8 interprets
// a function's first thousands of calls, so this makes few calls and no objects. On anything unusual, a mistake
// included, it changes nothing and leaves the launch to `submit`.
import type { Overlap, Variant } from '../compiler/compiler.js';
import { defaultsToHost, FIRST_CUDA, HOST } from '../device/devices.js';
import { type Mode, type Operand, READ } from '../lease/claim.js';
import type { CachedLease } from '../lease/fast-paths.js';
import { CALLS_BACK, RUNS_USERS_CODE } from '../native/generated/layout.js';
import { callLaunch } from '../run/packet.js';
import { bytesOf } from '../run/plan.js';
import { PreparedLaunch } from '../run/prepared-launch.js';
import { LONGEST_ARRAY } from '../types/elements.js';
import { REGION, type Region } from '../vector/region.js';
import { Wait } from '../wait/steps.js';
import { needsCopy, overlapOf } from './each-operands.js';
import { CheckedShape, LAUNCH_OPTIONS, type LaunchShape } from './launch-shape.js';
import { type Routine, UNLOADED } from './routine.js';

type Options = LaunchShape & { device?: unknown; stream?: unknown; timeoutMs?: number; signal?: AbortSignal };

type Arguments = Record<string, { [REGION]?: Region }>;

/** A launch that has been queued, ready to be made again with other scalars. It keeps no vector alive. */
class Repeatable {
  readonly launch: PreparedLaunch;
  readonly args: DataView;
  /** Of each vector's CachedLease. */
  readonly serials: number[];
  shape: CheckedShape | undefined;
  /** For an `each` kernel: the variant in the packet, and what its written vectors overlap. */
  variant: Variant | undefined;
  overlap: Overlap = 'none';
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

  constructor(routine: Routine, callsBack: boolean) {
    const args = routine.signature.newArguments();
    const modes = routine.signature.vectors.map(({ mode }) => mode as Mode);
    const parts = modes.map((_, operand) => ({ operand, begin: 0, end: 0 }));
    this.launch = callsBack
      ? new PreparedLaunch(callLaunch(0), modes, RUNS_USERS_CODE | CALLS_BACK)
      : new PreparedLaunch(routine.launchOf(UNLOADED, { grid: [], block: [] }, args, parts), modes, RUNS_USERS_CODE);
    this.args = callsBack ? args : this.launch.args;
    this.serials = modes.map(() => 0);
  }
}

/** Tells whether the launch has been queued. */
export type FastLaunch = (args: unknown, options: Options, blocking: boolean) => boolean;

/** It is a closure, whose variables are quicker than fields until optimized. */
export function createFastLaunch(routine: Routine, device: number): FastLaunch {
  const { signature, each } = routine;
  const overwrites = each?.overwrites;
  const isGpu = device >= FIRST_CUDA;
  const callsBack = !isGpu && !each;
  const scalars = signature.params.filter(({ mode }) => mode === undefined);
  const { vectors } = signature;
  const names = vectors.map(({ name }) => name);
  const count = names.length;
  const paramCount = signature.params.length;
  // Two are kept, for a loop that goes back and forth between two vectors.
  let latest = new Repeatable(routine, callsBack);
  let earlier = new Repeatable(routine, callsBack);
  /** A getter among the arguments, or a `cpu` function, might launch this kernel too. */
  let isUnderWay = false;
  /** An error while the arguments are being read is dropped, because `submit` has a better message for that mistake. */
  let isReading = false;
  /** For a function, while it is under way. */
  const regions: Region[] = [];
  const call = !callsBack
    ? undefined
    : (): void => {
        const ranges = regions.map(({ lease }) => lease as CachedLease);
        routine.call(latest.shape as CheckedShape, { device, args: latest.args, regions, ranges });
      };

  function writeScalars(args: Arguments, view: DataView): void {
    for (let i = 0; i < scalars.length; i++) {
      const { name, layout, offset } = scalars[i];
      layout.write(view, offset, args[name]);
    }
  }

  function hasSameShape(options: Options): boolean {
    return (
      options.threads === latest.threads &&
      options.grid === latest.grid &&
      options.block === latest.block &&
      options.sharedBytes === latest.sharedBytes &&
      options.cooperative === latest.cooperative &&
      latest.grid !== null
    );
  }

  function isAsBefore(region: Region | undefined, at: number): boolean {
    if (region?.lease?.serial !== latest.serials[at]) return false;
    if (call) regions[at] = region;
    return true;
  }

  /** Makes the latest launch again, if the vectors and the options are the same and nothing has changed. */
  function repeat(args: Arguments, options: Options, blocking: boolean): boolean {
    isReading = true;
    // V8 finds a property far sooner by the key of a `for…in`, which serves if the arguments are in their order.
    let i = 0;
    for (const key in args) if (i < count && key === names[i] && !isAsBefore(args[key][REGION], i++)) return false;
    for (; i < count; i++) if (!isAsBefore(args[names[i]][REGION], i)) return false;
    if (options.device !== latest.device || !hasSameShape(options)) return false;
    if (count < paramCount) {
      writeScalars(args, latest.args);
      if (each && each.variantOf(latest.args, device, latest.overlap) !== latest.variant) return false;
    }
    isReading = false;
    return latest.launch.submitAgain(blocking, call);
  }

  function writeShape(options: Options): boolean {
    const { threads, grid, block, sharedBytes, cooperative } = options;
    const shape = new CheckedShape(options);
    shape.checkFor(routine.name, each?.rank);
    const isMatched = typeof grid !== 'object' && typeof block !== 'object' && !shape.axes && !shape.empty;
    Object.assign(latest, { shape, threads, grid: isMatched ? grid : null, block, sharedBytes, cooperative });
    return !shape.empty;
  }

  function prepareAndSubmit(args: Arguments, options: Options, blocking: boolean): boolean {
    const { launch, serials } = latest;
    isReading = true;
    launch.cached.forget();
    const wait = Wait.fromChecked(options as never, blocking);
    if (wait.device !== undefined && wait.device !== device) return false;
    if (!hasSameShape(options) && !writeShape(options)) return false;
    writeScalars(args, latest.args);
    const leases: CachedLease[] = [];
    for (let i = 0; i < count; i++) {
      const { mode, layout } = vectors[i];
      const region = args[names[i]][REGION];
      const lease =
        region !== undefined &&
        region.layout.name === layout.target?.name &&
        (region.writable || mode === READ) &&
        region.cachedLease();
      if (!lease || (call && lease.end - lease.begin > LONGEST_ARRAY)) return false;
      if (call) regions[i] = region;
      leases.push(lease);
      serials[i] = lease.serial;
    }
    latest.device = options.device;
    isReading = false;
    const complete = (chosen: number): readonly Operand[] | undefined => {
      if (chosen !== device || (overwrites && leases.some((lease) => needsCopy(lease, leases)))) return undefined;
      if (callsBack) return leases;
      const shape = latest.shape as CheckedShape;
      latest.variant = routine.complete(device, shape, latest.args, leases);
      latest.overlap = overlapOf(leases);
      const loaded = routine.loaded(device, latest.variant);
      if (!loaded) return undefined;
      launch.packet.setKernel(loaded.id);
      launch.packet.setGrid(routine.gridFor(loaded, shape, latest.args));
      launch.cost =
        each && device === HOST
          ? leases.reduce((most, lease) => Math.max(most, bytesOf(lease)), loaded.cost * shape.calls())
          : 0;
      return overwrites?.operandsFor(leases, latest.args, shape.calls()) ?? leases;
    };
    try {
      return launch.submit(leases, wait, complete, call);
    } finally {
      if (overwrites && count < paramCount)
        launch.setWork(device, overwrites.operandsForAnyArguments(leases), blocking);
    }
  }

  return (given, options, blocking) => {
    if (isUnderWay || (each && !isGpu && each.isBeingDebugged)) return false;
    isUnderWay = isReading = true;
    try {
      const args = given as Arguments;
      let missing = paramCount;
      for (const _ in args) missing--;
      if (missing !== 0) return false;
      // Comparing with the usual keys is quicker than the set.
      for (const key in options) {
        if (key === 'threads' || key === 'device' || key === 'grid' || key === 'block') continue;
        if (!LAUNCH_OPTIONS.has(key)) return false;
      }
      if (options.timeoutMs !== undefined || options.signal !== undefined) Wait.fromChecked(options as never, blocking);
      const mayRepeat = (options.stream ?? null) === null;
      // A launch that names no device follows its data, but from the host it goes to the default device.
      if (device === HOST && mayRepeat && options.device === undefined && !defaultsToHost()) return false;
      if (mayRepeat && repeat(args, options, blocking)) return true;
      const other = earlier;
      earlier = latest;
      latest = other;
      return (mayRepeat && repeat(args, options, blocking)) || prepareAndSubmit(args, options, blocking);
    } catch (error) {
      if (isReading) return false;
      throw error;
    } finally {
      isUnderWay = false;
      if (call) regions.length = 0;
    }
  };
}
