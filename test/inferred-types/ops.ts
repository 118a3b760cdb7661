// Checked by `npm run typecheck`, never run.
import { type Tensor, UVec } from 'uvec';
import {
  argMax,
  convert,
  gather,
  lazy,
  map,
  mapAsync,
  matmul,
  max,
  mean,
  nearest,
  normalize,
  scan,
  scatter,
  searchSorted,
  select,
  softmax,
  sort,
  sum,
  sumAsync,
  topK,
  unique,
  variance,
} from 'uvec/ops';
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

const [x, half, brain] = [UVec.zeros('float32', 6), UVec.zeros('float16', 6), UVec.zeros('bfloat16', 6)];
const [bytes, wide] = [UVec.zeros('uint8', 6), UVec.zeros('uint64', 6)];

expectTypeOf(map({ x, k: 2 }, ({ x, k }) => x * k)).toEqualTypeOf<UVec<'float32'>>();
expectTypeOf(map({ v }, ({ v }) => v / 2)).toEqualTypeOf<UVec<'float64'>>();
expectTypeOf(map({ half, bytes }, ({ half, bytes }) => half * bytes)).toEqualTypeOf<UVec<'float16'>>();
expectTypeOf(map({ half, brain }, ({ half, brain }) => half * brain)).toEqualTypeOf<UVec<'float32'>>();
expectTypeOf(map({ half, matrix }, ({ half, matrix }) => half * matrix)).toEqualTypeOf<Tensor<'float32'>>();
expectTypeOf(map({ x, wide }, ({ x, wide }) => x + Number(wide))).toEqualTypeOf<UVec<'float64'>>();
expectTypeOf(map({ x }, ({ x }) => x > 2)).toEqualTypeOf<UVec<'uint8'>>();
expectTypeOf(map({ x, k: 1n }, ({ k }, _, i) => k + BigInt(i))).toEqualTypeOf<UVec<'int64'>>();
expectTypeOf(map({ wide }, ({ wide }) => wide * 2n)).toEqualTypeOf<UVec<'uint64'>>();
expectTypeOf(mapAsync({ x }, ({ x }) => x, { dtype: 'int8' })).toEqualTypeOf<Promise<UVec<'int8'>>>();
expectTypeOf(map({ x }, (_, { random }, i) => random(1, i), { out: half })).toEqualTypeOf<UVec<'float16'>>();
const [squares, rows] = [lazy({ half }, ({ half }) => half * half), lazy({ matrix }, ({ matrix }) => matrix > 0)];
expectTypeOf(max(squares)).toEqualTypeOf<UVec<'float32'>>();
expectTypeOf(sum(rows, { axis: [0, 1] })).toEqualTypeOf<Tensor<'uint64'>>();
expectTypeOf(map({ rows, squares }, ({ rows, squares }) => rows * squares)).toEqualTypeOf<Tensor<'float32'>>();
expectTypeOf(
  select(
    x,
    lazy({ x }, ({ x }) => x > 0),
  ),
).toEqualTypeOf<UVec<'float32'>>();
expectTypeOf(
  gather(
    x,
    lazy({ v }, ({ v }) => v >> 1, { dtype: 'int32' }),
  ),
).toEqualTypeOf<UVec<'float32'>>();
expectTypeOf(mean(v)).toEqualTypeOf<UVec<'float64'>>();
expectTypeOf(variance(v, { ddof: 1, keepDims: true })).toEqualTypeOf<Tensor<'float64'>>();
expectTypeOf(softmax(half)).toEqualTypeOf<UVec<'float16'>>();
expectTypeOf(normalize(x.tensor([2, 3]), { axis: 0 })).toEqualTypeOf<Tensor<'float32'>>();
expectTypeOf(unique(v).values).toEqualTypeOf<UVec<'int16'>>();
expectTypeOf(unique(matrix, { inverse: true }).inverse).toEqualTypeOf<Tensor<'uint32'>>();
expectTypeOf(searchSorted(v, matrix, { side: 'right' })).toEqualTypeOf<Tensor<'uint32'>>();
scatter(wide, v, 1, { reduce: 'add' });

// @ts-expect-error: a function returns one number
map({ x }, ({ x }) => [x]);
// @ts-expect-error: there is no such input
map({ x }, ({ y }) => y);
// @ts-expect-error: a lazy has no out
lazy({ x }, ({ x }) => x, { out: x });
// @ts-expect-error: a lazy is no target
scatter(squares, v, 1);
const halved = lazy({ v }, ({ v }) => v >> 1);
// @ts-expect-error: without a dtype these indices are floats
gather(x, halved);
// @ts-expect-error: softmax takes floats
softmax(v);
// @ts-expect-error: only a variance has ddof
mean(v, { ddof: 1 });
// @ts-expect-error: the inverse has not been asked for
unique(v).inverse;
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

const halves = UVec.zeros('float16', 4);
expectTypeOf(matmul(halves.tensor([2, 2]), halves.view(2))).toEqualTypeOf<Tensor<'float16'>>();
expectTypeOf(matmul(halves, halves, { dtype: 'float32', bias: x })).toEqualTypeOf<UVec<'float32'>>();
expectTypeOf(matmul(bytes, bytes)).toEqualTypeOf<UVec<'int32'>>();
expectTypeOf(nearest(halves.tensor([2, 2]), halves, 1).scores).toEqualTypeOf<Tensor<'float32'>>();
expectTypeOf(nearest(bytes, bytes, 1).scores).toEqualTypeOf<UVec<'int32'>>();
expectTypeOf(nearest(bytes, bytes, 1, { metric: 'cosine' }).scores).toEqualTypeOf<UVec<'float32'>>();
expectTypeOf(nearest(bytes, bytes, 1, { indexType: 'uint64' }).indices).toEqualTypeOf<UVec<'uint64'>>();
// @ts-expect-error: both sides have one type
matmul(halves, bytes);
// @ts-expect-error: wider integers are not multiplied
nearest(v, v, 1);
