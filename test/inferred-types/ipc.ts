// Checked by `npm run typecheck`, never run.
import { type ReadonlyUVec, UVec } from 'uvec';
import { connect, publish } from 'uvec/ipc';
import { expectTypeOf } from 'vitest';

const v = UVec.zeros('int32', 6);
await publish('socket', { v, fixed: v.readonly(), matrix: v.tensor([2, 3]) });
// @ts-expect-error: a typed array is no vector
await publish('socket', { v: new Int32Array(1) });

const peer = await connect('socket');
expectTypeOf((await peer.borrow('v', 'write', { dtype: 'int32' })).vector).toEqualTypeOf<UVec<'int32'>>();
expectTypeOf((await peer.borrow('v', 'read')).vector).toEqualTypeOf<ReadonlyUVec>();
