// A user's kernel as a part of any command: loading it on a device, and adding its launch to a plan.
import type { Blocks, Variant } from '../compiler/compiler.js';
import { deviceName, FIRST_CUDA } from '../device/devices.js';
import { fail } from '../errors/error.js';
import type { Operand } from '../lease/claim.js';
import { type Busy, DONE, isBusy, type KernelCode, native } from '../native/calls.js';
import { RUNS_USERS_CODE } from '../native/generated/layout.js';
import { type Part, writeCount } from '../native/struct.js';
import type { Command } from '../run/command.js';
import { planScratchCopy } from '../run/copy-plan.js';
import type { Grid, Launch } from '../run/packet.js';
import { bytesOf, Plan } from '../run/plan.js';
import { checkArrayLength } from '../types/elements.js';
import { retryWhileBusy } from '../wait/blockers.js';
import { FINISHED, type Steps, type Wait } from '../wait/steps.js';
import type { Code } from './code.js';
import { type CpuCall, type CpuFunction, callCpuFunction } from './cpu.js';
import type { Each } from './each.js';
import { needsCopy, overlapOf } from './each-operands.js';
import type { CheckedShape } from './launch-shape.js';
import type { Bound, BoundValues, Signature } from './params.js';

const idAndMaxThreads = new Float64Array(2);

/** One variant of a kernel on one device. */
export interface Loaded {
  readonly id: number;
  readonly maxBlockThreads: number;
  /** See CpuKernel. */
  readonly cost: number;
  /** For an `each` kernel on a GPU: the blocks of a launch with these arguments. */
  blocksOf?(args: DataView, shape: CheckedShape): Blocks | undefined;
}

/** A graph plans its commands as they are recorded, only to check them. It plans again once they are loaded. */
export const UNLOADED: Loaded = { id: 0, maxBlockThreads: 1, cost: 0 };

export class Routine {
  readonly name: string;
  readonly signature: Signature;
  readonly code: Code;
  readonly each: Each | undefined;
  readonly #cpu: CpuFunction | undefined;
  /** By device, and then by variant. Only an `each` kernel has others than 0. */
  readonly #loaded: Loaded[][] = [];

  constructor(signature: Signature, code: Code, cpu?: CpuFunction, each?: Each) {
    this.name = code.name;
    this.signature = signature;
    this.code = code;
    this.each = each;
    this.#cpu = cpu;
  }

  /** Whether a JavaScript function runs in the place of code. */
  callsBackOn(device: number): boolean {
    return device < FIRST_CUDA && (this.each?.isBeingDebugged ?? true);
  }

  loaded(device: number, variant?: Variant): Loaded | undefined {
    return this.#loaded[device]?.[variant?.id ?? 0];
  }

  /** It compiles the code, for a GPU once in the process. */
  load(device: number, wait: Wait, variant = this.each?.usualVariant(device)): Steps<unknown> {
    this.#checkRunsOn(device);
    return this.loaded(device, variant) || this.callsBackOn(device) ? FINISHED : this.#load(device, wait, variant);
  }

  *#load(device: number, wait: Wait, variant?: Variant): Steps<void> {
    if (this.each && variant) yield* this.each.translate(variant, wait);
    const code = device >= FIRST_CUDA ? this.code.forAddon(this.signature, variant) : undefined;
    yield* retryWhileBusy(wait, () => this.#tryLoad(device, variant, code));
  }

  #tryLoad(device: number, variant?: Variant, code?: KernelCode): Loaded | Busy {
    this.#loaded[device] ??= [];
    const [all, at, { each }] = [this.#loaded[device], variant?.id ?? 0, this];
    if (device < FIRST_CUDA) all[at] = { ...(each as Each).onCpu(variant as Variant), maxBlockThreads: 1024 };
    else {
      const status = native.kernels.loadKernel(
        device,
        code ?? this.code.forAddon(this.signature, variant),
        idAndMaxThreads,
      );
      if (status !== DONE) return status as Busy;
      const [id, maxBlockThreads] = idAndMaxThreads;
      const blocksOf: Loaded['blocksOf'] = (args, shape) =>
        variant && each?.blocksOf(variant, args, shape, device, maxBlockThreads);
      all[at] = { id, maxBlockThreads, cost: 0, blocksOf };
    }
    return all[at];
  }

  /** Completes the arguments with what the ranges and the shape say, and gives the variant that suits them. */
  complete(device: number, shape: CheckedShape, args: DataView, ranges: readonly Operand[]): Variant | undefined {
    this.signature.writeLengths(args, ranges);
    if (!this.each) return undefined;
    for (const [at, offset] of this.signature.sizeOffsets.entries())
      args.setUint32(offset, shape.axes?.[at + 1] || 1, true);
    writeCount(args, this.signature.callsOffset as number, shape.calls());
    return this.each.variantOf(args, device, overlapOf(ranges));
  }

  /** The arguments must be complete. */
  gridFor(loaded: Loaded, shape: CheckedShape, args: DataView): Grid {
    return shape.gridFor(loaded.maxBlockThreads, loaded.blocksOf?.(args, shape));
  }

  /** There is a part for each vector parameter. */
  launchOf({ id }: Loaded, grid: Grid, args: DataView, parts: readonly Part[]): Launch {
    const slots = this.signature.vectors.map(({ offset }, at) => ({ part: parts[at], offset }));
    return { kernel: id, ...grid, args: new Uint8Array(args.buffer, args.byteOffset, args.byteLength), slots };
  }

  /** Where it calls back. */
  call(shape: CheckedShape, call: CpuCall): void {
    const fn = this.each?.asCpuFunction(shape, call) ?? (this.#cpu as CpuFunction);
    callCpuFunction(this.name, fn, this.signature, call);
  }

  /** The lengths of any spans must be among the arguments already. */
  addTo(
    plan: Plan,
    shape: CheckedShape,
    { args, regions }: BoundValues,
    parts: readonly Part[],
    loaded = this.loaded(plan.device),
  ): void {
    const { device } = plan;
    this.#checkRunsOn(device);
    if (!this.callsBackOn(device)) {
      plan.flags |= RUNS_USERS_CODE;
      plan.isOpaque ||= !this.each;
      if (shape.empty) return;
      const kernel = loaded ?? UNLOADED;
      plan.add(this.launchOf(kernel, this.gridFor(kernel, shape, args), args, parts));
      if (this.each) plan.cost += kernel.cost * shape.calls();
    } else if (!shape.empty || !this.each) {
      // A `cpu` function runs once for each launch, even one without threads.
      for (const [at, { layout }] of regions.entries()) checkArrayLength(layout, bytesOf(parts[at]) / layout.size);
      plan.addCall((locate) => this.call(shape, { device, args, regions, ranges: parts.map(locate) }));
    }
  }

  /** The command of one launch. */
  command(bound: Bound, shape: CheckedShape, tryShortcut: Command['tryShortcut']): Command {
    const { claims, args } = bound;
    const { each, name } = this;
    let isLoading = false;
    const load = (device: number, wait: Wait): Steps<unknown> => {
      isLoading = true;
      return this.load(
        device,
        wait,
        each &&
          this.complete(
            device,
            shape,
            args,
            claims.map((claim) => claim.resolve()),
          ),
      );
    };
    const plan = (device: number): Plan | Busy => {
      const variant = this.complete(device, shape, args, claims);
      // A vector may have grown since the load, so far that another variant is needed.
      const loaded =
        this.loaded(device, variant) ??
        (isLoading && !this.callsBackOn(device) ? this.#tryLoad(device, variant) : UNLOADED);
      if (isBusy(loaded)) return loaded;
      const made = new Plan(device, claims);
      made.operands = each?.overwrites.operandsFor(claims, args, shape.calls());
      const parts = claims.map((claim, at) =>
        each && !shape.empty && needsCopy(claim, claims) ? planScratchCopy(made, made.whole(at)) : made.whole(at),
      );
      this.addTo(made, shape, bound, parts, loaded);
      return made;
    };
    return { name, claims, plan, tryShortcut, load };
  }

  #checkRunsOn(device: number): void {
    if (device >= FIRST_CUDA ? this.code.exists : (this.#cpu ?? this.each)) return;
    const missing = device >= FIRST_CUDA ? 'source or ptx' : 'cpu function';
    fail('DEVICE', `kernel ${this.name} cannot run on ${deviceName(device)}: it has no ${missing}.`);
  }
}
