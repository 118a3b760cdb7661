// Checked by `npm run typecheck`, never run.
import { array, copyTensor, type ReadonlyTensor, struct, Tensor, UVec } from 'uvec';
import { expectTypeOf } from 'vitest';

const v = UVec.zeros('int32', 6);
const [writable, readonly] = [v.tensor([2, 3]), v.readonly().tensor([2, 3])];

expectTypeOf(writable.permute(1, 0).get(0, 0)).toEqualTypeOf<number>();
expectTypeOf(Tensor.attach(writable.share())).toEqualTypeOf<Tensor<'int32'>>();
expectTypeOf(Tensor.attach(readonly.share())).toEqualTypeOf<ReadonlyTensor<'int32'>>();
expectTypeOf(readonly.contiguous()).toEqualTypeOf<Tensor<'int32'>>();

copyTensor(readonly, writable);
// @ts-expect-error: a read-only tensor is no target
copyTensor(writable, readonly.slice(0, 0, 2));

expectTypeOf(Tensor.full('int64', [2], 1n).transpose().toTypedArray()[0]).toEqualTypeOf<bigint>();
expectTypeOf(Tensor.from([[1], [2]], { dtype: 'float16' })).toEqualTypeOf<Tensor<'float16'>>();
expectTypeOf(Tensor.from(new Int8Array(4), { shape: [2, 2] })).toEqualTypeOf<Tensor<'int8'>>();
expectTypeOf(await Tensor.fromAsync([new Float32Array(4)])).toEqualTypeOf<Tensor<'float32'>>();
// @ts-expect-error: nested arrays need a dtype
Tensor.from([[1]]);
// @ts-expect-error: permute takes axes
writable.transpose(0, 1);

const bodies = UVec.zeros(struct({ id: 'int64', path: array(struct({ at: array('float32', 3) }), 2) }), 1);
expectTypeOf(bodies.field('id')).toEqualTypeOf<Tensor<'int64'>>();
expectTypeOf(bodies.readonly().field('path.at')).toEqualTypeOf<ReadonlyTensor<'float32'>>();
// @ts-expect-error: it has no such member
bodies.field('mass');
// @ts-expect-error: numbers have no members
v.field('id');
