// Checked by `npm run typecheck`, never run.
import type { Piscina } from 'piscina';
import { type ReadonlyTensor, type ReadonlyUVec, type Tensor, UVec } from 'uvec';
import { type ChunkInput, task, UVecPool } from 'uvec/piscina';
import { expectTypeOf } from 'vitest';

const worker = {
  default: task(({ x }: { x: ReadonlyUVec<'float32'> }) => x.get(0)),
  pack: task(async (t: ReadonlyTensor<'int32'>) => ({ copies: [t.contiguous()] })),
  clear: task((v: UVec<'float32'>) => v.fill(0)),
  scale: task(({ chunks, args }: ChunkInput<{ x: UVec<'float32'> }, { by: number }>) => chunks.x.get(0) * args.by),
  count: task(({ chunks }: ChunkInput<{ x: ReadonlyUVec<'int32'> }>) => chunks.x.hash()),
  promised: Promise.resolve(task((v: UVec<'int32'>) => v.get(0))),
  unwrapped: (n: number) => n,
};
const pool = new UVecPool<typeof worker>();
const [x, ints] = [UVec.zeros('float32', 6), UVec.zeros('int32', 6)];

expectTypeOf(pool).toExtend<Piscina>();
expectTypeOf(pool.run({ x })).toEqualTypeOf<Promise<number>>();
expectTypeOf(pool.run({ x }, { signal: AbortSignal.abort() })).toEqualTypeOf<Promise<number>>();
expectTypeOf(pool.run(ints.tensor([6]), { name: 'pack' })).toEqualTypeOf<Promise<{ copies: Tensor<'int32'>[] }>>();
expectTypeOf(pool.run('anything', { filename: 'other.js', name: 'other' })).toEqualTypeOf<Promise<unknown>>();
expectTypeOf(new UVecPool<typeof worker, 'clear'>({ name: 'clear' }).run(x)).toEqualTypeOf<Promise<void>>();
expectTypeOf(pool.run(ints, { name: 'promised' })).toEqualTypeOf<Promise<number>>();
// @ts-expect-error: a promised task's input is typed too
pool.run(x, { name: 'promised' });
expectTypeOf(worker.default({ x })).toEqualTypeOf<number>();

// @ts-expect-error: another element type
pool.run({ x: ints });
// @ts-expect-error: the task writes
pool.run(x.readonly(), { name: 'clear' });
// @ts-expect-error: another task's input
pool.run({ x }, { name: 'clear' });
// @ts-expect-error: no such export
pool.run({ x }, { name: 'missing' });
// @ts-expect-error: not wrapped in task()
pool.run(1, { name: 'unwrapped' });

expectTypeOf(pool.mapChunks({ x }, { rows: 3, name: 'scale', args: { by: 2 } })).toEqualTypeOf<Promise<number[]>>();
expectTypeOf(pool.mapChunks({ x: ints }, { rows: 3, parts: 2, name: 'count' })).toEqualTypeOf<Promise<bigint[]>>();
// @ts-expect-error: the task needs args
pool.mapChunks({ x }, { rows: 3, name: 'scale' });
// @ts-expect-error: another element type
pool.mapChunks({ x }, { rows: 3, name: 'count' });
// @ts-expect-error: the task does not take chunks
pool.mapChunks({ x }, { rows: 3, name: 'clear' });

const untyped = new UVecPool();
expectTypeOf(await untyped.run({ x }, { name: 'anything' })).toBeAny();
expectTypeOf((await untyped.mapChunks({ x }, { rows: 3, args: 1 }))[0]).toBeAny();
