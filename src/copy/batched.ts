// Batched copies whose reading and writing the user defines.
import { isAsyncFunction } from 'node:util/types';
import { type Device, type DeviceOption, deviceName, FIRST_CUDA } from '../device/devices.js';
import { checkFunction, checkInteger, show } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import { checkKeys, checkRequiredOptions, optionNames } from '../errors/options.js';
import { type CheckOptions, Code } from '../kernel/code.js';
import { loadAhead } from '../kernel/kernel.js';
import { CheckedShape } from '../kernel/launch-shape.js';
import { type CpuArgs, type KernelArgs, type Params, Signature } from '../kernel/params.js';
import { Routine } from '../kernel/routine.js';
import { writeCount } from '../native/struct.js';
import { Plan } from '../run/plan.js';
import { submit } from '../run/submit.js';
import type { DType, Value } from '../types/dtypes.js';
import { elementLayout } from '../types/elements.js';
import type { Layout } from '../types/layout.js';
import { type AsyncWaitOptions, run, runAsync, type Steps, Wait, type WaitOptions } from '../wait/steps.js';
import { BLOCK, batchedSource, type CudaExpressions, KERNEL_NAME, SHARED_WORDS } from './batched-source.js';

export interface CpuFunctions<T extends DType, P extends Params> {
  length(args: CpuArgs<P>, range: number): number | bigint;
  read(args: CpuArgs<P>, range: number, i: number): Value<T>;
  write(args: CpuArgs<P>, range: number, i: number, value: Value<T>): void;
}

export interface BatchedCopyDefinition<T extends DType, P extends Params> {
  /** The type of what is read and written. */
  dtype: T;
  params: P;
  /** C++ expressions over `range`, `i`, `value` and the params. They need NVRTC. */
  cuda?: CudaExpressions;
  /** For `'cpu'` and emulated devices. */
  cpu?: CpuFunctions<T, P>;
}

export interface BatchOptions extends DeviceOption {
  /** Their number. */
  ranges: number;
}

const PARTS = ['length', 'read', 'write'] as const;
const PART_KEYS = new Set(PARTS);
const DEFINITION_KEYS = new Set(['dtype', 'params', 'cuda', 'cpu']);
const OPTIONS = optionNames('ranges');
/** Enough to fill any GPU. Blocks that find no work end at once. */
const SHAPE = new CheckedShape({ grid: 2048, block: BLOCK });

/** What becomes of a value in a C variable of the type. */
function conversion<V>(layout: Layout): (value: V) => V {
  if (!layout.arrayName) return (value) => value;
  const cell = layout.array(new ArrayBuffer(layout.size), 0, 1) as unknown as V[];
  return (value) => {
    cell[0] = value;
    return cell[0];
  };
}

function onCpu<T extends DType, P extends Params>(cpu: CpuFunctions<T, P>, layout: Layout): (all: object) => void {
  for (const part of PARTS) {
    checkFunction(checkKeys(cpu, PART_KEYS, 'cpu')[part], `cpu.${part}`);
    if (isAsyncFunction(cpu[part])) fail('ARGUMENT', `cpu.${part} is async, but nothing would wait for it.`);
  }
  const convert = conversion<Value<T>>(layout);
  return (all) => {
    const { uvec_ranges: ranges, ...given } = all as Record<string, unknown>;
    const args = given as CpuArgs<P>;
    for (let range = 0, count = Number(ranges); range < count; range++) {
      const found = cpu.length(args, range);
      const length = typeof found === 'bigint' ? Number(found) : found;
      if (!Number.isSafeInteger(length)) fail('RANGE', `cpu.length gives ${show(found)} for range ${range}.`);
      for (let i = 0; i < length; i++) cpu.write(args, range, i, convert(cpu.read(args, range, i)));
    }
  };
}

export class BatchedCopy<T extends DType = DType, P extends Params = Params> {
  readonly #signature: Signature;
  readonly #onGpu: Routine | undefined;
  readonly #onCpu: Routine | undefined;

  /** @internal */
  constructor(definition: BatchedCopyDefinition<T, P>) {
    const { dtype, params, cuda, cpu } = checkKeys(definition, DEFINITION_KEYS, "a batched copy's definition");
    const layout = elementLayout(dtype);
    this.#signature = new Signature(params);
    const taken = Object.keys(params).find((name) => /^(range|i|value|uvec_.*)$/.test(name));
    if (taken) fail('ARGUMENT', `a parameter cannot be named ${taken}: range, i, value and uvec_… are taken.`);
    if (cuda === undefined && cpu === undefined) fail('ARGUMENT', 'a batched copy needs cuda, cpu or both.');

    const counted: Params = { ...params, uvec_ranges: 'int64' };
    if (cpu !== undefined)
      this.#onCpu = new Routine(new Signature(counted), new Code({ name: KERNEL_NAME }), onCpu(cpu, layout));
    if (cuda !== undefined) {
      for (const part of PARTS) {
        const text = checkKeys(cuda, PART_KEYS, 'cuda')[part];
        if (typeof text !== 'string') fail('ARGUMENT', `cuda.${part} must be a C++ expression, not ${show(text)}.`);
      }
      const source = batchedSource(layout.dtype, this.#signature.params, cuda);
      const signature = new Signature({ ...counted, uvec_shared: { write: 'uint64' } });
      this.#onGpu = new Routine(signature, new Code({ name: KERNEL_NAME, source }));
    }
  }

  /** Compiles it ahead of the first launch. */
  compile(device?: Device): Promise<void> {
    return runAsync(() => loadAhead((chosen) => this.#routineFor(chosen), device, Wait.ASYNC));
  }

  /** Compiles the `cuda` expressions, with NVRTC and no GPU. */
  check(options?: CheckOptions): Promise<void> {
    const { code, signature } = (this.#onGpu ?? this.#onCpu) as Routine;
    return runAsync(() => code.check(signature, options));
  }

  launch(args: KernelArgs<P>, options: BatchOptions & WaitOptions): void {
    run(this.#launch(args, options, true));
  }

  /** Resolves when the work is queued. */
  launchAsync(args: KernelArgs<P>, options: BatchOptions & AsyncWaitOptions): Promise<void> {
    return runAsync(() => this.#launch(args, options, false));
  }

  #routineFor(device: number): Routine {
    const [found, part] = device >= FIRST_CUDA ? [this.#onGpu, 'cuda'] : [this.#onCpu, 'cpu'];
    return found ?? fail('DEVICE', `this batched copy cannot run on ${deviceName(device)}: it has no ${part} part.`);
  }

  *#launch(given: object, options: BatchOptions & AsyncWaitOptions, blocking: boolean): Steps<void> {
    const ranges = checkInteger(checkRequiredOptions(options, OPTIONS, 'the launch options').ranges, 'ranges', 0);
    const wait = Wait.fromChecked(options, blocking);
    const { claims, regions, args: own } = this.#signature.bind(given);
    const plan = (device: number): Plan => {
      // Its parameters are the user's, the number of ranges, and on a GPU the words that its blocks share.
      const routine = this.#routineFor(device);
      const args = routine.signature.newArguments();
      new Uint8Array(args.buffer, args.byteOffset).set(new Uint8Array(own.buffer, own.byteOffset, own.byteLength));
      writeCount(args, routine.signature.params[this.#signature.params.length].offset, ranges);
      this.#signature.writeLengths(args, claims);
      const made = new Plan(device, claims);
      const parts = claims.map((_, at) => made.whole(at));
      routine.addTo(
        made,
        SHAPE,
        { args, regions },
        device < FIRST_CUDA ? parts : [...parts, made.filled(8 * SHARED_WORDS)],
      );
      return made;
    };
    const load = (device: number, placed: Wait): Steps<unknown> => this.#routineFor(device).load(device, placed);
    yield* submit({ name: KERNEL_NAME, claims, plan, load, refusesRecording: true }, wait);
  }
}

/** Defines a batched copy. `params` types both `launch` and the `cpu` functions. */
export function batchedCopy<T extends DType, const P extends Params>(
  definition: BatchedCopyDefinition<T, P>,
): BatchedCopy<T, P> {
  return new BatchedCopy(definition);
}
