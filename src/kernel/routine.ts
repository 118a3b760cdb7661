// A user's kernel as a part of any command: loading it on a device, and adding its launch to a plan.
import { deviceName, FIRST_CUDA } from '../device/devices.js';
import { fail } from '../errors/error.js';
import { DONE, native } from '../native/calls.js';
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
import { needsCopy } from './each-operands.js';
import type { CheckedShape } from './launch-shape.js';
import type { Bound, BoundValues, Signature } from './params.js';

const idAndMaxThreads = new Float64Array(2);

/** A graph plans its commands as they are recorded, only to check them. It plans again once they are loaded. */
const UNLOADED = { id: 0, maxBlockThreads: 1 };

export class Routine {
  readonly name: string;
  readonly signature: Signature;
  readonly code: Code;
  readonly each: Each | undefined;
  readonly #cpu: CpuFunction | undefined;
  readonly #loaded: (typeof UNLOADED | undefined)[] = [];

  constructor(signature: Signature, code: Code, cpu?: CpuFunction, each?: Each) {
    this.name = code.name;
    this.signature = signature;
    this.code = code;
    this.each = each;
    this.#cpu = cpu;
  }

  /** It compiles the code, once for the process. */
  load(device: number, wait: Wait): Steps<unknown> {
    this.#checkRunsOn(device);
    if (device < FIRST_CUDA || this.#loaded[device]) return FINISHED;
    const code = this.code.forAddon(this.signature);
    return retryWhileBusy(wait, () => {
      const status = native.kernels.loadKernel(device, code, idAndMaxThreads);
      if (status === DONE) this.#loaded[device] = { id: idAndMaxThreads[0], maxBlockThreads: idAndMaxThreads[1] };
      return status;
    });
  }

  /** On a GPU. It also tells an `each` kernel how many calls to make. */
  gridFor(device: number, shape: CheckedShape, args: DataView): Grid {
    if (this.each) writeCount(args, this.signature.callsOffset as number, shape.calls());
    return shape.gridFor((this.#loaded[device] ?? UNLOADED).maxBlockThreads, this.each !== undefined);
  }

  /** On a GPU. There is a part for each vector parameter. */
  launchOf(device: number, grid: Grid, args: DataView, parts: readonly Part[]): Launch {
    this.signature.writeLengths(args, parts);
    const slots = this.signature.vectors.map(({ offset }, at) => ({ part: parts[at], offset }));
    const bytes = new Uint8Array(args.buffer, args.byteOffset, args.byteLength);
    return { kernel: (this.#loaded[device] ?? UNLOADED).id, ...grid, args: bytes, slots };
  }

  /** On the host and the emulator. */
  call(shape: CheckedShape, call: CpuCall): void {
    const fn = this.each?.asCpuFunction(shape.calls()) ?? (this.#cpu as CpuFunction);
    callCpuFunction(this.name, fn, this.signature, call);
  }

  addTo(plan: Plan, shape: CheckedShape, { args, regions }: BoundValues, parts: readonly Part[]): void {
    const { device } = plan;
    this.#checkRunsOn(device);
    if (device >= FIRST_CUDA) {
      plan.flags |= RUNS_USERS_CODE;
      if (!shape.empty) plan.add(this.launchOf(device, this.gridFor(device, shape, args), args, parts));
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
    const plan = (device: number): Plan => {
      const made = new Plan(device, claims);
      made.operands = each?.overwrites.operandsFor(claims, args, shape.calls());
      const parts = claims.map((claim, at) =>
        each && !shape.empty && needsCopy(claim, claims) ? planScratchCopy(made, made.whole(at)) : made.whole(at),
      );
      this.addTo(made, shape, bound, parts);
      return made;
    };
    return { name, claims, plan, tryShortcut, load: (device, wait) => this.load(device, wait) };
  }

  #checkRunsOn(device: number): void {
    if (device >= FIRST_CUDA ? this.code.exists : (this.#cpu ?? this.each)) return;
    const missing = device >= FIRST_CUDA ? 'source or ptx' : 'cpu function';
    fail('DEVICE', `kernel ${this.name} cannot run on ${deviceName(device)}: it has no ${missing}.`);
  }
}
