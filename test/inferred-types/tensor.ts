// Checked by `npm run typecheck`, never run.
import { copyTensor, type ReadonlyTensor, Tensor, UVec } from 'uvec';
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
