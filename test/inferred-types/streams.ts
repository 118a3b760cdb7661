// Checked by `npm run typecheck`, never run.
import { type Device, type Graph, record, Stream, UVec } from 'uvec';
import { expectTypeOf } from 'vitest';

const stream = new Stream('emu:0', { priority: 'high' });
expectTypeOf(stream.device).toEqualTypeOf<Device>();
expectTypeOf(stream.handle).toEqualTypeOf<bigint>();
// @ts-expect-error there are two priorities
new Stream('emu:0', { priority: 'low' });

const v = UVec.zeros('int32', 4, { stream });
v.fill(1, { stream });
// @ts-expect-error a CUstream is no Stream
v.fill(1, { stream: stream.handle });

const graph = record('emu:0', () => v.fill(2));
expectTypeOf(graph).toEqualTypeOf<Graph>();
expectTypeOf(graph.runAsync({ times: 2, stream, signal: AbortSignal.abort() })).toEqualTypeOf<Promise<void>>();
// @ts-expect-error a blocking call cannot be aborted
graph.run({ signal: AbortSignal.abort() });
