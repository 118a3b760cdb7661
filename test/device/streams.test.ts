import { accessOn, copyRanges, copyTensor, type Device, Stream, synchronize, UVec } from 'uvec';
import { configure } from 'uvec/emulator';
import { describe, expect, test } from 'vitest';
import { accelerators, allDevices } from '../support/devices.js';
import { forms, refusal } from '../support/expect.js';
import { add, copy, number } from '../support/kernels.js';
import { signal } from '../support/signals.js';
import { BRIEF_MS, LONG_MS, lateFill } from '../support/slow.js';
import { spawn } from '../support/threads.js';
import { contents, counting, owned } from '../support/vectors.js';

/** Queues a fill that takes `ms`. On the emulator, work that is queued afterwards has no delay. */
function fillSlowly(device: Device, y: UVec<'int32'>, value: number, ms: number, stream?: Stream) {
  if (!device.startsWith('emu'))
    return lateFill.launch({ y, value, n: y.length, ms }, { device, stream, grid: 1, block: 32 });
  configure(device, { kernelDelayMs: ms });
  y.fill(value, { device, stream });
  configure(device, { kernelDelayMs: 0 });
}

describe.each(allDevices)('on %s', (device) => {
  test.each(forms)('a stream implies its device, for every call that queues work (%s)', async (_, call) => {
    const stream = owned(new Stream(device, { priority: 'high' }));
    const onStream = { stream };
    const calls: Record<string, (v: UVec<'int32'>) => Promise<unknown>> = {
      fill: (v) => call(v, 'fill', 7, onStream),
      launch: (v) => call(add, 'launch', { x: v, amount: 1, n: 4 }, { threads: 4, stream }),
      copyFrom: (v) => call(v, 'copyFrom', counting(4), onStream),
      copyFromArray: (v) => call(v, 'copyFrom', new Int32Array(4), onStream),
      lease: async (v) => (await call(v, 'lease', 'write', onStream)).release(),
      copyTensor: async (v) => copyTensor(counting(4).tensor([4]), v.tensor([4]), onStream),
      copyRanges: async (target) =>
        copyRanges({ source: counting(4), target, sourceBegins: [0], targetBegins: [1], lengths: [2], stream }),
    };
    for (const [name, make] of Object.entries(calls)) {
      const v = UVec.full('int32', 4, 1, { device: 'emu:1' });
      await make(v);
      expect(v.validOn(), name).toEqual([device]);
    }
    for (const v of [UVec.zeros('int32', 4, onStream), await call(UVec, 'from', Int32Array.of(1), onStream)]) {
      expect(v.validOn()).toEqual([device]);
    }
    await call(stream, 'synchronize');
  });

  test('another device, a disposed stream and anything that is no stream are refused, and change nothing', () => {
    const [v, stream] = [counting(2), new Stream(device)];
    expect([stream.device, stream.priority, typeof stream.handle]).toEqual([device, 'normal', 'bigint']);
    expect(() => v.fill(9, { device: 'emu:1', stream })).toThrow(refusal('ARGUMENT'));
    expect(() => accessOn('emu:1', { v: { write: v } }, () => {}, { stream })).toThrow(refusal('ARGUMENT'));
    expect(() => v.fill(9, { stream: {} as Stream })).toThrow(refusal('ARGUMENT'));
    stream[Symbol.dispose]();
    stream.dispose();
    for (const use of [() => v.fill(9, { stream }), () => stream.handle, () => stream.synchronize()]) {
      expect(use).toThrow(refusal('DISPOSED'));
    }
    expect(contents(v)).toEqual([0, 1]);
  });
});

test('a wrong priority or device is refused, and so is a CUstream among the options', () => {
  expect(() => new Stream('cpu', { priority: 'urgent' as never })).toThrow(refusal('ARGUMENT'));
  expect(() => new Stream('tpu' as never)).toThrow(refusal('DEVICE'));
  const v = counting(1);
  expect(() => v.fill(3, { stream: 1n as never })).toThrow(refusal('ARGUMENT'));
  expect(v.get(0)).toBe(0);
});

describe.each(accelerators)('on %s', (device) => {
  const zeros = () => UVec.zeros('int32', 4, { device });

  test('a read on one stream sees a slow write on another', () => {
    const [first, second] = [owned(new Stream(device)), owned(new Stream(device))];
    const [x, y, z] = [zeros(), zeros(), zeros()];
    fillSlowly(device, x, 5, BRIEF_MS, first);
    y.copyFrom(x, { stream: second });
    copy.launch({ x, y: z, n: 4 }, { threads: 4, device });
    expect([contents(y), contents(z)]).toEqual([
      [5, 5, 5, 5],
      [5, 5, 5, 5],
    ]);
  });

  test("its work does not queue behind the thread's other work, and the device's synchronize covers both", () => {
    const [slow, quick] = [zeros(), zeros()];
    const stream = owned(new Stream(device, { priority: 'high' }));
    add.launch({ x: quick, amount: 1, n: 4 }, { threads: 4, stream });
    fillSlowly(device, slow, 5, LONG_MS);
    add.launch({ x: quick, amount: 1, n: 4 }, { threads: 4, stream });
    stream.synchronize();
    expect(contents(quick)).toEqual([2, 2, 2, 2]);
    expect(() => synchronize(device, { timeoutMs: 0 })).toThrow(refusal('TIMEOUT'));
  });

  test.each(['alive', 'disposed'])("the device's synchronize waits for a stream that is %s", (state) => {
    const [v, stream] = [zeros(), owned(new Stream(device))];
    synchronize(device);
    fillSlowly(device, v, 5, LONG_MS, stream);
    if (state === 'disposed') stream.dispose();
    expect(() => synchronize(device, { timeoutMs: 0 })).toThrow(refusal('TIMEOUT'));
  });

  test('a lease gives its handle, and covers what is queued on it even if the stream is disposed meanwhile', () => {
    const [v, blocker, stream] = [zeros(), zeros(), new Stream(device)];
    const { handle } = stream;
    accessOn(
      device,
      { v: { write: v } },
      (spans, context) => {
        expect(context.stream).toBe(handle);
        number.launch({ out: spans.v }, { threads: 4, stream });
        fillSlowly(device, blocker, 1, LONG_MS, stream);
        stream.dispose();
      },
      { stream },
    );
    expect(() => v.get(3, { timeoutMs: 0 })).toThrow(refusal('TIMEOUT'));
    expect(accessOn(device, {}, (_, context) => context.stream)).not.toBe(handle);
  });
});

test("what a dead thread had queued on its lease's stream is still waited for", async () => {
  const [v, inside] = [UVec.zeros('int32', 4, { device: 'emu:0' }), signal()];
  const thread = spawn(
    ({ UVec, load, raise, signal, waitFor }, { handle, inside, ms }) => {
      const stream = new (load('uvec').Stream)('emu:0');
      const other = UVec.zeros('int32', 1, { stream });
      UVec.attach(handle).lease('read', { stream });
      load('uvec/emulator').configure('emu:0', { kernelDelayMs: ms });
      other.fill(1, { stream });
      raise(inside);
      waitFor(signal());
    },
    { handle: v.share(), inside, ms: 20 * LONG_MS },
  );
  await thread.until(inside);
  await thread.worker.terminate();
  expect(() => add.launch({ x: v, amount: 1, n: 4 }, { device: 'emu:0', threads: 4, timeoutMs: 0 })).toThrow(
    refusal('TIMEOUT'),
  );
});

test('a thread has at most 1,024 streams at once', () => {
  const streams = Array.from({ length: 1024 }, () => owned(new Stream('cpu')));
  expect(() => new Stream('cpu')).toThrow(refusal('LIMIT'));
  streams[0].dispose();
  new Stream('cpu').dispose();
});

test('streams that are disposed with work on them do not pile up', () => {
  configure('emu:0', { kernelDelayMs: 20_000 });
  const handles = new Set<bigint>();
  for (let i = 0; i < 2000; i++) {
    const stream = new Stream('emu:0');
    handles.add(stream.handle);
    owned(UVec.uninitialized('int32', 1, { stream })).fill(1, { stream });
    stream.dispose();
  }
  expect(handles.size).toBeLessThan(200);
});
