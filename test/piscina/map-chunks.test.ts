import { Piscina } from 'piscina';
import { UVec } from 'uvec';
import { UVecPool } from 'uvec/piscina';
import { expect, onTestFinished, test, vi } from 'vitest';
import { allDevices } from '../support/devices.js';
import { refusal } from '../support/expect.js';
import { allFreed, PATIENCE, POOL_TASKS, startPool } from '../support/pool.js';
import { signal } from '../support/signals.js';
import { sourceOf } from '../support/start-worker.js';
import { contents, counting, owned } from '../support/vectors.js';

const { pool } = startPool(2);

const map = (vectors, options, fn = (_, { begin, end }) => `${begin}-${end}`, args = {}) =>
  pool.mapChunks(vectors, { ...options, name: 'callOnChunks', args: { ...args, source: sourceOf(fn) } });

test.each(allDevices)('vectors and tensors of different widths are cut at the same rows, on %s', async (device) => {
  const [wide, out] = [owned(counting(10, device)), owned(UVec.zeros('int32', 5, { device }))];
  const vectors = { wide: wide.readonly(), out, columns: wide.tensor([2, 5]).permute(1, 0) };
  const results = await map(vectors, { rows: 5, parts: 3 }, (_, { chunks: { wide, out, columns }, begin, end }) => {
    out.fill(end);
    return [begin, wide.isReadonly, [...wide].join(), columns.shape[0], columns.get(0, 1)];
  });
  expect(results).toEqual([
    [0, true, '0,1,2,3', 2, 5],
    [2, true, '4,5,6,7', 2, 7],
    [4, true, '8,9', 1, 9],
  ]);
  expect(contents(out)).toEqual([2, 2, 4, 4, 5]);
});

test.each([
  [{ rows: 4 }, ['0-2', '2-4']],
  [{ rows: 2, parts: 9 }, ['0-1', '1-2']],
  [{ rows: 0, parts: 3 }, []],
])('%o makes the parts %o', async (options, parts) => {
  expect(await map({ v: owned(counting(options.rows)) }, options)).toEqual(parts);
});

test('bad input is refused before any task runs', async () => {
  const v = owned(counting(6));
  const { completed } = pool;
  for (const [vectors, options, code] of [
    [{ v }, {}, 'ARGUMENT'],
    [{ v }, { rows: '6' }, 'ARGUMENT'],
    [{ v }, { rows: -1 }, 'RANGE'],
    [{ v }, { rows: 1.5 }, 'RANGE'],
    [{ v }, { rows: 4 }, 'LENGTH'],
    [{ v }, { rows: 0 }, 'LENGTH'],
    [{ v }, { rows: 6, parts: 0 }, 'RANGE'],
    [{ v }, { rows: 6, parts: Number.NaN }, 'RANGE'],
    [{ v }, { rows: 6, signal: {} }, 'ARGUMENT'],
    [{}, { rows: 1e9, parts: 1e9 }, 'LIMIT'],
    [{ t: v.tensor([2, 3]) }, { rows: 3 }, 'LENGTH'],
    [{ v, w: new Int32Array(6) }, { rows: 6 }, 'ARGUMENT'],
    [v, { rows: 6 }, 'ARGUMENT'],
    [[v], { rows: 6 }, 'ARGUMENT'],
    [Promise.resolve({ v }), { rows: 6 }, 'ARGUMENT'],
  ]) {
    await expect(map(vectors, options)).rejects.toEqual(refusal(code));
  }
  const moved = { rows: 6, args: Piscina.move(new Uint8Array(4)) };
  await expect(pool.mapChunks({ v }, moved)).rejects.toThrow(/ARGUMENT.*nothing can be moved/);
  await expect(pool.mapChunks({ v })).rejects.toEqual(refusal('ARGUMENT'));
  expect(pool.completed).toBe(completed);
});

test('parts whose args take long to search are sent over several turns', async () => {
  let searches = 0;
  const slow = {
    get value() {
      searches++;
      Atomics.wait(signal(), 0, 0, 3);
      return 0;
    },
  };
  const mapping = map({}, { rows: 20, parts: 20 }, undefined, { slow });
  expect(searches).toBeLessThan(10);
  expect(await mapping).toHaveLength(20);
});

test('when a part fails the others finish, and the owners that they return are freed', async () => {
  const v = UVec.zeros('int32', 6);
  const running = map({ v }, { rows: 6, parts: 6 }, ({ UVec }, { chunks, begin }) => {
    if (begin < 2) throw new RangeError(`part ${begin}`);
    chunks.v.fill(1);
    return UVec.zeros('int32', 100);
  });
  await expect(running).rejects.toEqual(new RangeError('part 0'));
  expect([pool.queueSize, contents(v)]).toEqual([0, [0, 0, 1, 1, 1, 1]]);
  v.dispose();
  await allFreed();
});

test('one signal aborts running and queued parts, with no warning of its listeners', async () => {
  const [inside, abort, warn] = [signal(), new AbortController(), vi.spyOn(process, 'emitWarning')];
  onTestFinished(() => warn.mockRestore());
  const hang = ({ raise, signal, waitFor }, { args }) => {
    raise(args.inside);
    waitFor(signal());
  };
  const running = map({}, { rows: 20, parts: 20, signal: abort.signal }, hang, { inside });
  await expect.poll(() => inside[0], PATIENCE).toBe(2);
  abort.abort();
  await expect(running).rejects.toMatchObject({ name: 'AbortError' });
  expect([pool.queueSize, inside[0], warn.mock.calls]).toEqual([0, 2, []]);
});

test('more parts than the queue holds all run, from the file that is named', async () => {
  const own = new UVecPool({ maxThreads: 1, maxQueue: 'auto', execArgv: [] });
  onTestFinished(() => own.destroy());
  const args = { source: sourceOf((_, { begin }) => begin) };
  const options = { rows: 6, parts: 6, filename: POOL_TASKS, name: 'callOnChunks', args };
  expect(await own.mapChunks({}, options)).toEqual([0, 1, 2, 3, 4, 5]);
});
