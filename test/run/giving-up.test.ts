// Every call that takes a timeout or a signal, against a held lease, a slow kernel and a slow copy, small and large.
// A call either needs no wait for the obstacle, or gives up while that lasts and leaves every vector as it was.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { makeVector } from 'apache-arrow';
import * as uvec from 'uvec';
import { batchedCopy, type Device, UVec } from 'uvec';
import * as arrow from 'uvec/arrow';
import { configure, reset } from 'uvec/emulator';
import { load, save } from 'uvec/npy';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { accelerators } from '../support/devices.js';
import { type Call, forms, refusal } from '../support/expect.js';
import { add } from '../support/kernels.js';
import { compileAll } from '../support/kit.js';
import { scratchFolder } from '../support/npy.js';
import { raise, signal } from '../support/signals.js';
import { lateFill } from '../support/slow.js';
import { startWorker } from '../support/start-worker.js';

type Ints = UVec<'int32'>;
interface Scene {
  call: Call;
  device: Device;
  /** Holds ones on the device, and has the obstacle. */
  v: Ints;
  /** Holds twos on the host. */
  other: Ints;
  array: Int32Array;
  file: string;
  wait: object;
}

const folder = scratchFolder();
const nothing = () => {};
const matrix = (v: Ints) => v.tensor([4, v.length / 4]);
const oneRange = { sourceBegins: [0], targetBegins: [0], lengths: [1] };
const stamp = batchedCopy({
  dtype: 'int32',
  params: { x: { write: 'int32' } },
  cuda: { length: '1', read: '9', write: 'x[i] = value' },
  cpu: { length: () => 1, read: () => 9, write: ({ x }) => x.fill(9, 0, 1) },
});

// After each name come the obstacles that the call must wait for: a Lease, a Kernel, a Copy; and a large copy only, c.
// It may wait for the others too.
const CALLS: [name: string, waitsFor: string, run: (scene: Scene) => Promise<unknown>][] = [
  ['read', 'LKC', ({ call, v, wait }) => call(v, 'read', nothing, wait)],
  ['write', 'LKC', ({ call, v, wait }) => call(v, 'write', (xs) => xs.fill(9), wait)],
  ['overwrite', 'L', ({ call, v, wait }) => call(v, 'overwrite', (xs) => xs.fill(9), wait)],
  ['lease', 'LKC', ({ call, v, wait }) => call(v, 'lease', 'write', wait).then((lease) => lease.release())],
  [
    'access',
    'LKC',
    ({ call, v, other, wait }) => call(uvec, 'access', { v: { read: v }, o: { overwrite: other } }, nothing, wait),
  ],
  [
    'accessOn',
    'L',
    ({ call, device, v, other, wait }) =>
      call(uvec, 'accessOn', device, { v: { read: v }, o: { write: other } }, nothing, wait),
  ],
  ['clearPoison', 'L', ({ call, v, wait }) => call(v, 'clearPoison', wait)],
  ['get', 'LKC', ({ call, v, wait }) => call(v, 'get', 0, wait)],
  ['set', 'L', ({ call, v, wait }) => call(v, 'set', 0, 9, wait)],
  ['fill', 'L', ({ call, v, wait }) => call(v, 'fill', 9, wait)],
  ['copyFrom an array', 'Lc', ({ call, device, v, array, wait }) => call(v, 'copyFrom', array, { device, ...wait })],
  ['copyFrom a vector', 'L', ({ call, v, other, wait }) => call(other, 'copyFrom', v, { device: 'cpu', ...wait })],
  ['copyTo', 'LKC', ({ call, v, array, wait }) => call(v, 'copyTo', array, wait)],
  ['toTypedArray', 'LKC', ({ call, v, wait }) => call(v, 'toTypedArray', wait)],
  ['clone', 'L', ({ call, v, wait }) => call(v, 'clone', wait).then((clone) => clone.dispose())],
  ['equals', 'LKC', ({ call, v, other, wait }) => call(v, 'equals', other, wait)],
  ['hash', 'LKC', ({ call, v, wait }) => call(v, 'hash', wait)],
  ['resize', 'L', ({ call, v, wait }) => call(v, 'resize', 2 * v.length, wait)],
  ['reserve', 'L', ({ call, v, wait }) => call(v, 'reserve', 2 * v.length, { device: 'cpu', ...wait })],
  ['shrinkToFit', 'L', ({ call, v, wait }) => call(v, 'shrinkToFit', wait)],
  ['clear', 'L', ({ call, v, wait }) => call(v, 'clear', wait)],
  ['append an array', 'Lc', ({ call, device, v, array, wait }) => call(v, 'append', array, { device, ...wait })],
  ['append a vector', 'L', ({ call, v, other, wait }) => call(other, 'append', v, wait)],
  ['swap', 'L', ({ call, v, other, wait }) => call(v, 'swap', other, wait)],
  ['evict', 'LKC', ({ call, device, v, wait }) => call(v, 'evict', device, wait)],
  ['evictRange', 'LKC', ({ call, device, v, wait }) => call(v, 'evictRange', device, wait)],
  ['keepOn', 'LKC', ({ call, v, wait }) => call(v, 'keepOn', 'cpu', wait)],
  ['synchronize', 'K', ({ call, device, wait }) => call(uvec, 'synchronize', device, wait)],
  [
    'from',
    'c',
    ({ call, device, array, wait }) => call(UVec, 'from', array, { device, ...wait }).then((made) => made.dispose()),
  ],
  [
    'fromArrow',
    'c',
    ({ call, device, array, wait }) =>
      call(arrow, 'fromArrow', makeVector(array), { device, ...wait }).then((made) => made.dispose()),
  ],
  [
    'launch',
    'L',
    ({ call, device, v, wait }) => call(add, 'launch', { x: v, amount: 8, n: 1 }, { device, threads: 1, ...wait }),
  ],
  [
    'launch on the host',
    'LKC',
    ({ call, v, wait }) => call(add, 'launch', { x: v, amount: 8, n: 1 }, { device: 'cpu', threads: 1, ...wait }),
  ],
  [
    'a graph',
    'L',
    ({ call, device, v, other, wait }) =>
      call(
        uvec.record(device, () => other.copyFrom(v)),
        'run',
        wait,
      ),
  ],
  [
    'a graph on the host',
    'LKC',
    ({ call, v, wait }) =>
      call(
        uvec.record('cpu', () => add.launch({ x: v, amount: 8, n: 1 }, { threads: 1 })),
        'run',
        wait,
      ),
  ],
  ['batchedCopy', 'L', ({ call, device, v, wait }) => call(stamp, 'launch', { x: v }, { device, ranges: 1, ...wait })],
  [
    'copyRanges',
    'LKC',
    ({ call, device, v, other, wait }) =>
      call(uvec, 'copyRanges', { source: other, target: v, ...oneRange, device, ...wait }),
  ],
  [
    'copyRanges on the host',
    'LKC',
    ({ call, v, other, wait }) =>
      call(uvec, 'copyRanges', { source: v, target: other, ...oneRange, device: 'cpu', ...wait }),
  ],
  [
    'copyPointers',
    'L',
    ({ call, device, v, wait }) => {
      const table = v.view(0, 2).reinterpret('uint64');
      return call(uvec, 'copyPointers', {
        sources: table,
        targets: table,
        lengths: [0],
        dtype: 'int32',
        device,
        ...wait,
      });
    },
  ],
  [
    'copyTensor',
    'LKC',
    ({ call, v, other, wait }) => call(uvec, 'copyTensor', matrix(v), matrix(other), { device: 'cpu', ...wait }),
  ],
  ['contiguous', 'LKC', ({ call, v, wait }) => call(matrix(v), 'contiguous', { device: 'cpu', ...wait })],
];
const ASYNC_ONLY: typeof CALLS = [
  ['prefetch', 'LKC', ({ v, wait }) => v.prefetch('cpu', wait)],
  ['save', 'LKC', ({ v, file, wait }) => save(`${file}.out`, v, wait)],
  ['save a tensor', 'LKC', ({ v, file, wait }) => save(`${file}.out`, matrix(v), wait)],
  ['load', 'C', ({ device, file, wait }) => load(file, { device, ...wait })],
];
const BLOCKING_ONLY: typeof CALLS = [['intoChunks', 'L', async ({ v, wait }) => v.intoChunks(2, wait)]];

const SIZES = { small: 64, large: 5 << 20 };
const ABORTED = new Error('aborted');
/** Longer than the test may take, so a call that waits it out fails the test. A reset ends it. */
const FOR_EVER_MS = 40_000;
/** A real kernel cannot be ended early. */
const GPU_KERNEL_MS = 250;

// One thread holds the leases of all tests, each until the test says so.
const [requests, granted] = [signal(), signal()];
let holder: ReturnType<typeof startWorker>;
beforeAll(async () => {
  holder = startWorker(
    ({ UVec, raise, load }, { granted }) => {
      let lease = null;
      load('node:worker_threads').parentPort.on('message', ({ handle, device }) => {
        lease?.release();
        lease = handle && UVec.attach(handle).lease('write', { device });
        raise(granted);
      });
      return new Promise(() => {});
    },
    { granted },
  );
  holder.result.catch(nothing);
  for (const device of accelerators) {
    await Promise.all([compileAll(device), stamp.compile(device)]);
    const v = UVec.zeros('int32', 8, { device });
    uvec.copyRanges({ source: v, target: v, ...oneRange });
    matrix(v).contiguous();
  }
  for (const [size, length] of Object.entries(SIZES)) await save(join(folder, size), UVec.zeros('int32', length));
});
afterAll(() => holder.worker.terminate());

async function hold(v: Ints | undefined, device?: Device): Promise<void> {
  raise(requests);
  holder.worker.postMessage({ handle: v?.share(), device });
  await expect.poll(() => granted[0], { interval: 1, timeout: 20_000 }).toBe(requests[0]);
}

describe.each(accelerators)('on %s', (device) => {
  const isEmulated = device.startsWith('emu');
  const OBSTACLES: [name: string, letter: string, start: (v: Ints) => unknown][] = [
    ['a held lease', 'L', (v) => hold(v, device)],
    [
      'a slow kernel',
      'K',
      (v) => {
        if (!isEmulated)
          return lateFill.launch({ y: v.view(0, 1), value: 1, n: 1, ms: GPU_KERNEL_MS }, { device, grid: 1, block: 1 });
        configure(device, { kernelDelayMs: FOR_EVER_MS });
        return v.fill(1);
      },
    ],
    ...(isEmulated ? [['a slow copy', 'C', () => configure(device, { copyDelayMs: FOR_EVER_MS })]] : []),
  ];
  const [[, blocking], [, async]] = forms;
  const WAYS: [name: string, call: Call, calls: typeof CALLS, wait: () => object, error: unknown][] = [
    ['a blocking timeout', blocking, [...CALLS, ...BLOCKING_ONLY], () => ({ timeoutMs: 1 }), refusal('TIMEOUT')],
    ['an async timeout', async, [...CALLS, ...ASYNC_ONLY], () => ({ timeoutMs: 1 }), refusal('TIMEOUT')],
    [
      'a signal',
      async,
      [...CALLS, ...ASYNC_ONLY],
      () => {
        const controller = new AbortController();
        setTimeout(() => controller.abort(ABORTED), 10);
        return { signal: controller.signal };
      },
      ABORTED,
    ],
  ];

  describe.each(OBSTACLES)('against %s', (_, letter, obstruct) => {
    describe.each(WAYS)('%s', (_, call, calls, makeWait, expected) => {
      const cases = calls.flatMap(([name, waitsFor, run]) =>
        Object.entries(SIZES).map(([size, length]) => {
          const mustWait = waitsFor.includes(letter) || (size === 'large' && waitsFor.includes(letter.toLowerCase()));
          return { name, size, length, run, mustWait };
        }),
      );
      // On a real GPU each slow kernel runs to its end, so only the calls that must wait for it are tried.
      const chosen = cases.filter(
        ({ mustWait, size }) =>
          isEmulated || letter === 'L' || (mustWait && (size === 'large') === (call === blocking)),
      );

      test.each(chosen)('$name, $size', async ({ size, length, run, mustWait }) => {
        const [v, other] = [UVec.full('int32', length, 1, { device }), UVec.full('int32', length, 2)];
        const file = join(folder, size);
        uvec.synchronize(device);
        await obstruct(v);
        const outcome = await run({
          call,
          device,
          v,
          other,
          array: new Int32Array(length),
          file,
          wait: makeWait(),
        }).then(
          () => 'done',
          (error) => error,
        );
        if (letter === 'L') await hold(undefined);
        if (isEmulated) reset(device);
        if (mustWait || outcome !== 'done') {
          expect(outcome).toEqual(expected);
          const ends = (each: Ints) => [each.length, each.get(0), each.get(length - 1), each.keptOn];
          expect([ends(v), ends(other), existsSync(`${file}.out`)]).toEqual([
            [length, 1, 1, null],
            [length, 2, 2, null],
            false,
          ]);
        }
        for (const each of [v, other]) each.dispose();
      });
    });
  });
});

test('without room for a temporary, a large blocking copy with a timeout still works', () => {
  const v = UVec.zeros('int32', SIZES.large, { device: 'emu:1' });
  configure('emu:1', { memoryBytes: v.byteLength * 1.5 });
  v.copyFrom(new Int32Array(v.length).fill(3), { timeoutMs: 1 });
  const elsewhere = UVec.zeros('int32', SIZES.large);
  expect(v.get(v.length - 1)).toBe(3);
  v.dispose();
  elsewhere.copyFrom(new Int32Array(v.length).fill(4), { device: 'emu:1', timeoutMs: 20_000 });
  expect([elsewhere.validOn(), elsewhere.get(0)]).toEqual([['emu:1'], 4]);
});

test("the file system's time does not count against the timeout of save and load", async () => {
  const file = join(folder, 'host');
  await save(file, UVec.full('int32', 64, 5), { timeoutMs: 0 });
  expect((await load(file, { timeoutMs: 0 })).get(63)).toBe(5);
});
