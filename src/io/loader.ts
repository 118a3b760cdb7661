// What the loads of all formats share: the options, the new vectors, progress, and cleaning up after a failure.
import { deviceNumber } from '../device/devices.js';
import { checkEntries, checkFunction, checkInteger, show } from '../errors/checks.js';
import { fail, inContext, UVecError } from '../errors/error.js';
import { checkOptions, type Names, optionNames } from '../errors/options.js';
import type { Geometry } from '../tensor/geometry.js';
import { owningTensor, type Tensor } from '../tensor/tensor.js';
import type { ScalarType } from '../types/dtypes.js';
import { checkSameType, elementLayout } from '../types/elements.js';
import type { Layout } from '../types/layout.js';
import { CREATE_OPTIONS, type CreateOptions, fromUserArray, uninitializedSteps } from '../vector/create.js';
import { checkKeepOn, keepOn } from '../vector/keep-on.js';
import { checkLabel, LONGEST_LABEL } from '../vector/label.js';
import type { Region } from '../vector/region.js';
import { UVec } from '../vector/uvec.js';
import { type AsyncWaitOptions, isTurnDue, runAsync, type Steps, Wait, yieldToEventLoop } from '../wait/steps.js';
import { FileCall, quoteName } from './file-call.js';
import type { ChunkInput, Input } from './input.js';
import { type Content, Source } from './source.js';
import { Transfers } from './transfers.js';

/** Progress counts the bytes of the elements that are loaded, without headers. */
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

export type Dtypes = Readonly<Record<string, ScalarType>>;
export type NoDtypes = Record<never, never>;

export interface LoadManyOptions<
  T extends ScalarType = ScalarType,
  N extends string = string,
  D extends Dtypes = Dtypes,
> extends LoadOptions<T> {
  /** Load only these. Each must be there. */
  names?: readonly N[];
  /** The type that each of these must hold, in the place of `dtype`. Each must be there. Nothing is converted. */
  dtypes?: D;
}

/** The tensors of a load with `dtype` T, `names` N and `dtypes` D. */
export type Tensors<T extends ScalarType, N extends string, D extends Dtypes> = [keyof D] extends [never]
  ? Record<N, Tensor<T>>
  : string extends keyof D
    ? Record<N, Tensor<T | D[string]>>
    : string extends N
      ? { -readonly [K in keyof D]: Tensor<D[K]> } & Record<string, Tensor<T | D[keyof D]>>
      : { [K in N]: Tensor<K extends keyof D ? D[K] : T> };

/** An object that is built a name at a time, so that the event loop can turn meanwhile. `__proto__` is a name too. */
export class NamedValues<V> {
  readonly #values: Record<string, V> = Object.create(null);

  set(name: string, value: V): void {
    this.#values[name] = value;
  }

  /** Nothing may be set afterwards. */
  toObject(): Record<string, V> {
    return Object.setPrototypeOf(this.#values, Object.prototype);
  }
}

/** An array in a file, as its header describes it. */
export interface Stored {
  readonly dtype: ScalarType;
  readonly geometry: Geometry;
  readonly bigEndian?: boolean;
}

export const bytesOf = ({ dtype, geometry }: Stored): number => geometry.count * elementLayout(dtype).size;

export const LOAD_OPTIONS: Names = optionNames(...CREATE_OPTIONS, 'dtype', 'maxBytes', 'onProgress');
export const LOAD_MANY_OPTIONS: Names = optionNames(...LOAD_OPTIONS, 'names', 'dtypes');

const STREAM_BYTES = 2 ** 32;
/** What a source that is kept whole may have beyond `maxBytes`, for its headers and its directory. */
const SLACK_BYTES = 2 ** 26;

function checkDtypes(dtypes: unknown): Map<string, Layout> {
  const given = checkEntries(dtypes, 'dtypes', "{ weight: 'float32' }").filter(([, dtype]) => dtype !== undefined);
  return new Map(given.map(([name, dtype]) => [name, elementLayout(dtype as ScalarType)]));
}

function* disposeAll(regions: readonly Region[]): Steps<void> {
  for (const region of regions) {
    region.dispose();
    if (isTurnDue()) yield* yieldToEventLoop(Wait.ASYNC);
  }
}

function withRemedy(error: unknown): unknown {
  if (!(error instanceof UVecError)) return error;
  const detail = error.message.slice(error.code.length + 2).replace(/\.?$/, '.');
  return new UVecError(error.code, `${detail} ${Loader.LEAVE_OUT}`);
}

export class Loader {
  /** The remedy for any entry that is refused. */
  static readonly LEAVE_OUT = 'To leave it out, list the others in the names option.';

  readonly call: FileCall;
  readonly source: Source;
  readonly transfers: Transfers;
  readonly maxBytes: number;
  readonly device: number;
  /** The names that `names` or `dtypes` has, or undefined if all entries are wanted. */
  readonly mentioned: ReadonlySet<string> | undefined;
  readonly #creation: CreateOptions;
  readonly #onProgress: LoadOptions['onProgress'];
  readonly #names: ReadonlySet<string> | undefined;
  readonly #dtypes: ReadonlyMap<string, Layout>;
  readonly #wanted: Layout | undefined;
  readonly #keptOn: number | undefined;
  readonly #regions: Region[] = [];
  #bytes = 0;
  #totalBytes = 0;

  private constructor(source: Source, options: LoadManyOptions) {
    const { arena, capacity, label, keepOn = null, dtype, dtypes = {}, names, onProgress } = options;
    const { maxBytes = source.isStream ? STREAM_BYTES : Infinity } = options;
    this.call = new FileCall(options);
    this.source = source;
    this.transfers = new Transfers(this.call);
    this.maxBytes = maxBytes === Infinity ? maxBytes : checkInteger(maxBytes, 'maxBytes', 0);
    this.#wanted = dtype === undefined ? undefined : elementLayout(dtype);
    this.device = this.call.wait.device ?? deviceNumber(arena?.device ?? 'cpu');
    this.#keptOn = checkKeepOn(keepOn);
    this.#creation = { arena, capacity, label: checkLabel(label) } as CreateOptions;
    if (onProgress !== undefined) checkFunction(onProgress, 'onProgress');
    this.#onProgress = onProgress?.bind(options);
    if (names !== undefined && !(Array.isArray(names) && names.every((name) => typeof name === 'string')))
      fail('ARGUMENT', `names must be an array of strings, not ${show(names)}.`);
    this.#dtypes = checkDtypes(dtypes);
    this.#names = names && new Set(names);
    this.mentioned = names && new Set([...names, ...this.#dtypes.keys()]);
  }

  /** The tensors that `read` has made are whole when this resolves, and disposed when it rejects. */
  static async run<R>(
    source: unknown,
    options: LoadManyOptions | undefined,
    names: Names,
    read: (loader: Loader) => Promise<R>,
  ): Promise<R> {
    const opened = new Source(source);
    try {
      const loader = new Loader(opened, checkOptions(options, names));
      return await loader.call.within(`cannot load ${opened.name}`, () => loader.#complete(read));
    } finally {
      await opened.close();
    }
  }

  /** Those of the entries that the `names` option asks for. `firstNames` are some of the file's, for a message. Other options have the `further` names. */
  async select<V>(
    entries: Iterable<[string, V]>,
    firstNames: readonly string[],
    further: readonly string[] = [],
  ): Promise<[string, V][]> {
    const missing = new Set([...(this.mentioned ?? this.#dtypes.keys()), ...further]);
    const selected: [string, V][] = [];
    for (const entry of entries) {
      await this.call.letLoopTurn();
      missing.delete(entry[0]);
      if (this.#names?.has(entry[0]) ?? true) selected.push(entry);
    }
    for (const name of missing)
      fail('ARGUMENT', `it has nothing named ${show(name)}. Its names begin with ${show(firstNames)}.`);
    return selected;
  }

  mentions(name: string): boolean {
    return (this.mentioned ?? this.#dtypes).has(name);
  }

  /** The type that the options demand of an entry, or of the only array. */
  typeWanted(name?: string): Layout | undefined {
    return (name === undefined ? undefined : this.#dtypes.get(name)) ?? this.#wanted;
  }

  /** Puts the entry's name in front of the detail of errors. */
  about<R>(name: string, work: () => R | Promise<R>): R | Promise<R> {
    return this.call.explaining(work, (error) => inContext(error, quoteName(name)));
  }

  /** The same for checks that refuse this entry alone. Their errors also say how to do without it. */
  aboutOptional<R>(name: string, check: () => R | Promise<R>): R | Promise<R> {
    const run = (): R | Promise<R> => this.about(name, () => this.call.explaining(check, withRemedy));
    return this.call.letLoopTurn()?.then(run) ?? run();
  }

  /** Call it for all arrays, and then `checkTotal`, before the first `take`. */
  admit(stored: Stored, name?: string): void {
    const wanted = this.typeWanted(name);
    if (wanted) checkSameType(elementLayout(stored.dtype), wanted, name === undefined ? 'the file' : 'it');
    this.#totalBytes += bytesOf(stored);
  }

  checkTotal(): void {
    if (this.#totalBytes > this.maxBytes)
      fail(
        'LIMIT',
        `the elements have ${this.#totalBytes} bytes, past maxBytes, which is ${this.maxBytes}. Give a larger one.`,
      );
  }

  /** Keeps all of a stream, for a format that cannot be read from front to back. */
  spool(stream: Input): Promise<Content> {
    return this.source.spool(stream as ChunkInput, (bytes) => this.checkKept(bytes));
  }

  /** For bytes that are kept while the load lasts. */
  checkKept(bytes: number): void {
    if (bytes > this.maxBytes + SLACK_BYTES)
      fail('LIMIT', `it has more bytes than maxBytes, which is ${this.maxBytes}. Give a larger one.`);
  }

  /** A new vector with the load's options, which is disposed if the load fails. */
  async create(name: string | undefined, make: (options: CreateOptions, wait: Wait) => Steps<Region>): Promise<Region> {
    const options = {
      ...this.#creation,
      label: this.#creation.label ?? name?.slice(0, LONGEST_LABEL),
    } as CreateOptions;
    const region = await this.call.run((wait) => make(options, wait));
    this.#regions.push(region);
    return region;
  }

  /** Reports progress. */
  advance(bytes: number): void {
    this.#bytes += bytes;
    this.#onProgress?.({ bytes: this.#bytes, totalBytes: this.#totalBytes });
  }

  /** A new tensor of the input's next bytes. */
  async take(name: string | undefined, stored: Stored, input: Input): Promise<Tensor> {
    const { dtype, geometry, bigEndian } = stored;
    const [layout, length, device] = [elementLayout(dtype), geometry.count, this.device];
    const memory = bigEndian ? undefined : input.readHeld(bytesOf(stored));
    const region = await this.create(name, (options, wait) =>
      memory
        ? fromUserArray({ memory, layout, length }, wait, options)
        : uninitializedSteps(dtype, length, options, wait),
    );
    const onFilled = (bytes: number): void => this.advance(bytes);
    const destination = { storage: region.held(), device, swapBytes: bigEndian ? layout.size : 1, onFilled };
    await (memory ? this.transfers.noteCopy(destination, 0, memory.length) : input.fill(destination, this.transfers));
    return owningTensor(new UVec(region), geometry);
  }

  async #complete<R>(read: (loader: Loader) => Promise<R>): Promise<R> {
    try {
      const result = await read(this);
      await this.#finish();
      return result;
    } catch (error) {
      this.transfers.cancel();
      await runAsync(() => disposeAll(this.#regions));
      throw error;
    }
  }

  async #finish(): Promise<void> {
    await this.transfers.finish();
    if (this.#totalBytes === 0) this.advance(0);
    const device = this.#keptOn;
    if (device !== undefined)
      for (const region of this.#regions) await this.call.run((wait) => keepOn(region.held(), device, wait));
    this.call.wait.signal?.throwIfAborted();
  }
}
