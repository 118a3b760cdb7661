// From an Arrow file or stream to vectors. All of it is read into a vector on the host, in which the columns are found.
// Their chunks then go to the device straight from that pinned memory.
import { HOST } from '../../device/devices.js';
import { show } from '../../errors/checks.js';
import { fail } from '../../errors/error.js';
import { optionNames } from '../../errors/options.js';
import { Claim, READ } from '../../lease/claim.js';
import type { Storage } from '../../lease/storage.js';
import { type ArrayPart, valuesIn } from '../../run/joined-arrays.js';
import { runWithoutLease } from '../../run/operation.js';
import { elementLayout } from '../../types/elements.js';
import { copyRange } from '../../vector/contents.js';
import { from, fromParts, uninitializedSteps } from '../../vector/create.js';
import { REGION } from '../../vector/region.js';
import { UVec } from '../../vector/uvec.js';
import { isTurnDue, runAsync, type Steps, Wait, yieldToEventLoop } from '../../wait/steps.js';
import { checkFormat } from '../formats.js';
import { asBytes } from '../input.js';
import {
  type Dtypes,
  LOAD_MANY_OPTIONS,
  Loader,
  type LoadManyOptions,
  NamedValues,
  type NoDtypes,
  type Tensors,
} from '../loader.js';
import { inputOf, type LoadSource } from '../source.js';
import type { ArrowScalar } from './dtypes.js';
import { type Plan, planColumns } from './plan-columns.js';
import { validityOf } from './values.js';

type Filler = number | bigint | boolean;

export interface LoadOptions<
  T extends ArrowScalar = ArrowScalar,
  N extends string = string,
  D extends Dtypes = NoDtypes,
  V extends string = never,
> extends LoadManyOptions<T, N, D> {
  /** What each null becomes, in all columns or by their names. Without it, a null is refused. */
  nulls?: Filler | Readonly<Record<string, Filler>>;
  /** The columns, of any type, of which a mask is wanted that is 1 for each row that is not null. */
  valid?: readonly V[];
}

type Vectors<Named> = { [Name in keyof Named]: Named[Name] extends { vector: infer Vector } ? Vector : never };

export interface Loaded<
  T extends ArrowScalar = ArrowScalar,
  N extends string = string,
  D extends Dtypes = NoDtypes,
  V extends string = never,
> extends Disposable {
  columns: Vectors<Tensors<T, N, D>>;
  valid: Record<V, UVec<'uint8'>>;
  /** For each column of codes, the entries that those stand for. */
  dictionaries: Record<string, (string | null)[]>;
  rows: number;
  /** Frees all vectors. */
  dispose(): void;
}

const OPTIONS = optionNames(...LOAD_MANY_OPTIONS, 'nulls', 'valid');

async function readWhole(loader: Loader): Promise<UVec<'uint8'>> {
  const { call, source, transfers } = loader;
  const { input, content } = await source.open(call);
  await checkFormat(input, 'Arrow data', 'arrow');
  const whole = inputOf(content ?? (await loader.spool(input)), call);
  loader.checkKept(whole.size);
  const region = await runAsync(() => uninitializedSteps('uint8', whole.size, {}, Wait.ASYNC));
  try {
    await whole.fill({ storage: region.held(), device: HOST, swapBytes: 1, onFilled() {} }, transfers);
    await transfers.finish();
    return new UVec(region);
  } catch (error) {
    transfers.cancel();
    region.dispose();
    throw error;
  }
}

/** The parts lie in `bytes`, which are those of `file`, so their nulls are replaced where they are. */
function* copyChunks(
  parts: readonly ArrayPart[],
  bytes: Uint8Array,
  file: Storage,
  target: Storage,
  device: number,
  wait: Wait,
): Steps<void> {
  let begin = 0;
  for (const part of parts) {
    const values = valuesIn(part);
    if ('mend' in part) part.mend(values, 0);
    const [first, end] = [values.byteOffset - bytes.byteOffset, begin + values.byteLength];
    const source = new Claim(file, first, first + values.byteLength, READ);
    if (end > begin)
      yield* runWithoutLease(wait, () => copyRange({ storage: target, begin, end }, source, device, false));
    begin = end;
    if (isTurnDue()) yield* yieldToEventLoop(wait);
  }
}

async function makeColumns(loader: Loader, file: UVec<'uint8'>, bytes: Buffer, plan: Plan): Promise<object> {
  const [{ call }, { wanted, masked, dictionaries, rows }] = [loader, plan];
  const [columns, masks, made] = [new NamedValues<UVec>(), new NamedValues<UVec>(), [] as UVec[]];
  const add = (to: NamedValues<UVec>, name: string, vector: UVec): void => to.set(name, made[made.push(vector) - 1]);
  for (const [name, dtype, parts, length] of wanted) {
    const isInFile = parts.every((part) => valuesIn(part).buffer === bytes.buffer);
    const region = await loader.create(name, (options, wait) =>
      isInFile
        ? uninitializedSteps(dtype, length, options, wait)
        : fromParts(parts, elementLayout(dtype), wait, options),
    );
    if (isInFile)
      await call.run((wait) => copyChunks(parts, bytes, file[REGION].held(), region.held(), loader.device, wait));
    loader.advance(region.byteLength);
    add(columns, name, new UVec(region));
  }
  for (const [name, column] of masked) {
    const mask = await call.run((wait) => validityOf(column, wait));
    add(masks, name, new UVec(await loader.create(name, (options, wait) => from(mask, wait, options))));
  }
  const dispose = (): void => {
    for (const vector of made) vector.dispose();
  };
  return Object.defineProperties(
    { columns: columns.toObject(), valid: masks.toObject(), dictionaries: dictionaries.toObject(), rows },
    { dispose: { value: dispose }, [Symbol.dispose]: { value: dispose } },
  );
}

/** Reads the columns of an Arrow IPC file or stream, each into a new vector, as `fromArrow` would. */
export function load<
  T extends ArrowScalar = ArrowScalar,
  const N extends string = string,
  const D extends Dtypes = NoDtypes,
  const V extends string = never,
>(source: LoadSource, options?: LoadOptions<T, N, D, V>): Promise<Loaded<T, N, D, V>> {
  return Loader.run(source, options, OPTIONS, async (loader) => {
    const { nulls, valid = [] } = options ?? {};
    if (!(Array.isArray(valid) && valid.every((name) => typeof name === 'string')))
      fail('ARGUMENT', `valid must be an array of strings, not ${show(valid)}.`);
    const file = await readWhole(loader);
    try {
      // The lease keeps the bytes where they are. No other thread knows the vector, so its copies take none of their own.
      const lease = await file.leaseAsync('write');
      try {
        const bytes = asBytes(lease.array) as Buffer;
        const plan = await planColumns(loader, bytes, nulls, valid);
        return (await makeColumns(loader, file, bytes, plan)) as Loaded<T, N, D, V>;
      } finally {
        lease.release();
      }
    } finally {
      file.dispose();
    }
  });
}
