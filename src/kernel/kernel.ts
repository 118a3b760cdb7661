// Users' kernels. A launch takes its leases, queues the work and returns; events make later accesses wait for it.

import {
  type Device,
  defaultDeviceNumber,
  deviceName,
  deviceNumber,
  FIRST_CUDA,
  namesOf,
  optionalDevice,
  startDevice,
} from '../device/devices.js';
import { checkFunction, show } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import { checkKeys } from '../errors/options.js';
import type { Claim, Operand } from '../lease/claim.js';
import { DONE, native, type Status } from '../native/calls.js';
import { busiestGpu } from '../residency/extents.js';
import { reportActivities } from '../residency/observation.js';
import { whenFresh } from '../residency/refresh.js';
import { runOperation } from '../run/operation.js';
import { type RecordedCall, recordCall, recordedDevice, recorder } from '../run/recording.js';
import { isObserved } from '../trace/reports.js';
import type { DeviceOption } from '../vector/device-option.js';
import { retryWhileBusy } from '../wait/blockers.js';
import { type AsyncWaitOptions, FINISHED, run, runAsync, type Steps, Wait, type WaitOptions } from '../wait/steps.js';
import { type CheckOptions, Code, type CodeDefinition } from './code.js';
import { type CpuContext, type CpuFunction, callCpuFunction, runOnCpu } from './cpu.js';
import { Each, type HalfConversions, type Helpers } from './each.js';
import { createFastLaunch, type FastLaunch } from './fast-launch.js';
import { CheckedShape, type LaunchShape } from './launch-shape.js';
import type { LoadedKernel } from './packet.js';
import { type Bound, type CpuArgs, type KernelArgs, type Params, Signature } from './params.js';
import { mayNeedCopies, ReadCopies, withRecordedCopies } from './read-copies.js';

const idAndMaxThreads = new Float64Array(2);

export interface KernelDefinition<P extends Params, H extends Helpers = Record<never, never>> extends CodeDefinition {
  /** Its parameters, in order. */
  params: P;
  /** Runs instead on `'cpu'` and on emulated devices, once for each launch. */
  cpu?(args: CpuArgs<P>, context: CpuContext): void;
  /** Instead of `source`, `ptx` and `cpu`. It runs once for every `i` below `threads`, in any order, on every device. */
  each?(i: number, args: CpuArgs<P>, helpers: H & HalfConversions): void;
  /** The functions that `each` may call. It takes them from its third parameter. */
  helpers?: H;
  /** `'float32'` lets a GPU compute the floats of `each` in single precision. */
  precision?: 'float64' | 'float32';
}

const DEFINITION_KEYS = new Set(
  'name params each helpers precision source ptx cpu includeDirs compilerOptions'.split(' '),
);

export type LaunchOptions = LaunchShape & DeviceOption;

/** A launch as steps, for the library's own operations. */
export const LAUNCH: unique symbol = Symbol('launch');

function namedOrBusiest(claims: readonly Claim[], named: Device | undefined, { stream }: Wait): number | undefined {
  if (named !== undefined || stream) return stream?.device ?? deviceNumber(named);
  for (let i = 0; i < claims.length; i++) claims[i].resolve();
  return busiestGpu(claims);
}

/** The device that is named, else the one that the data is on, else the default. */
export function* launchDevice(claims: readonly Claim[], named: Device | undefined, wait: Wait): Steps<number> {
  return namedOrBusiest(claims, named, wait) ?? (yield* defaultDeviceNumber(wait));
}

export class Kernel<P extends Params = Params> {
  readonly name: string;
  readonly #signature: Signature;
  readonly #code: Code;
  readonly #cpu: CpuFunction | undefined;
  readonly #each: Each | undefined;
  readonly #loaded: (LoadedKernel | undefined)[] = [];
  readonly #fastLaunches: (FastLaunch | undefined)[] = [];
  /** For the GPU of the last launch. */
  #fastLaunch: FastLaunch | undefined;

  /** @internal */
  constructor(definition: KernelDefinition<P, Helpers>) {
    const { name, params, cpu, each, source, ptx, helpers, precision } = checkKeys(
      definition,
      DEFINITION_KEYS,
      "a kernel's definition",
    );
    if (each !== undefined && (source ?? ptx ?? cpu) !== undefined)
      fail('ARGUMENT', `each stands instead of source, ptx and cpu, so give kernel ${show(name)} none of those.`);
    this.#signature = new Signature(params, each !== undefined);
    this.#each = each === undefined ? undefined : new Each(name, { each, helpers, precision }, this.#signature);
    this.#code = new Code(definition, this.#each);
    this.name = this.#code.name;
    if (cpu !== undefined) checkFunction(cpu, 'cpu');
    if (!this.#code.exists && !cpu) fail('ARGUMENT', `kernel ${this.name} needs each, source, ptx or a cpu function.`);
    this.#cpu = cpu;
  }

  /** What `each` is translated to, or the `ptx` that was given. It needs no GPU. */
  get ptx(): string | undefined {
    return this.#code.ptx;
  }

  /** Compiles and loads it ahead of the first launch, once for the process. */
  compile(device?: Device, wait?: AsyncWaitOptions): Promise<void> {
    return runAsync(() => this.#prepare(optionalDevice(device), Wait.from(wait, false)));
  }

  /** Compiles its source and checks it against `params`, with NVRTC and no GPU. For PTX it checks the sizes only. */
  check(options?: CheckOptions): Promise<void> {
    return runAsync(() => this.#code.check(this.#signature, options));
  }

  launch(args: KernelArgs<P>, options: LaunchOptions & WaitOptions): void {
    if (!this.#fastLaunch?.(args, options, true)) run(this[LAUNCH](args, options, true));
  }

  /** Resolves when the work is queued. */
  launchAsync(args: KernelArgs<P>, options: LaunchOptions & AsyncWaitOptions): Promise<void> {
    return runAsync(() => (this.#fastLaunch?.(args, options, false) ? FINISHED : this[LAUNCH](args, options, false)));
  }

  *#prepare(chosen: number | undefined, wait: Wait): Steps<void> {
    const device = chosen ?? (yield* defaultDeviceNumber(wait));
    if (device >= FIRST_CUDA) yield* this.#load(device, wait);
    else if (!this.#each) this.#cpuFunction(device);
  }

  /** Under the leases. */
  #operandsOf({ claims, packet }: Bound, shape: CheckedShape): readonly Operand[] {
    return this.#each?.overwrites.operandsFor(claims, packet.view, shape.calls()) ?? claims;
  }

  #functionFor(device: number, { claims }: Bound, shape: CheckedShape): CpuFunction {
    return this.#each?.asCpuFunction(shape.calls(), claims) ?? this.#cpuFunction(device);
  }

  #cpuFunction(device: number): CpuFunction {
    return (
      this.#cpu ?? fail('DEVICE', `kernel ${this.name} cannot run on ${deviceName(device)}: it has no cpu function.`)
    );
  }

  /** A `cpu` function runs once for each launch, even one without threads. */
  #runsNothing(device: number, shape: CheckedShape): boolean {
    return shape.empty && (device >= FIRST_CUDA || this.#each !== undefined);
  }

  #checkHasCode(device: number): void {
    if (!this.#code.exists)
      fail('DEVICE', `kernel ${this.name} cannot run on ${deviceName(device)}: it has no source or ptx.`);
  }

  #record(device: number, bound: Bound, shape: CheckedShape): void {
    const { claims, packet } = bound;
    const fn = device < FIRST_CUDA ? this.#functionFor(device, bound, shape) : undefined;
    if (!fn) this.#checkHasCode(device);
    if (this.#runsNothing(device, shape)) return;
    const add = (graph: number, operands: readonly Operand[]): Status => {
      packet.writeShape(this.#loaded[device] as LoadedKernel, shape);
      packet.writeOperands(operands);
      native.graphs.addLaunch(graph, packet.numbers);
      return DONE;
    };
    const call: RecordedCall = {
      claims,
      needsJavaScript: fn !== undefined,
      load: (wait) => (fn || this.#loaded[device] ? FINISHED : this.#load(device, wait)),
      operands: () => this.#operandsOf(bound, shape),
      addTo: (graph) => add(graph, claims),
      runNow: () => callCpuFunction(this.name, fn as CpuFunction, this.#signature, bound, device),
    };
    recordCall(!fn && this.#each && mayNeedCopies(claims) ? withRecordedCopies(call, device, add) : call);
  }

  *#load(device: number, wait: Wait): Steps<LoadedKernel> {
    yield* startDevice(device, wait);
    this.#checkHasCode(device);
    const code = this.#code.forAddon(this.#signature);
    yield* retryWhileBusy(wait, () => native.kernels.loadKernel(device, code, idAndMaxThreads));
    this.#loaded[device] = { id: idAndMaxThreads[0], device, maxBlockThreads: idAndMaxThreads[1] };
    this.#fastLaunch = this.#fastLaunches[device] = createFastLaunch(
      this.#loaded[device],
      namesOf(device),
      this.#signature,
      this.#each?.overwrites,
    );
    return this.#loaded[device];
  }

  /** @internal */
  [LAUNCH](args: unknown, options: LaunchOptions & AsyncWaitOptions, blocking: boolean): Steps<void> {
    const bound = this.#signature.bind(args);
    const shape = new CheckedShape(options);
    if (this.#each) shape.calls();
    const wait = Wait.fromChecked(options, blocking);
    if (recorder.calls) {
      this.#record(recordedDevice(wait.stream?.device ?? optionalDevice(options.device)), bound, shape);
      return FINISHED;
    }
    const device = namedOrBusiest(bound.claims, options.device, wait);
    const loaded = device === undefined ? undefined : this.#loaded[device];
    return loaded
      ? this.#queue(loaded, bound, shape, wait)
      : this.#chooseAndLaunch(
          device,
          bound,
          shape,
          wait,
          () => blocking && !wait.mayGiveUp && this.#fastLaunch?.(args, options, true),
        );
  }

  /** A script that only ever takes the fast path should not pay for compiling the other, so `tryFast` comes first. */
  *#chooseAndLaunch(
    chosen: number | undefined,
    bound: Bound,
    shape: CheckedShape,
    wait: Wait,
    tryFast: () => unknown,
  ): Steps<void> {
    const device = chosen ?? (yield* defaultDeviceNumber(wait));
    if (device >= FIRST_CUDA) {
      const isFirst = !this.#loaded[device];
      const loaded = this.#loaded[device] ?? (yield* this.#load(device, wait));
      // The fast path takes the lengths as they are now, and an append may have come while the kernel was loading.
      return isFirst && !bound.claims.some(({ isCapped }) => isCapped) && tryFast()
        ? undefined
        : yield* this.#queue(loaded, bound, shape, wait);
    }
    if (this.#runsNothing(device, shape)) for (const claim of bound.claims) claim.resolve();
    else {
      const [fn, operands] = [this.#functionFor(device, bound, shape), () => this.#operandsOf(bound, shape)];
      yield* runOnCpu(this.name, fn, this.#signature, bound, operands, device, wait);
    }
    this.#signature.recycle(bound);
  }

  #queue(loaded: LoadedKernel, bound: Bound, shape: CheckedShape, wait: Wait): Steps<void> {
    const signature = this.#signature;
    const { claims } = bound;
    const { device } = loaded;
    if (shape.empty) {
      for (const claim of claims) claim.resolve();
      return FINISHED;
    }
    this.#fastLaunch = this.#fastLaunches[device];
    bound.packet.writeShape(loaded, shape);
    const launch = (operands: readonly Operand[]): Status => {
      bound.packet.writeOperands(operands);
      const status = native.kernels.launch(bound.packet.numbers);
      if (status === DONE) signature.recycle(bound);
      if (isObserved()) reportActivities(claims, this.name);
      return status;
    };
    const runWith = (send: typeof launch): Steps<void> =>
      runOperation(claims, device, wait, () => {
        const operands = this.#operandsOf(bound, shape);
        return whenFresh(operands, device, wait.blocking, () => send(operands));
      });
    if (!this.#each || !mayNeedCopies(claims)) return runWith(launch);
    return (function* withCopies(): Steps<void> {
      const copies = new ReadCopies(claims, device);
      try {
        yield* runWith((operands) => copies.launch(operands, launch));
      } finally {
        copies.dispose();
      }
    })();
  }
}

/** Defines a kernel. `params` types `launch`, `cpu` and `each`. */
export function kernel<const P extends Params, H extends Helpers = Record<never, never>>(
  definition: KernelDefinition<P, H>,
): Kernel<P> {
  return new Kernel(definition as KernelDefinition<P, Helpers>);
}
