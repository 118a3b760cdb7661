// Users' kernels. A launch takes its leases, queues the work and returns; events make later accesses wait for it.
import { type Device, type DeviceOption, defaultDeviceNumber, optionalDevice, startDevice } from '../device/devices.js';
import { checkFunction, show } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import { checkKeys } from '../errors/options.js';
import { OVERWRITE } from '../lease/claim.js';
import { submit } from '../run/submit.js';
import { type AsyncWaitOptions, FINISHED, run, runAsync, type Steps, Wait, type WaitOptions } from '../wait/steps.js';
import type { BuiltIns } from './built-ins.js';
import { type CheckOptions, Code, type CodeDefinition } from './code.js';
import type { CpuContext } from './cpu.js';
import { Each } from './each.js';
import type { Helpers } from './each-definition.js';
import type { CallPlace, EachArgs, EachResult } from './each-types.js';
import { createFastLaunch, type FastLaunch } from './fast-launch.js';
import { CheckedShape, type LaunchShape } from './launch-shape.js';
import { type CpuArgs, type KernelArgs, type Params, Signature } from './params.js';
import { Routine } from './routine.js';
import type { Uses } from './uses.js';

export interface KernelDefinition<P extends Params, H extends Helpers = Record<never, never>> extends CodeDefinition {
  /** Its parameters, in order. */
  params: P;
  /** Runs instead on `'cpu'` and on emulated devices, once for each launch. */
  cpu?(args: CpuArgs<P>, context: CpuContext): void;
  /** Instead of `source`, `ptx` and `cpu`. It runs once for every `i` below `threads`, in any order, on every device. */
  each?<I extends keyof CallPlace>(
    i: CallPlace[I],
    args: EachArgs<P>,
    helpers: H & Omit<BuiltIns, keyof H>,
  ): EachResult<P>;
  /** The constants and functions that `each` takes from around it, as in `() => [SIZE, square]`. They are read once. */
  uses?: Uses;
  /** Functions that `each` takes from its third parameter instead. */
  helpers?: H;
  /** `'float32'` has `each` compute in single precision where its operands are singles, on every device. */
  precision?: 'float64' | 'float32';
}

const DEFINITION_KEYS = new Set(
  'name params each helpers uses precision source ptx cpu includeDirs compilerOptions'.split(' '),
);

export type LaunchOptions = LaunchShape & DeviceOption;

/** Loads a kernel ahead of its first launch, on the device that is named or else the default one. */
export function* loadAhead(
  routineFor: (device: number) => Routine,
  named: Device | undefined,
  wait: Wait,
): Steps<void> {
  const device = optionalDevice(named) ?? (yield* defaultDeviceNumber(wait));
  yield* startDevice(device, wait);
  yield* routineFor(device).load(device, wait);
}

export class Kernel<P extends Params = Params> {
  readonly name: string;
  readonly #routine: Routine;
  readonly #fastLaunches: (FastLaunch | undefined)[] = [];
  /** For the device of the last launch. */
  #fastLaunch: FastLaunch | undefined;

  /** @internal */
  constructor(definition: KernelDefinition<P, Helpers>) {
    const { name, params, cpu, each, source, ptx, helpers, uses, precision } = checkKeys(
      definition,
      DEFINITION_KEYS,
      "a kernel's definition",
    );
    if (each !== undefined && (source ?? ptx ?? cpu) !== undefined)
      fail('ARGUMENT', `each stands instead of source, ptx and cpu, so give kernel ${show(name)} none of those.`);
    const compiled = each === undefined ? undefined : new Each(name, { params, each, helpers, uses, precision });
    const signature = compiled?.signature ?? new Signature(params);
    const code = new Code(definition, compiled);
    this.name = code.name;
    if (cpu !== undefined) checkFunction(cpu, 'cpu');
    if (!code.exists && !cpu) fail('ARGUMENT', `kernel ${this.name} needs each, source, ptx or a cpu function.`);
    this.#routine = new Routine(signature, code, cpu, compiled);
  }

  /** What `each` is translated to, or the `ptx` that was given. It needs no GPU. */
  get ptx(): string | undefined {
    return this.#routine.code.ptx;
  }

  /** Compiles and loads it ahead of the first launch, once for the process. */
  compile(device?: Device, wait?: AsyncWaitOptions): Promise<void> {
    return runAsync(() => loadAhead(() => this.#routine, device, Wait.from(wait, false)));
  }

  /** Compiles its source and checks it against `params`, with NVRTC and no GPU. For PTX it checks the sizes only. */
  check(options?: CheckOptions): Promise<void> {
    return runAsync(() => this.#routine.code.check(this.#routine.signature, options));
  }

  launch(args: KernelArgs<P>, options: LaunchOptions & WaitOptions): void {
    if (!this.#fastLaunch?.(args, options, true)) run(this.#submit(args, options, true));
  }

  /** Resolves when the work is queued. */
  launchAsync(args: KernelArgs<P>, options: LaunchOptions & AsyncWaitOptions): Promise<void> {
    return runAsync(() => (this.#fastLaunch?.(args, options, false) ? FINISHED : this.#submit(args, options, false)));
  }

  *#submit(args: unknown, options: LaunchOptions & AsyncWaitOptions, blocking: boolean): Steps<void> {
    const routine = this.#routine;
    const bound = routine.signature.bind(args);
    const shape = new CheckedShape(options);
    shape.checkFor(routine.name, routine.each?.rank);
    const wait = Wait.fromChecked(options, blocking);
    // The first launch takes the shortcut too, so that a short script does not pay for compiling the rest.
    // That reads the vectors' lengths anew, which would let an `overwrite` cover what was appended during the load.
    const mayRead =
      blocking && !wait.mayGiveUp && (routine.each || bound.claims.every(({ mode }) => mode !== OVERWRITE));
    const tryShortcut = (device: number): boolean => {
      const isFirst = !this.#fastLaunches[device];
      this.#fastLaunch = this.#fastLaunches[device] ??= createFastLaunch(routine, device);
      return isFirst && Boolean(mayRead) && this.#fastLaunch(args, options, true);
    };
    yield* submit(routine.command(bound, shape, tryShortcut), wait);
  }
}

/** Defines a kernel. `params` types `launch`, `cpu` and `each`. */
export function kernel<const P extends Params, H extends Helpers = Record<never, never>>(
  definition: KernelDefinition<P, H>,
): Kernel<P> {
  return new Kernel(definition as KernelDefinition<P, Helpers>);
}
