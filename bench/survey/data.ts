// uvec's side of a case's data: making its inputs, and the digest of its result.
import { type Device, kernel, type ScalarType, Tensor, UVec } from 'uvec';
import { convert, sum } from 'uvec/ops';
import { type Digest, type Input, SUMS } from './case.js';
import { isFloat } from './draw.js';

export type Value = UVec<ScalarType> | Tensor<ScalarType>;

const KINDS = ['random', 'rising', 'distinct'];
/** How far apart the inputs of a case begin in the sequence of random numbers. As in python/survey_library.py. */
const INPUT_DISTANCE = 104_729;
const HOST_ARRAYS = { float32: Float32Array, int32: Int32Array, uint8: Uint8Array };

function element(i: number, kind: number, start: number, scale: number, shift: number): number {
  if (kind === 1) return i * scale + shift;
  if (kind === 2) return (i * 15485863) % scale;
  let hash = Math.imul(i + start + 1, 0x9e3779b1);
  hash = Math.imul(hash ^ (hash >>> 15), 0x85ebca6b);
  return (((hash ^ (hash >>> 13)) >>> 8) / 16777216) * scale + shift;
}

function generator(dtype: 'float32' | 'int32') {
  return kernel({
    name: 'generate',
    params: { out: { overwrite: dtype }, kind: 'int32', start: 'int32', scale: 'float64', shift: 'float64' },
    helpers: { element },
    each(i, { out, kind, start, scale, shift }, { element }) {
      out[i] = element(i, kind, start, scale, shift);
    },
  });
}

const generators: Partial<Record<'float32' | 'int32', ReturnType<typeof generator>>> = {};

/** With `onHost` no kernel runs, so that the first use of one is still to come. That takes only `HOST_ARRAYS`. */
export function storageOf(input: Input, position: number, device: Device, onHost: boolean): UVec<ScalarType> {
  const { dtype, length, scale, shift } = input;
  const [kind, start] = [KINDS.indexOf(input.values), position * INPUT_DISTANCE];
  if (onHost) {
    const elements = new HOST_ARRAYS[dtype as 'int32'](length).map((_, i) => element(i, kind, start, scale, shift));
    return UVec.from(elements, { device });
  }
  if (scale === 0) return UVec.full(dtype, length, shift, { device });
  const made = isFloat(dtype) ? 'float32' : 'int32';
  const out = UVec.uninitialized(made, length, { device });
  generators[made] ??= generator(made);
  generators[made].launch({ out, kind, start, scale, shift }, { device, threads: length });
  if (made === dtype) return out;
  const converted = convert(out, dtype);
  out.dispose();
  return converted;
}

/** A plain vector where that will do, as a user would pass it. */
export function viewOf(storage: UVec<ScalarType>, { shape, strides, offset }: Input): Value {
  if (shape.length > 1 || strides) return storage.tensor(shape, { strides, offset });
  return offset > 0 ? storage.view(offset) : storage;
}

/** Frees a result: a vector, a tensor, or an array or object of them. */
export function free(result: unknown): void {
  if (result instanceof UVec || result instanceof Tensor) result.dispose();
  else if (typeof result === 'object' && result !== null && !ArrayBuffer.isView(result))
    for (const each of Object.values(result)) free(each);
}

/** Several values count as one, joined end to end. */
export function digestOf(result: Value | Value[] | number[] | boolean, device: Device): Digest {
  const values = [result].flat();
  const all = UVec.zeros('float64', 0, { device });
  for (const value of values) {
    const wide =
      typeof value === 'object' ? convert(value, 'float64', { device }) : UVec.scalar('float64', Number(value));
    all.append(wide instanceof Tensor ? wide.vector : wide, { device });
    wide.dispose();
  }
  const { length } = all;
  all.resize(length + SUMS - (length % SUMS), { device });
  const columns = sum(all.tensor([all.length / SUMS, SUMS]), { axis: 0 });
  const sums = [...columns.vector.toTypedArray()];
  free([all, columns]);
  return { length, sums, dtype: typeof values[0] === 'object' ? values[0].dtype : undefined };
}
