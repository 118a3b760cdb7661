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
import { checkFunction, checkRequiredOptions } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import type { Claim } from '../lease/claim.js';
import { DONE, native, type Status } from '../native/calls.js';
import { busiestGpu } from '../residency/extents.js';
import { reportActivities } from '../residency/observation.js';
import { whenFresh } from '../residency/refresh.js';
import { runOperation } from '../run/operation.js';
import { recordCall, recordedDevice, recorder } from '../run/recording.js';
import { isObserved } from '../trace/reports.js';
import type { DeviceOption } from '../vector/device-option.js';
import { retryWhileBusy } from '../wait/blockers.js';
import { type AsyncWaitOptions, FINISHED, run, runAsync, type Steps, Wait, type WaitOptions } from '../wait/steps.js';
import { type CheckOptions, Code, type CodeDefinition } from './code.js';
import { type CpuContext, type CpuFunction, callCpuFunction, runOnCpu } from './cpu.js';
import { createFastLaunch, type FastLaunch } from './fast-launch.js';
import { CheckedShape, type LaunchShape } from './launch-shape.js';
import type { LoadedKernel } from './packet.js';
import { type Bound, type CpuArgs, type KernelArgs, type Params, Signature } from './params.js';

const idAndMaxThreads = new Float64Array(2);

export interface KernelDefinition<P extends Params> extends CodeDefinition {
  /** Its parameters, in order. */
  params: P;
  /** Runs instead on `'cpu'` and on emulated devices, once for each launch. */
  cpu?(args: CpuArgs<P>, context: CpuContext): void;
}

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
  readonly #loaded: (LoadedKernel | undefined)[] = [];
  readonly #fastLaunches: (FastLaunch | undefined)[] = [];
  /** For the GPU of the last launch. */
  #fastLaunch: FastLaunch | undefined;

  /** @internal */
  constructor(definition: KernelDefinition<P>) {
    const { params, cpu } = checkRequiredOptions(definition, "a kernel's definition");
    this.#code = new Code(definition);
    this.name = this.#code.name;
    this.#signature = new Signature(params);
    if (cpu !== undefined) checkFunction(cpu, 'cpu');
    if (!this.#code.exists && !cpu) fail('ARGUMENT', `kernel ${this.name} needs source, ptx or a cpu function.`);
    this.#cpu = cpu;
  }

  /** Compiles and loads it ahead of the first launch, once for the process. */
  compile(device?: Device, wait?: AsyncWaitOptions): Promise<void> {
    return runAsync(() => this.#prepare(optionalDevice(device), Wait.from(wait, false)));
  }

  /** Compiles its source and checks it against `params`, with NVRTC and no GPU. For PTX it checks the sizes only. */
  check(options?: CheckOptions): Promise<void> {
    return runAsync(() => this.#code.check(this.#signature.params, options));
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
    else this.#cpuFunction(device);
  }

  #cpuFunction(device: number): CpuFunction {
    return (
      this.#cpu ?? fail('DEVICE', `kernel ${this.name} cannot run on ${deviceName(device)}: it has no cpu function.`)
    );
  }

  #checkHasCode(device: number): void {
    if (!this.#code.exists)
      fail('DEVICE', `kernel ${this.name} cannot run on ${deviceName(device)}: it has no source or ptx.`);
  }

  #record(device: number, bound: Bound, shape: CheckedShape): void {
    const { claims, packet } = bound;
    const fn = device < FIRST_CUDA ? this.#cpuFunction(device) : undefined;
    if (!fn) this.#checkHasCode(device);
    if (!fn && shape.empty) return;
    recordCall({
      claims,
      needsJavaScript: fn !== undefined,
      load: (wait) => (fn || this.#loaded[device] ? FINISHED : this.#load(device, wait)),
      addTo: (graph) => {
        packet.writeShape(this.#loaded[device] as LoadedKernel, shape);
        packet.writeOperands(claims);
        native.graphs.addLaunch(graph, packet.numbers);
        return DONE;
      },
      runNow: () => callCpuFunction(this.name, fn as CpuFunction, this.#signature, bound, device),
    });
  }

  *#load(device: number, wait: Wait): Steps<LoadedKernel> {
    yield* startDevice(device, wait);
    this.#checkHasCode(device);
    const code = this.#code.forAddon(this.#signature.params);
    yield* retryWhileBusy(wait, () => native.kernels.loadKernel(device, code, idAndMaxThreads));
    this.#loaded[device] = { id: idAndMaxThreads[0], device, maxBlockThreads: idAndMaxThreads[1] };
    this.#fastLaunch = this.#fastLaunches[device] = createFastLaunch(
      this.#loaded[device],
      namesOf(device),
      this.#signature,
    );
    return this.#loaded[device];
  }

  /** @internal */
  [LAUNCH](args: unknown, options: LaunchOptions & AsyncWaitOptions, blocking: boolean): Steps<void> {
    const bound = this.#signature.bind(args);
    const shape = new CheckedShape(options);
    const wait = Wait.from(options, blocking);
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
      return isFirst && tryFast() ? undefined : yield* this.#queue(loaded, bound, shape, wait);
    }
    yield* runOnCpu(this.name, this.#cpuFunction(device), this.#signature, bound, device, wait);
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
    const launch = (): Status => {
      bound.packet.writeOperands(claims);
      const status = native.kernels.launch(bound.packet.numbers);
      if (status === DONE) signature.recycle(bound);
      if (isObserved()) reportActivities(claims, this.name);
      return status;
    };
    return runOperation(claims, device, wait, () => whenFresh(claims, device, wait.blocking, launch));
  }
}

/** Defines a kernel. `params` types both `launch` and `cpu`. */
export function kernel<const P extends Params>(definition: KernelDefinition<P>): Kernel<P> {
  return new Kernel(definition);
}
