// Checked by `npm run typecheck`, never run.
import type { IncomingMessage, ServerResponse } from 'node:http';
import * as arrow from 'apache-arrow';
import { type Tensor, UVec } from 'uvec';
import { type ArrowScalar, fromArrow, fromArrowAsync, toArrow, validFromArrow } from 'uvec/arrow';
import { load, loadArchive, type NpyType, save, saveArchive } from 'uvec/npy';
import * as safetensors from 'uvec/safetensors';
import { expectTypeOf } from 'vitest';

const v = UVec.zeros('float32', 6);

expectTypeOf(await load('a.npy')).toEqualTypeOf<Tensor<NpyType>>();
expectTypeOf(await load('a.npy', { dtype: 'int64' })).toEqualTypeOf<Tensor<'int64'>>();
await save('a.npy', await load('a.npy'));
await save('a.npy', v);
await save('a.npy', v.readonly().tensor([2, 3]));
// @ts-expect-error: NumPy has no bfloat16
await save('a.npy', UVec.zeros('bfloat16', 1));

declare const [request, response, body]: [IncomingMessage, ServerResponse, NonNullable<Response['body']>];
await save(response, await load(request));
await load(body, { onProgress: ({ bytes, totalBytes }) => bytes / totalBytes });
expectTypeOf(await loadArchive(new Uint8Array(1))).toEqualTypeOf<Record<string, Tensor<NpyType>>>();
expectTypeOf(await loadArchive('a.npz', { names: ['x'], dtype: 'int8' })).toEqualTypeOf<Record<'x', Tensor<'int8'>>>();
await saveArchive('a.npz', { v, t: UVec.zeros('int8', 1).readonly().tensor([]), ...(await loadArchive('a.npz')) });
const model = await safetensors.load('a.safetensors', { names: ['w'], dtype: 'bfloat16' });
expectTypeOf(model.tensors).toEqualTypeOf<Record<'w', Tensor<'bfloat16'>>>();
await safetensors.save('a.safetensors', { v, ...model.tensors }, { metadata: model.metadata });
// @ts-expect-error: NumPy has no bfloat16
await saveArchive('a.npz', model.tensors);

expectTypeOf(await load('a.npy', { dtype: 'bfloat16' })).toEqualTypeOf<Tensor<'bfloat16'>>();
const mixed = await loadArchive('a.npz', { dtypes: { w: 'bfloat16', ids: 'int64' } });
expectTypeOf(mixed.w).toEqualTypeOf<Tensor<'bfloat16'>>();
expectTypeOf(mixed.ids.get(0)).toEqualTypeOf<bigint>();
expectTypeOf(mixed.other).toExtend<Tensor<NpyType | 'bfloat16'>>();
const picked = await safetensors.load('a.safetensors', { names: ['w', 'b'], dtypes: { w: 'int8' }, dtype: 'float32' });
expectTypeOf(picked.tensors).toEqualTypeOf<{ w: Tensor<'int8'>; b: Tensor<'float32'> }>();
expectTypeOf((await safetensors.load('a.safetensors', { dtypes: { w: 'int8' } })).tensors.w).toEqualTypeOf<
  Tensor<'int8'>
>();
declare const anyOptions: safetensors.LoadOptions;
expectTypeOf((await safetensors.load('a.safetensors', anyOptions)).tensors).toEqualTypeOf<
  safetensors.Loaded['tensors']
>();
// @ts-expect-error: there is no such type
await loadArchive('a.npz', { dtypes: { w: 'float8' } });

declare const lists: arrow.Vector<arrow.List<arrow.Bool>>;
expectTypeOf(fromArrow(lists)).toEqualTypeOf<UVec<'uint8'>>();

declare const table: arrow.Table<{ id: arrow.Uint64; rows: arrow.FixedSizeList<arrow.FixedSizeList<arrow.Float16>> }>;
declare const untyped: arrow.Table;
declare function present<T>(value: T | null): T;

expectTypeOf(fromArrow(arrow.makeVector(new Int16Array(1)))).toEqualTypeOf<UVec<'int16'>>();
expectTypeOf(fromArrow(present(table.getChild('id')))).toEqualTypeOf<UVec<'uint64'>>();
expectTypeOf(await fromArrowAsync(present(table.getChild('rows')))).toEqualTypeOf<UVec<'float16'>>();
expectTypeOf(fromArrow(present(untyped.getChild('x')))).toEqualTypeOf<UVec<ArrowScalar>>();
expectTypeOf(fromArrow(present(untyped.getChild('x')), { dtype: 'int8' })).toEqualTypeOf<UVec<'int8'>>();
// @ts-expect-error: nothing is converted
fromArrow(present(table.getChild('id')), { dtype: 'int8' });

expectTypeOf(toArrow(v.lease('read'))).toEqualTypeOf<arrow.Vector<arrow.Float32>>();
expectTypeOf(toArrow(v.lease('write'), { listSize: 3 })).toEqualTypeOf<
  arrow.Vector<arrow.FixedSizeList<arrow.Float32>>
>();
// @ts-expect-error: Arrow has no bfloat16
toArrow(UVec.zeros('bfloat16', 1).lease('read'));

declare const times: arrow.Vector<arrow.TimestampNanosecond>;
declare const days: arrow.Vector<arrow.DateDay>;
declare const words: arrow.Vector<arrow.Dictionary<arrow.Utf8, arrow.Uint16>>;
expectTypeOf(fromArrow(times, { nulls: 0n })).toEqualTypeOf<UVec<'int64'>>();
expectTypeOf(fromArrow(days, { nulls: -1 })).toEqualTypeOf<UVec<'int32'>>();
expectTypeOf(fromArrow(words)).toEqualTypeOf<UVec<'uint16'>>();
expectTypeOf(fromArrow(lists, { nulls: false })).toEqualTypeOf<UVec<'uint8'>>();
expectTypeOf(validFromArrow(words)).toEqualTypeOf<UVec<'uint8'>>();
// @ts-expect-error: days are numbers
fromArrow(days, { nulls: 0n });
