// Batched copies whose reading and writing the user defines.
import { isAsyncFunction } from 'node:util/types';
import { type Device, defaultDeviceNumber, deviceName, FIRST_CUDA, optionalDevice } from '../device/devices.js';
import { checkFunction, checkInteger, show } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import { checkKeys, checkRequiredOptions, optionNames } from '../errors/options.js';
import type { CheckOptions } from '../kernel/code.js';
import { Kernel, LAUNCH, launchDevice } from '../kernel/kernel.js';
import { type CpuArgs, type KernelArgs, type Params, Signature } from '../kernel/params.js';
import { checkNotRecording } from '../run/recording.js';
import type { DType, Value } from '../types/dtypes.js';
import { elementLayout } from '../types/elements.js';
import type { Layout } from '../types/layout.js';
import { zeros } from '../vector/create.js';
import type { DeviceOption } from '../vector/device-option.js';
import { REGION } from '../vector/region.js';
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
const GRID = 2048;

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
  readonly #onGpu: Kernel | undefined;
  readonly #onCpu: Kernel | undefined;

  /** @internal */
  constructor(definition: BatchedCopyDefinition<T, P>) {
    const { dtype, params, cuda, cpu } = checkKeys(definition, DEFINITION_KEYS, "a batched copy's definition");
    const layout = elementLayout(dtype);
    this.#signature = new Signature(params);
    const taken = Object.keys(params).find((name) => /^(range|i|value|uvec_.*)$/.test(name));
    if (taken) fail('ARGUMENT', `a parameter cannot be named ${taken}: range, i, value and uvec_… are taken.`);
    if (cuda === undefined && cpu === undefined) fail('ARGUMENT', 'a batched copy needs cuda, cpu or both.');

    const counted: Params = { ...params, uvec_ranges: 'int64' };
    if (cpu !== undefined) this.#onCpu = new Kernel({ name: KERNEL_NAME, params: counted, cpu: onCpu(cpu, layout) });
    if (cuda !== undefined) {
      for (const part of PARTS) {
        const text = checkKeys(cuda, PART_KEYS, 'cuda')[part];
        if (typeof text !== 'string') fail('ARGUMENT', `cuda.${part} must be a C++ expression, not ${show(text)}.`);
      }
      const source = batchedSource(layout.dtype, this.#signature.params, cuda);
      this.#onGpu = new Kernel<Params>({
        name: KERNEL_NAME,
        params: { ...counted, uvec_shared: { write: 'uint64' } },
        source,
      });
    }
  }

  /** Compiles it ahead of the first launch. */
  compile(device?: Device): Promise<void> {
    return runAsync(() => this.#prepare(optionalDevice(device)));
  }

  /** Compiles the `cuda` expressions, with NVRTC and no GPU. */
  async check(options?: CheckOptions): Promise<void> {
    await (this.#onGpu ?? this.#onCpu)?.check(options);
  }

  launch(args: KernelArgs<P>, options: BatchOptions & WaitOptions): void {
    run(this.#launch(args, options, true));
  }

  /** Resolves when the work is queued. */
  launchAsync(args: KernelArgs<P>, options: BatchOptions & AsyncWaitOptions): Promise<void> {
    return runAsync(() => this.#launch(args, options, false));
  }

  #kernelFor(device: number): Kernel {
    const [found, part] = device >= FIRST_CUDA ? [this.#onGpu, 'cuda'] : [this.#onCpu, 'cpu'];
    return found ?? fail('DEVICE', `this batched copy cannot run on ${deviceName(device)}: it has no ${part} part.`);
  }

  *#prepare(chosen: number | undefined): Steps<void> {
    const device = chosen ?? (yield* defaultDeviceNumber(Wait.ASYNC));
    yield this.#kernelFor(device).compile(deviceName(device));
  }

  *#launch(args: object, options: BatchOptions & AsyncWaitOptions, blocking: boolean): Steps<void> {
    checkNotRecording();
    const { ranges, device: named } = checkRequiredOptions(options, OPTIONS, 'the launch options');
    const all: Record<string, unknown> = { ...args, uvec_ranges: checkInteger(ranges, 'ranges', 0) };
    const wait = Wait.fromChecked(options, blocking);
    const { claims, regions } = this.#signature.bind(args);
    // The launch below may come after a wait, and must not overwrite what has been appended by then.
    for (const [at, { name }] of this.#signature.vectors.entries())
      if (claims[at].isCapped) all[name] = { [REGION]: regions[at].slice(0) };
    const number = yield* launchDevice(claims, named, wait);
    const kernel = this.#kernelFor(number);
    const shape = { device: deviceName(number), grid: GRID, block: BLOCK, ...wait.options };
    if (number < FIRST_CUDA) return yield* kernel[LAUNCH](all, shape, blocking);

    const shared = yield* zeros('uint64', SHARED_WORDS, { device: shape.device }, wait);
    try {
      yield* kernel[LAUNCH]({ ...all, uvec_shared: { [REGION]: shared } }, shape, blocking);
    } finally {
      shared.dispose();
    }
  }
}

/** Defines a batched copy. `params` types both `launch` and the `cpu` functions. */
export function batchedCopy<T extends DType, const P extends Params>(
  definition: BatchedCopyDefinition<T, P>,
): BatchedCopy<T, P> {
  return new BatchedCopy(definition);
}
