// Checked by `npm run typecheck`, never run.
import { type Tensor, UVec } from 'uvec';
import { argMax, convert, gather, scan, scatter, select, sort, sum, sumAsync, topK } from 'uvec/ops';
import { expectTypeOf } from 'vitest';

const v = UVec.zeros('int16', 6);
const matrix = v.readonly().tensor([2, 3]);

expectTypeOf(sum(v).get(0)).toEqualTypeOf<bigint>();
expectTypeOf(sumAsync(convert(matrix, 'float16'), { axis: 1 })).toEqualTypeOf<Promise<Tensor<'float64'>>>();
expectTypeOf(argMax(matrix)).toEqualTypeOf<UVec<'uint32'>>();
expectTypeOf(topK(v, 2, { indexType: 'uint64' }).indices).toEqualTypeOf<UVec<'uint64'>>();
expectTypeOf(topK(matrix, 2, { axis: 0 }).values).toEqualTypeOf<Tensor<'int16'>>();
expectTypeOf(select(matrix, v)).toEqualTypeOf<Tensor<'int16'>>();
expectTypeOf(gather(v, v)).toEqualTypeOf<UVec<'int16'>>();
expectTypeOf(sort(v, { out: v.tensor([6]) })).toEqualTypeOf<Tensor<'int16'>>();
expectTypeOf(scan(v)).toEqualTypeOf<UVec<'int64'>>();
expectTypeOf(scan(UVec.zeros('uint8', 1))).toEqualTypeOf<UVec<'uint64'>>();
expectTypeOf(scan(UVec.zeros('float16', 1))).toEqualTypeOf<UVec<'float16'>>();
expectTypeOf(scan(matrix, { dtype: 'int32', axis: 0 })).toEqualTypeOf<Tensor<'int32'>>();
expectTypeOf(scan(v, { out: UVec.zeros('uint32', 6) })).toEqualTypeOf<UVec<'uint32'>>();

// @ts-expect-error: an unknown option beside a known one
sum(matrix, { axis: 1, keepdims: true });
// @ts-expect-error: an option of another operation
scan(v, { exclusive: true, descending: true });
// @ts-expect-error: only argSort gives indices
sort(v, { axis: 0, indexType: 'uint64' });
// @ts-expect-error: indices are integers
gather(v, UVec.zeros('float32', 1));
// @ts-expect-error: a read-only tensor is no target
scatter(matrix, v, v);
// @ts-expect-error: the sum of int16 is int64
sum(v, { out: v });
