// What the loads of all formats share: the options, the new vectors, progress, and cleaning up after a failure.
import { deviceNumber } from '../device/devices.js';
import { checkFunction, checkInteger, show } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import { checkOptions, optionNames } from '../errors/options.js';
import type { Geometry } from '../tensor/geometry.js';
import { owningTensor, type Tensor } from '../tensor/tensor.js';
import type { ScalarType } from '../types/dtypes.js';
import { checkSameType, elementLayout } from '../types/elements.js';
import type { Layout } from '../types/layout.js';
import { type CreateOptions, uninitializedSteps } from '../vector/create.js';
import { checkKeepOn, keepOn } from '../vector/keep-on.js';
import { checkLabel, LONGEST_LABEL } from '../vector/label.js';
import type { Region } from '../vector/region.js';
import { UVec } from '../vector/uvec.js';
import type { AsyncWaitOptions } from '../wait/steps.js';
import { FileCall, quoteName } from './file-call.js';
import type { Input } from './input.js';
import { Source } from './source.js';
import { Transfers } from './transfers.js';

/** Of the elements that are loaded, without headers. */
export interface Progress {
  bytes: number;
  totalBytes: number;
}

/** Memory is taken on `device` only. The label is the file's or the tensor's name by default. */
export interface LoadOptions<T extends ScalarType = ScalarType> extends CreateOptions, AsyncWaitOptions {
  /** The type that the file must hold. Nothing is converted. */
  dtype?: T;
  /** More bytes of elements than this are refused before any memory is taken. For a stream it is 4 GiB by default. */
  maxBytes?: number;
  onProgress?: (progress: Progress) => void;
}

export interface LoadManyOptions<T extends ScalarType = ScalarType, N extends string = string> extends LoadOptions<T> {
  /** Load only these. Each must be there. */
  names?: readonly N[];
}

/** An array in a file, as its header describes it. */
export interface Stored {
  readonly dtype: ScalarType;
  readonly geometry: Geometry;
  readonly bigEndian?: boolean;
}

export const bytesOf = ({ dtype, geometry }: Stored): number => geometry.count * elementLayout(dtype).size;

const STREAM_BYTES = 2 ** 32;

export class Loader {
  readonly call: FileCall;
  readonly source: Source;
  readonly transfers: Transfers;
  readonly maxBytes: number;
  readonly #options: LoadManyOptions;
  readonly #wanted: Layout | undefined;
  readonly #device: number;
  readonly #keptOn: number | undefined;
  readonly #regions: Region[] = [];
  #bytes = 0;
  #totalBytes = 0;

  private constructor(source: Source, options: LoadManyOptions | undefined) {
    this.#options = {
      ...checkOptions(
        options,
        optionNames('capacity', 'arena', 'label', 'keepOn', 'dtype', 'maxBytes', 'onProgress', 'names'),
      ),
    };
    const {
      stream,
      arena,
      device = stream?.device ?? arena?.device ?? 'cpu',
      dtype,
      names,
      onProgress,
    } = options ?? {};
    this.call = new FileCall(options);
    this.source = source;
    this.transfers = new Transfers(this.call);
    const { maxBytes = this.source.isStream ? STREAM_BYTES : Infinity, label, keepOn = null } = options ?? {};
    this.maxBytes = maxBytes === Infinity ? maxBytes : checkInteger(maxBytes, 'maxBytes', 0);
    this.#wanted = dtype === undefined ? undefined : elementLayout(dtype);
    this.#device = deviceNumber(device);
    this.#options.device = device;
    this.#keptOn = checkKeepOn(keepOn);
    checkLabel(label);
    if (onProgress !== undefined) checkFunction(onProgress, 'onProgress');
    if (names !== undefined && !(Array.isArray(names) && names.every((name) => typeof name === 'string')))
      fail('ARGUMENT', `names must be an array of strings, not ${show(names)}.`);
  }

  /** The tensors that `read` has made are whole when this resolves, and disposed when it rejects. */
  static async run<R>(
    source: unknown,
    options: LoadManyOptions | undefined,
    read: (loader: Loader) => Promise<R>,
  ): Promise<R> {
    const opened = new Source(source);
    try {
      const loader = new Loader(opened, options);
      return await loader.call.within(`cannot load ${opened.name}`, () => loader.#complete(read));
    } finally {
      await opened.close();
    }
  }

  /** Those of the entries that the `names` option asks for. */
  select<V>(entries: ReadonlyMap<string, V>): Map<string, V> {
    const { names } = this.#options;
    const missing = names?.find((name) => !entries.has(name));
    if (missing !== undefined)
      fail('ARGUMENT', `it has nothing named ${show(missing)}. Its names are ${show([...entries.keys()])}.`);
    const wanted = names && new Set(names);
    return new Map([...entries].filter(([name]) => wanted?.has(name) ?? true));
  }

  /** Puts the entry's name in front of the detail of errors. */
  about<R>(name: string, work: () => R | Promise<R>): Promise<R> {
    return this.call.within(quoteName(name), work);
  }

  /** Call it for all arrays before the first `take`. */
  admit(stored: Stored): void {
    if (this.#wanted) checkSameType(elementLayout(stored.dtype), this.#wanted, 'the file');
    this.#totalBytes += bytesOf(stored);
    if (this.#totalBytes > this.maxBytes)
      fail(
        'LIMIT',
        `the elements have ${this.#totalBytes} bytes, past maxBytes, which is ${this.maxBytes}. Give a larger one.`,
      );
  }

  /** A new tensor of the input's next bytes. */
  async take(name: string | undefined, stored: Stored, input: Input): Promise<Tensor> {
    const { dtype, geometry, bigEndian } = stored;
    const { device, arena, capacity, label = name?.slice(0, LONGEST_LABEL) } = this.#options;
    const options = { device, arena, capacity, label } as CreateOptions;
    const region = await this.call.run((wait) => uninitializedSteps(dtype, geometry.count, options, wait));
    this.#regions.push(region);
    const swapBytes = bigEndian ? region.layout.size : 1;
    const onFilled = (bytes: number): void => this.#advance(bytes);
    await input.fill({ storage: region.held(), device: this.#device, swapBytes, onFilled }, this.transfers);
    return owningTensor(new UVec(region), geometry);
  }

  async #complete<R>(read: (loader: Loader) => Promise<R>): Promise<R> {
    try {
      const result = await read(this);
      await this.#finish();
      return result;
    } catch (error) {
      this.transfers.cancel();
      for (const region of this.#regions) region.dispose();
      throw error;
    }
  }

  #advance(bytes: number): void {
    this.#bytes += bytes;
    this.#options.onProgress?.({ bytes: this.#bytes, totalBytes: this.#totalBytes });
  }

  async #finish(): Promise<void> {
    await this.transfers.finish();
    if (this.#totalBytes === 0) this.#advance(0);
    const device = this.#keptOn;
    if (device !== undefined)
      for (const region of this.#regions) await this.call.run((wait) => keepOn(region.held(), device, wait));
    this.call.wait.signal?.throwIfAborted();
  }
}
