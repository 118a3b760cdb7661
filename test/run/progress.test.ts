// Async calls end, whatever else goes on, and never block their event loop.
import { setTimeout as delay, setImmediate as nextTurn } from 'node:timers/promises';
import { accessAsync, kernel, memoryStats, setMemoryLimit, UVec } from 'uvec';
import { configure } from 'uvec/emulator';
import { afterEach, describe, expect, onTestFinished, test } from 'vitest';
import { inChild, runScript } from '../support/child.js';
import { accelerators } from '../support/devices.js';
import { refusal } from '../support/expect.js';
import { add } from '../support/kernels.js';
import { compileAll } from '../support/kit.js';
import { raise, signal } from '../support/signals.js';
import { delayCopies, slowFill } from '../support/slow.js';
import { inWorkers, spawn } from '../support/threads.js';
import { owned, range } from '../support/vectors.js';

const LENGTH = 1 << 20;
/** Far more than any call here needs, and far fewer than a starved one sees. */
const MOST_TURNS = 3000;

type Ints = UVec<'int32'>;
const isUniform = (xs: ArrayLike<number>) => xs[0] === xs[xs.length - 1] && xs[0] === xs[xs.length >> 1];

/** Calls `write` in every turn of the event loop until the promise settles. */
async function despite<R>(write: (turn: number) => void, promise: Promise<R>): Promise<R> {
  let settled = false;
  const result = promise.finally(() => {
    settled = true;
  });
  await nextTurn(); // a lease that is granted at once is held until its promise has been seen to
  for (let turn = 2; !settled; turn++) {
    expect(turn).toBeLessThan(MOST_TURNS);
    write(turn);
    await nextTurn();
  }
  return result;
}

const CALLS: [string, (v: Ints) => Promise<unknown>][] = [
  ['readAsync', (v) => v.readAsync(isUniform)],
  [
    'accessAsync that reads',
    (v) => accessAsync({ a: { read: v.view(0, 9) }, b: { read: v.view(9) } }, ({ a, b }) => a[0] === b.at(-1)),
  ],
  ['leaseAsync', (v) => v.leaseAsync('read').then((lease) => [isUniform(lease.array), lease.release()][0])],
  ['writeAsync', (v) => v.writeAsync(isUniform)],
  [
    'accessAsync that writes',
    (v) => accessAsync({ a: { read: v }, b: { write: UVec.zeros('int32', 1) } }, ({ a }) => isUniform(a)),
  ],
  ['toTypedArrayAsync', (v) => v.toTypedArrayAsync().then(isUniform)],
  ['launchAsync on the host', (v) => add.launchAsync({ x: v, amount: 0, n: 1 }, { device: 'cpu', threads: 1 })],
  ['fillAsync on the host', (v) => v.prefetch('cpu') && v.fillAsync(1, { device: 'cpu' })],
  ['reserveAsync on the host', (v) => v.reserveAsync(2 * LENGTH, { device: 'cpu' })],
  ['evictAsync', (v) => v.evictAsync(v.validOn().at(-1))],
  ['keepOnAsync', (v) => v.keepOnAsync('cpu')],
  ['hashAsync', (v) => v.hashAsync()],
];

describe.each(accelerators)('on %s', (device) => {
  function slowVector(): Ints {
    delayCopies(device, 5);
    return owned(UVec.full('int32', LENGTH, 1, { device }));
  }

  describe.each([1, 3])('while its own thread fills %i times in every turn', (times) => {
    test.each(CALLS)('%s ends', async (_, call) => {
      await compileAll(device);
      const v = slowVector();
      const fill = (turn: number) => range(0, times).map(() => slowFill(device, v, turn, 1));
      fill(1);
      expect(await despite(fill, call(v))).not.toBe(false);
    });
  });

  test('an overtaken read makes few downloads, sees a moment after its call, and leaves nothing behind', async () => {
    const v = slowVector();
    v.fill(2, { device });
    const { mirrors } = memoryStats('cpu');
    let last = 2;
    const fill = (turn: number) => {
      last = turn;
      v.fill(turn, { device });
    };
    const seen = await despite(
      fill,
      v.readAsync((xs) => xs[0]),
    );
    expect([seen >= 2 && seen <= last, v.transfers().toHost.count <= 3]).toEqual([true, true]);
    expect([memoryStats('cpu').mirrors - mirrors <= 1, v.read((xs) => xs[0])]).toEqual([true, last]);
  });

  test.each(CALLS)('%s ends while another thread keeps filling', async (_, call) => {
    const [v, started, stop] = [slowVector(), signal(), signal()];
    const writer = spawn(
      ({ UVec, raise, isRaised, synchronize }, { handle, device, started, stop }) => {
        const v = UVec.attach(handle);
        for (let value = 0; !isRaised(stop); value++, raise(started)) {
          v.fill(value, { device });
          synchronize(device);
        }
      },
      { handle: v.share(), device, started, stop },
    );
    await writer.until(started);
    expect(await call(v)).not.toBe(false);
    raise(stop);
    await writer.result;
  });

  describe('under a spill limit that holds the operands of one launch', () => {
    const BYTES = 4 * LENGTH;
    const pairs = (count: number) =>
      range(0, count).map(() => ({ x: owned(UVec.full('int32', LENGTH, 1)), y: owned(UVec.zeros('int32', LENGTH)) }));
    const accumulate = kernel({
      name: 'accumulate',
      params: { x: { read: 'int32' }, y: { write: 'int32' } },
      source: '__global__ void accumulate(const int* x, int* y) { if (threadIdx.x == 0) y[0] += x[0]; }',
      cpu({ x, y }) {
        y[0] += x[0];
      },
    });
    const squeeze = () => {
      delayCopies(device, 1);
      setMemoryLimit(device, memoryStats(device).usedBytes + 2.5 * BYTES, { spill: true });
    };
    afterEach(() => setMemoryLimit(device, Infinity));

    test.each([2, 24])('%i async launches of one thread all end, with few copies', async (count) => {
      const all = pairs(count);
      squeeze();
      await Promise.all(all.map((pair) => accumulate.launchAsync(pair, { device, threads: 1 })));
      expect(all.map(({ y }) => y.get(0))).toEqual(Array(count).fill(1));
      expect(Math.max(...all.map(({ x }) => x.transfers().toDevice.count))).toBeLessThanOrEqual(3);
    });

    test.each(['access', 'accessAsync'])('four threads that take leases by %sOn all end', async (form) => {
      const handles = pairs(4).map(({ x, y }) => [x.share(), y.share()]);
      squeeze();
      const done = await inWorkers(
        4,
        async (kit, { handles, device, start, form, index }) => {
          const [x, y] = handles[index].map((handle) => kit.UVec.attach(handle));
          const accessOn = form === 'access' ? kit.accessOn : kit.accessOnAsync;
          kit.meet(start, 4);
          for (let round = 0; round < 6; round++) await accessOn(device, { x: { read: x }, y: { write: y } }, () => {});
          return x.get(0) + y.get(0);
        },
        { handles, device, start: signal(), form },
      );
      expect(done).toEqual([1, 1, 1, 1]);
    });

    test('a launch ends while its own thread keeps filling the only mirror that it could spill', async () => {
      const [pair] = pairs(1);
      squeeze();
      const hog = owned(UVec.zeros('int32', 2 * LENGTH, { device }));
      const front = hog.view(0, 16); // short, so that the fills do not queue up faster than the device runs them
      await despite((turn) => front.fill(turn, { device }), accumulate.launchAsync(pair, { device, threads: 1 }));
      expect(pair.y.get(0)).toBe(1);
    });

    test('a wait for room can time out', async () => {
      const [pair] = pairs(1);
      squeeze();
      const [hog, held, done] = [owned(UVec.zeros('int32', 2 * LENGTH, { device })), signal(), signal()];
      const holder = spawn(
        ({ UVec, raise, waitFor }, { handle, device, held, done }) =>
          [UVec.attach(handle).lease('read', { device }), raise(held), waitFor(done)].length,
        { handle: hog.share(), device, held, done },
      );
      onTestFinished(() => raise(done));
      await holder.until(held);
      await expect(accumulate.launchAsync(pair, { device, threads: 1, timeoutMs: 1 })).rejects.toEqual(
        refusal('TIMEOUT'),
      );
    });
  });

  test.each<[string, (v: Ints) => Promise<unknown>]>([
    ['launchAsync', (v) => add.launchAsync({ x: v, amount: 1, n: 1 }, { device, threads: 1 })],
    ['readAsync', (v) => v.readAsync(() => {})],
    ['leaseAsync', (v) => v.leaseAsync('read').then((lease) => lease.release())],
    ['a call that is refused', (v) => v.getAsync(9).catch(() => {})],
  ])('a loop that awaits %s lets timers run', async (_, call) => {
    const v = owned(UVec.zeros('int32', 1, { device }));
    await call(v);
    let fired = false;
    setTimeout(() => {
      fired = true;
    }, 1);
    for (let calls = 0; !fired && calls < 1e6; calls++) await call(v);
    expect(fired).toBe(true);
  });
});

test.each([0, 1, 1e4])('no async call blocks when pinning is refused %i times', async (refusals) => {
  const outcome = await inChild(async (kit, refusals) => {
    const { UVec, array, emulator, load } = kit;
    const [device, length, blocked] = ['emu:0', 3 << 18, []];
    const [v, other] = [UVec.full('int32', length, 1, { device }), UVec.full('int32', length, 2)];
    const records = UVec.uninitialized(array('int8', 3), 9, { device });
    const unpooled = UVec.zeros('int32', 9, { device: 'emu:3' });
    emulator.configure(device, { copyDelayMs: 1 });
    for (let count = 0; count < refusals; count++) emulator.failNext(device, 'pin');
    const calls = {
      read: () => v.readAsync((xs) => xs[0]),
      upload: () => other.leaseAsync('write', { device }).then((lease) => lease.release()),
      set: () => other.setAsync(0, 3),
      get: () => other.getAsync(0),
      copyFrom: () => v.copyFromAsync(new Int32Array(length).fill(4), { device }),
      toTypedArray: () => v.toTypedArrayAsync().then((xs) => xs.at(-1)),
      equals: () => v.equalsAsync(other),
      fill: () => records.fillAsync([5, 6, 7]),
      record: () => records.getAsync(8),
      copyRanges: () =>
        kit.copyRangesAsync({ source: other, target: v, sourceBegins: [0], targetBegins: [1], lengths: [1] }),
      keepOn: () => v.keepOnAsync('cpu'),
      append: () => v.appendAsync([8]),
      copied: () => v.readAsync((xs) => [xs[1], xs.at(-1)]),
      evict: () => unpooled.evictAsync('emu:3'),
    };
    const results = [];
    for (const [name, call] of Object.entries(calls)) {
      load('./dist/lib/internals.js').auditAsyncCalls(() => blocked.push(name));
      results.push(await call());
    }
    return { blocked, results: results.filter((result) => result !== undefined) };
  }, refusals);
  expect(outcome).toEqual({ blocked: [], results: [1, 3, 4, false, [5, 6, 7], 3 << 18, [3, 8]] });
});

test("the audit of async calls sees a blocking wait, unless a user's function makes it", async () => {
  const counts = await inChild(async ({ UVec, emulator, load }) => {
    const { auditAsyncCalls, runAsync } = load('./dist/lib/internals.js');
    const [v, host] = [UVec.zeros('int32', 1, { device: 'emu:0' }), UVec.zeros('int32', 1)];
    emulator.configure('emu:0', { copyDelayMs: 1 });
    let count = 0;
    auditAsyncCalls(() => count++);
    await host.readAsync(() => v.get(0));
    const before = count;
    await runAsync(function* () {
      yield Promise.resolve(v.get(0));
    });
    return [before, count];
  });
  expect(counts).toEqual([0, 1]);
});

describe('fake timers stop nothing', () => {
  const WORK = `
    const { UVec } = await import('uvec');
    const { configure } = await import('uvec/emulator');
    const v = UVec.full('uint8', 16 << 20, 1, { device: 'emu:0' });
    await v.copyFromAsync(await v.toTypedArrayAsync());
    const lease = v.lease('write');
    const codes = await Promise.all([1, 2].map(() => v.getAsync(0, { timeoutMs: 30 }).catch((error) => error.code)));
    lease.release();
    configure('emu:0', { kernelDelayMs: 5000 });
    v.fill(2, { device: 'emu:0' });
    codes.push(await v.readAsync(() => {}, { timeoutMs: 30 }).catch((error) => error.code));
    console.log(codes.join());
    process.exit();`;
  const FAKES = {
    "Node's": `(await import('node:test')).mock.timers.enable({ apis: ['setTimeout', 'setImmediate', 'setInterval', 'Date'] });`,
    'those that freeze the clocks too': `
      for (const holder of [globalThis, (await import('node:timers')).default]) holder.setTimeout = holder.setImmediate = () => {};
      process.hrtime = () => [0, 0];
      performance.now = () => 0;
      globalThis.queueMicrotask = () => {};`,
  };
  test.each(Object.entries(FAKES))('%s, installed before the import', async (_, fake) => {
    const { stdout } = await runScript(fake + WORK);
    expect(stdout).toBe(`${Array(3).fill('ERR_UVEC_TIMEOUT')}\n`);
  });
});

test('async uploads that overfill a spill limit together wait for each other', async () => {
  onTestFinished(() => setMemoryLimit('emu:0', Infinity));
  configure('emu:0', { copyDelayMs: 100 }); // so that the first two take longer than a lease is waited for
  const large = new Uint8Array(24 << 20).fill(7);
  setMemoryLimit('emu:0', 2.5 * large.length, { spill: true });
  const vectors = await Promise.all([1, 2, 3].map(() => UVec.fromAsync(large, { device: 'emu:0' }).then(owned)));
  expect(vectors.map(({ length }) => length)).toEqual(Array(3).fill(large.length));
});

test('a writer that helps a starved call does so only until its own timeout', async () => {
  const v = owned(UVec.full('int32', LENGTH, 1, { device: 'emu:0' }));
  v.read(() => {});
  v.fill(1, { device: 'emu:0' });
  configure('emu:0', { copyDelayMs: 100 });
  const write = v.writeAsync(() => 'ended');
  while (v.transfers().toHost.count < 7) {
    v.view(0, 1).fill(2, { device: 'emu:0', timeoutMs: 0 });
    await delay(2);
  }
  expect(await Promise.race([write, 'waiting'])).toBe('waiting');
  expect(await write).toBe('ended');
});

test('in a long loop of leases, each keeps its view and its place ahead of later calls', async () => {
  const v = UVec.zeros('int32', 1);
  for (let round = 1; round < 3000; round++) {
    const view = v.view(0);
    const written = view.leaseAsync('write').then((lease) => [lease.array.fill(round), lease.release()]);
    view.dispose();
    if (round % 100 === 0) expect(await v.readAsync((xs) => xs[0])).toBe(round);
    await written;
  }
});
