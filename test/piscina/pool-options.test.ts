// Piscina's options, through run, mapChunks, close and destroy.
import { EventEmitter, once } from 'node:events';
import { ArrayTaskQueue, FixedQueue } from 'piscina';
import { UVec } from 'uvec';
import { UVecPool } from 'uvec/piscina';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { refusal, thrownBy } from '../support/expect.js';
import { PATIENCE, POOL_TASKS } from '../support/pool.js';
import { raise, signal } from '../support/signals.js';
import { sourceOf } from '../support/start-worker.js';
import { counting, owned, range } from '../support/vectors.js';

function poolWith(options: object) {
  const pool = new UVecPool({ filename: POOL_TASKS, execArgv: [], ...options });
  onTestFinished(() => pool.destroy());
  const call = (fn, args?, more?) => pool.run({ source: sourceOf(fn), args }, { name: 'call', ...more });
  const map = (parts: number, fn = (_, { chunks }) => chunks.v.get(0), args = {}, more = {}) =>
    pool.mapChunks(
      { v: owned(counting(parts)) },
      { rows: parts, parts, name: 'callOnChunks', args: { source: sourceOf(fn), ...args }, ...more },
    );
  return { pool, call, map };
}

function warnings() {
  const spy = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
  onTestFinished(() => spy.mockRestore());
  return () => spy.mock.calls.map(([message]) => String(message));
}

const heldUp = ({ raise, waitFor }, { begin, args }) => {
  raise(args.inside);
  waitFor(args.go);
  return begin;
};
const raised = (counter: Int32Array, times = 1) =>
  expect.poll(() => counter[0], PATIENCE).toBeGreaterThanOrEqual(times);

const BLANK = Object.fromEntries(
  'name minThreads maxThreads idleTimeout maxQueue concurrentTasksPerWorker atomics closeTimeout niceIncrement'
    .split(' ')
    .map((name) => [name, undefined]),
);

test.each<[string, object]>([
  ['every option undefined', BLANK],
  ['a name of null', { name: null, maxThreads: 1 }],
  ['no queue and no threads at first', { minThreads: 0, maxThreads: 2, maxQueue: 0 }],
  ['no queue', { minThreads: 2, maxThreads: 2, maxQueue: 0 }],
  ['a queue of one, in strict order', { minThreads: 0, maxThreads: 2, maxQueue: 1, stricterFIFO: true }],
  ['an automatic queue', { maxThreads: 2, maxQueue: 'auto', idleTimeout: Infinity }],
  ['shared workers', { maxThreads: 1, maxQueue: 0, concurrentTasksPerWorker: 3, atomics: 'async' }],
  ['no atomics or timing', { maxThreads: 1.5, atomics: 'disabled', recordTiming: false, workerHistogram: true }],
  ['a queue of its own', { maxThreads: 1, maxQueue: 2, taskQueue: new ArrayTaskQueue() }],
  [
    'a balancer',
    {
      maxThreads: 2,
      taskQueue: new FixedQueue(),
      loadBalancer: (_, workers) => workers.find((each) => each.currentUsage === 0) ?? null,
    },
  ],
  [
    'limits and an environment',
    { maxThreads: 1, resourceLimits: { maxOldGenerationSizeMb: 64 }, env: {}, argv: [1], trackUnmanagedFds: false },
  ],
])('with %s, run and mapChunks work, and close waits for all parts', async (_, options) => {
  const { pool, map } = poolWith(options);
  expect((await pool.run(owned(counting(2)))).get(1)).toBe(1);
  const [parts] = await Promise.all([map(9), pool.close()]);
  expect([parts, pool.threads]).toEqual([range(0, 9), []]);
});

test.each([undefined, Infinity])(
  'mapChunks has a default number of parts when maxThreads is %s',
  async (maxThreads) => {
    const { map } = poolWith({ maxThreads, minThreads: 0 });
    const sizes = await map(4, (_, { begin, end }) => end - begin, {}, { parts: undefined });
    expect(sizes.reduce((a, b) => a + b, 0)).toBe(4);
  },
);

test('with no queue, mapChunks uses all of the threads, and is refused by a pool that is full of other work', async () => {
  const { map } = poolWith({ minThreads: 0, maxThreads: 2, maxQueue: 0 });
  const [inside, go] = [signal(), signal()];
  const first = map(4, heldUp, { inside, go });
  await raised(inside, 2);
  await expect(map(3)).rejects.toThrow(/No task queue/);
  raise(go);
  expect(await first).toEqual([0, 1, 2, 3]);
});

describe('a pool that is closing', () => {
  test('refuses new work', async () => {
    const { pool, map } = poolWith({ maxThreads: 1, maxQueue: 1 });
    const [inside, go] = [signal(), signal()];
    const [parts, closed] = [map(4, heldUp, { inside, go }), pool.close()];
    for (const late of [pool.run(1), map(1)]) await expect(late).rejects.toMatchObject({ name: 'AbortError' });
    raise(go);
    expect((await Promise.all([parts, closed]))[0]).toEqual([0, 1, 2, 3]);
  });

  test.each(['by force', 'at its timeout', 'by destroy()'])('%s starts no further part', async (how) => {
    const { pool, map } = poolWith({
      minThreads: 1,
      maxThreads: 1,
      maxQueue: 1,
      closeTimeout: how === 'at its timeout' ? 20 : 20_000,
    });
    const [inside, go, errors] = [signal(), signal(), []];
    pool.on('error', (error) => errors.push(error.message));
    const parts = map(5, heldUp, { inside, go }).catch((error) => error);
    await raised(inside);
    const closed = how === 'by destroy()' ? pool.destroy() : pool.close({ force: how === 'by force' });
    if (how === 'by force') raise(go);
    await closed;
    expect([await parts, inside[0], pool.threads]).toEqual([expect.any(Error), 1, []]);
    expect(errors).toEqual(how === 'at its timeout' ? [expect.stringMatching(/timed out/)] : []);
  });
});

test.each(['an abort', 'a crash', 'an abort while it closes'])(
  'with minThreads 0, queued tasks run after %s',
  async (how) => {
    const { pool, call } = poolWith({ minThreads: 0, maxThreads: 1 });
    const [inside, go, abort] = [signal(), signal(), new AbortController()];
    const doomed = ({ raise, waitFor }, { inside, go }) => {
      raise(inside);
      waitFor(go);
      process.exit(1);
    };
    const first = call(doomed, { inside, go }, { signal: abort.signal }).catch(() => 'ended');
    await raised(inside);
    const queued = [pool.run(1), pool.run(2)];
    const closed = how === 'an abort while it closes' && pool.close();
    if (how === 'a crash') raise(go);
    else abort.abort();
    expect([await first, await Promise.all(queued), pool.minThreads]).toEqual(['ended', [1, 2], 0]);
    await closed;
  },
);

test.each([0, 1, 2, 3, 4, 5, 6])(
  'destroy() ends a worker whose reply is stuck behind its other task (%i)',
  async (turns) => {
    const { pool, call } = poolWith({ minThreads: 1, maxThreads: 1, concurrentTasksPerWorker: 2, atomics: 'disabled' });
    const spinning = signal();
    const first = call(() => new Promise((resolve) => Object.assign(globalThis, { resolve })));
    const spin = async ({ raise }, { turns, spinning }) => {
      globalThis.resolve();
      for (let turn = 0; turn < turns; turn++) await 0;
      raise(spinning);
      for (;;);
    };
    const outcomes = Promise.allSettled([first, call(spin, { turns, spinning })]);
    await raised(spinning);
    await pool.destroy();
    expect([(await outcomes)[1].status, pool.threads]).toEqual(['rejected', []]);
  },
);

describe.each([
  ['an AbortSignal', () => new AbortController().signal],
  ['an EventEmitter', () => new EventEmitter()],
])('%s', (_, make) => {
  test('serves many runs with one listener, and keeps none', async () => {
    const [{ pool }, given, source] = [poolWith({ maxThreads: 2 }), warnings(), make()];
    expect(await Promise.all(range(0, 30).map((n) => pool.run(n, { signal: source })))).toEqual(range(0, 30));
    expect([given(), EventEmitter.getEventListeners(source, 'abort')]).toEqual([[], []]);
  });
});

test('an emitter aborts the parts of mapChunks that had not been sent', async () => {
  const { map } = poolWith({ minThreads: 1, maxThreads: 1, maxQueue: 1 });
  const [inside, emitter] = [signal(), new EventEmitter()];
  const parts = map(5, heldUp, { inside, go: signal() }, { signal: emitter });
  await raised(inside);
  emitter.emit('abort');
  await expect(parts).rejects.toMatchObject({ name: 'AbortError' });
  expect(inside[0]).toBe(1);
});

test('a vector in workerData is refused, and its handle arrives', async () => {
  const v = owned(counting(3));
  for (const workerData of [v, { deep: [v.tensor([3])] }, new Map([[1, v]]), Object.assign([], { v })])
    expect(thrownBy(() => poolWith({ workerData }))).toEqual(refusal('ARGUMENT'));
  const { call } = poolWith({ maxThreads: 1, workerData: v.share() });
  expect(await call(({ UVec, load }) => UVec.attach(load('piscina').workerData).get(2))).toBe(2);
});

test('mapChunks refuses a transferList, and moves nothing', async () => {
  const [{ map }, bytes] = [poolWith({ maxThreads: 1 }), new ArrayBuffer(1)];
  await expect(map(1, undefined, {}, { transferList: [bytes] })).rejects.toEqual(refusal('ARGUMENT'));
  expect([bytes.byteLength, await map(1, undefined, {}, { transferList: undefined })]).toEqual([1, [0]]);
});

test("a vector arrives from an array's named property, and from a getter that makes a new one each time", async () => {
  const [v, { pool, call }] = [owned(counting(3)), poolWith({ maxThreads: 1 })];
  const list = Object.assign([1], { note: 'text', extra: { v } });
  Object.defineProperty(list, '__proto__', { value: v, enumerable: true });
  const back = await pool.run({
    list,
    get tail() {
      return v.view(1, 3);
    },
    get nested() {
      return [v.view(2, 3)];
    },
  });
  const hidden = Object.getOwnPropertyDescriptor(back.list, '__proto__').value;
  expect([[...back.list], back.list.note]).toEqual([[1], 'text']);
  expect([back.list.extra.v, hidden, back.tail, back.nested[0]].map((each) => each.get(0))).toEqual([0, 0, 1, 2]);
  const made = await call(({ UVec }) => Object.assign([1], { extra: UVec.full('int8', 1, 7) }));
  expect([owned(made.extra).isOwner, made.extra.get(0)]).toEqual([true, 7]);
});

test("piscina's errors are told from an unwrapped function's by where they arise, not by their text", async () => {
  const { pool, call } = poolWith({ maxThreads: 1 });
  await expect(pool.run(1, { name: 'unwrappedMimic' })).rejects.toEqual(refusal('ARGUMENT'));
  const [inside, go] = [signal(), signal()];
  const shared = poolWith({ minThreads: 1, maxThreads: 1, concurrentTasksPerWorker: 2 });
  const running = shared.call(({ raise, waitFor }, { inside, go }) => [raise(inside), waitFor(go)], { inside, go });
  await raised(inside);
  const outcomes = Promise.allSettled([running, shared.pool.run(1)]);
  await shared.pool.destroy();
  expect((await outcomes).map(({ reason }) => reason.code)).toEqual([undefined, undefined]);
  expect(await call(() => 1)).toBe(1);
});

test('an export may be a promise of its task', async () => {
  const { pool } = poolWith({ maxThreads: 1 });
  expect(await pool.run(owned(UVec.scalar('int32', 7)), { name: 'promised' })).toBe(7);
  await Promise.all([once(pool, 'close'), pool.close()]);
});
