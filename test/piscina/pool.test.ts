import { EventEmitter } from 'node:events';
import { ArrayTaskQueue, move, Piscina, queueOptionsSymbol } from 'piscina';
import { Arena, struct, Tensor, UVec, UVecError } from 'uvec';
import { task, UVecPool } from 'uvec/piscina';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { runScript } from '../support/child.js';
import { allDevices } from '../support/devices.js';
import { refusal, thrownBy } from '../support/expect.js';
import { allFreed, PATIENCE, POOL_TASKS, startPool, usedBytes } from '../support/pool.js';
import { raise, signal, waitFor } from '../support/signals.js';
import { sourceOf } from '../support/start-worker.js';
import { contents, counting, NO_TRANSFERS, owned } from '../support/vectors.js';

const { pool, call } = startPool(1);
const failureOf = (promise) => promise.then(expect.unreachable, (error) => error);

describe.each(allDevices)('on %s', (device) => {
  test('vectors, views and tensors arrive anywhere in the input, and no data moves', async () => {
    const v = owned(counting(6, device));
    const input = { v, deep: [{ view: v.view(2, 4) }], fixed: v.readonly(), t: v.tensor([2, 3]).permute(1, 0) };
    const seen = await call(({ messageOf }, { v, deep, fixed, t }) => {
      deep[0].view.fill(9);
      return Promise.all([v.isOwner, t.shape, t.get(0, 1), t.vector === v, messageOf(() => fixed.set(0, 1))]);
    }, input);
    expect(seen).toEqual([false, [3, 2], 9, true, expect.stringContaining('ERR_UVEC_READONLY')]);
    expect(input.deep[0].view).toBeInstanceOf(UVec);
    expect([v.isOwner, v.transfers(), contents(v)]).toEqual([true, NO_TRANSFERS, [0, 1, 9, 9, 4, 5]]);
  });

  test('a new tensor that comes back frees its vector, and a view of it does not', async () => {
    const [made, turned] = await call(({ UVec }) => {
      const source = UVec.zeros('int32', 4);
      const tensor = source.tensor([2, 2]).contiguous();
      source.dispose();
      return [tensor, tensor.permute(1, 0)];
    });
    turned.dispose();
    expect(made.vector.disposed).toBe(false);
    made.dispose();
    expect(made.vector.disposed).toBe(true);
  });

  test('the caller owns the owners that come back, under tensors too', async () => {
    const { v, head, t } = await call(({ UVec }, device) => {
      const v = UVec.from(Int32Array.of(1, 2, 3, 4), { device });
      return { head: v.view(0, 2), v, t: v.tensor([2, 2]).permute(1, 0).contiguous() };
    }, device);
    expect(t).toBeInstanceOf(Tensor);
    expect([v.isOwner, head.isOwner, t.vector.isOwner]).toEqual([true, false, true]);
    expect([v.validOn(), contents(head), contents(t.vector)]).toEqual([[device], [1, 2], [1, 3, 2, 4]]);
    v.dispose();
    t.vector.dispose();
    await allFreed();
  });

  test('an arena goes in, and stays its creator’s', async () => {
    const arena = owned(new Arena({ device, bytes: 4096 }));
    const back = await call(({ UVec }, arena) => ({ arena, v: UVec.zeros('uint8', 256, { arena }) }), arena);
    expect(back.arena).toBeInstanceOf(Arena);
    back.arena.dispose();
    expect(owned(back.v).arena).toBe(arena);
    expect(arena.stats().usedBytes).toBe(256);
  });

  test('an aborted task poisons what it was writing, and no more', async () => {
    const [v, read] = [owned(counting(4, device)), owned(counting(2, device))];
    const [inside, abort] = [signal(), new AbortController()];
    const aborted = call(
      ({ UVec, access, raise, signal, waitFor }, { half, read, inside, device }) => {
        globalThis.made = UVec.zeros('uint8', 1 << 20, { device });
        access({ half: { write: half }, read: { read } }, () => {
          raise(inside);
          waitFor(signal());
        });
      },
      { half: v.view(0, 2), read, inside, device },
      { signal: abort.signal },
    );
    const queued = call((_, v) => v.get(3), v);
    await expect.poll(() => inside[0], PATIENCE).toBe(1);
    abort.abort('enough');
    await expect(aborted).rejects.toMatchObject({ name: 'AbortError', cause: 'enough' });
    await expect(v.readAsync(() => {})).rejects.toEqual(refusal('POISONED'));
    await read.fillAsync(7);
    expect([await queued, contents(v.view(2)), contents(read)]).toEqual([3, [2, 3], [7, 7]]);
    v.dispose();
    read.dispose();
    await allFreed();
  });
});

describe('the shape of a value', () => {
  test('cycles and repeated references are kept', async () => {
    const v = owned(UVec.zeros(struct({ id: 'uint8' }), 2));
    const plain = { n: 1 };
    const input = { v, again: [v, plain, plain], inner: {} };
    input.inner.outer = input;
    const back = await pool.run(input);
    expect(back.inner.outer).toBe(back);
    expect(back.again[0]).toBe(back.v);
    expect(back.again[1]).toBe(back.again[2]);
    expect(back.v.get(1)).toEqual({ id: 0 });
  });

  test('`__proto__` is a key like any other', async () => {
    const v = owned(counting(2));
    const back = await pool.run([{ ['__proto__']: v }, { ['__proto__']: { v } }]);
    expect(back.map(Object.getPrototypeOf)).toEqual([Object.prototype, Object.prototype]);
    expect([Object.values(back[0])[0].length, Object.values(back[1])[0].v.length]).toEqual([2, 2]);
  });

  test.each([
    [undefined],
    [null],
    [0n],
    [{ uvecReply: true, thrown: { value: 1 } }],
    [{ uvecRequest: true, stage: new Uint8Array(1), input: { box: {}, items: [], places: [] } }],
    [new Map([[new Date(0), new Set([1])]])],
  ])('%o comes back as it is', async (value) => {
    expect(await pool.run(value)).toEqual(value);
  });

  test('a handle stays a handle', async () => {
    const back = await pool.run({ handle: owned(counting(2)).share() });
    expect(contents(UVec.attach(back.handle))).toEqual([0, 1]);
  });

  test('typed arrays are not walked, and only what leads to a vector is copied', async () => {
    const reads = { typed: 0, plain: 0 };
    const watch = (target, key) => Object.defineProperty(target, 'x', { enumerable: true, get: () => ++reads[key] });
    const sparse = Object.assign([], { 4000000000: owned(counting(1)) });
    const back = await pool.run({ typed: watch(new Uint8Array(8), 'typed'), plain: watch({}, 'plain'), sparse });
    expect(reads).toEqual({ typed: 0, plain: 2 }); // one look, and the clone
    expect([back.plain.x, back.sparse[4e9].length]).toEqual([2, 1]);
  });

  test('a vector that would be lost is refused', async () => {
    const v = owned(counting(1));
    class Box {
      inner = { v };
    }
    const named = [new Map(), new Set()].map((each) => Object.assign(each, { v }));
    for (const input of [new Map([[1, v]]), [new Set([v])], new Box(), new AggregateError([v]), ...named]) {
      await expect(pool.run(input)).rejects.toEqual(refusal('ARGUMENT'));
    }
  });
});

describe('lifetime', () => {
  test('a task lets go of its input when it settles, either way, and not before', async () => {
    const v = owned(counting(2));
    const keep = async (_, { v, fails }) => {
      globalThis.kept = v;
      await new Promise(setImmediate);
      if (fails) throw v.get(1);
      return v.get(1);
    };
    for (const fails of [false, true]) {
      expect(await call(keep, { v, fails }).catch((thrown) => thrown)).toBe(1);
      expect([await call(() => globalThis.kept.disposed), v.disposed]).toEqual([true, false]);
    }
  });

  test('an argument that is returned is an attachment', async () => {
    const v = owned(counting(2));
    const back = await pool.run(v);
    expect([back.isOwner, contents(back)]).toEqual([false, [0, 1]]);
    back.dispose();
    expect([v.isOwner, v.disposed]).toEqual([true, false]);
  });

  test('a view keeps alive the owner that its task left behind, until nobody refers to it', async () => {
    const outcome = await runScript(`
      import { setImmediate } from 'node:timers/promises';
      import { memoryStats } from 'uvec';
      import { UVecPool } from 'uvec/piscina';
      const pool = new UVecPool({ filename: '${POOL_TASKS}', name: 'call', maxThreads: 1, execArgv: [] });
      const view = await pool.run({ source: "({ UVec }) => UVec.full('int32', 9, 5).view(1, 3)" });
      await pool.destroy();
      console.log(view.toTypedArray().join());
      view.dispose();
      while (memoryStats('cpu').usedBytes > 0) await setImmediate(gc());
    `);
    expect(outcome).toEqual({ status: 0, stdout: '5,5\n', stderr: '' });
  });

  test.each([
    ['a function', 'could not be cloned', ({ UVec }) => [UVec.zeros('int32', 9), () => {}]],
    ['a promise', 'could not be cloned', ({ UVec }) => [UVec.zeros('int32', 9), Promise.resolve()]],
    ['a WeakMap', 'could not be cloned', ({ UVec }) => [UVec.zeros('int32', 9), new WeakMap()]],
    ['a Set', 'ERR_UVEC_ARGUMENT', ({ UVec }) => new Set([UVec.zeros('int32', 9)])],
    ['a disposed vector', 'ERR_UVEC_DISPOSED', ({ UVec }, v) => [UVec.zeros('int32', 9), v, v.dispose()]],
  ])('a result with %s is refused, its owners are freed, and the worker lives', async (_, message, fn) => {
    const [v, { threadId }] = [counting(1), pool.threads[0]];
    await expect(call(fn, v)).rejects.toThrow(message);
    v.dispose();
    expect([usedBytes(), pool.threads[0].threadId]).toEqual([0, threadId]);
  });

  test('a result that only piscina finds it cannot clone ends the worker, and leaks nothing', async () => {
    const error = await failureOf(
      call(({ UVec, load }) => {
        const { move, transferableSymbol, valueSymbol } = load('piscina');
        return move({ [transferableSymbol]: new ArrayBuffer(1), [valueSymbol]: [UVec.zeros('int32', 9), () => {}] });
      }),
    );
    expect(error).not.toBeInstanceOf(UVecError);
    await allFreed();
  });

  test.each(['aborted', 'disposed'])('a reply that is on its way when its task is %s leaks nothing', async (how) => {
    await pool.run(0); // the worker is ready, so the next task is posted at once
    const [v, sent, abort, { threadId }] = [counting(1), signal(), new AbortController(), pool.threads[0]];
    const running = call(
      ({ UVec, raise }, { v, sent }) => {
        const { postMessage } = MessagePort.prototype;
        MessagePort.prototype.postMessage = function (...args) {
          MessagePort.prototype.postMessage = postMessage;
          this.postMessage(...args);
          raise(sent);
        };
        return [v, UVec.zeros('int32', 9)];
      },
      { v, sent },
      { signal: abort.signal },
    );
    waitFor(sent);
    if (how === 'aborted') abort.abort();
    else v.dispose();
    await expect(running).rejects.toThrow(how);
    v.dispose();
    expect([usedBytes(), pool.threads[0].threadId]).toEqual([0, threadId]);
  });

  test('a task that ends after its abort, and before its worker does, sends no reply', async () => {
    await pool.run(0);
    const [worker] = pool.threads;
    const terminate = vi.spyOn(worker, 'terminate').mockResolvedValue(0);
    const [inside, go, ended, abort] = [signal(), signal(), signal(), new EventEmitter()];
    const running = call(
      ({ UVec, raise, waitFor }, { inside, go, ended }) => {
        // A reply would count 2. With none, the event loop turns, which counts 1.
        MessagePort.prototype.postMessage = () => Atomics.add(ended, 0, 2) + Atomics.notify(ended, 0);
        setImmediate(() => raise(ended));
        raise(inside);
        waitFor(go);
        return UVec.zeros('int32', 9);
      },
      { inside, go, ended },
      { signal: abort },
    );
    waitFor(inside);
    abort.emit('abort');
    raise(go);
    waitFor(ended);
    terminate.mockRestore();
    await expect(running).rejects.toMatchObject({ name: 'AbortError' });
    await worker.terminate();
    expect(ended[0]).toBe(1);
    await allFreed();
  });

  test('a vector that is disposed before its task starts fails that task', async () => {
    const [v, go] = [counting(1), signal()];
    const [first, second] = [call(({ waitFor }, go) => waitFor(go), go), pool.run(v.tensor([1]))];
    v.dispose();
    raise(go);
    await expect(Promise.all([first, second])).rejects.toEqual(refusal('DISPOSED'));
    await expect(pool.run(v)).rejects.toEqual(refusal('DISPOSED'));
  });
});

describe('errors', () => {
  test('a UVecError is one again, with the worker’s stack', async () => {
    const error = await failureOf(call((_, v) => v.get(5), owned(counting(1))));
    expect(error).toBeInstanceOf(UVecError);
    expect(error).toEqual(refusal('RANGE'));
    expect([error.name, error.stack]).toEqual(['UVecError', expect.stringContaining('support/task.js')]);
  });

  test('others keep their class, name, properties and causes', async () => {
    const error = await failureOf(
      call(({ UVecError }) => {
        class Mine extends RangeError {
          name = 'Mine';
          code = 'E_MINE';
          retry = () => {};
        }
        const errors = [new UVecError('ERR_UVEC_LIMIT', 'no'), AbortSignal.abort().reason];
        const error = new Mine('outer', { cause: new AggregateError(errors, 'several') });
        errors[0].cause = error;
        throw error;
      }),
    );
    expect(error).toBeInstanceOf(RangeError);
    expect([error.name, error.code, error.message]).toEqual(['Mine', 'E_MINE', 'outer']);
    expect(error.cause).toBeInstanceOf(AggregateError);
    const [limit, aborted] = error.cause.errors;
    expect([limit.constructor, limit.code, limit.cause === error]).toEqual([UVecError, 'ERR_UVEC_LIMIT', true]);
    expect([aborted.constructor, aborted.name]).toEqual([DOMException, 'AbortError']);
  });

  test.each(['unwrapped', 'unwrappedUser'])('the export %s, which lacks task(), is named', async (name) => {
    const error = await failureOf(pool.run({ v: owned(counting(1)) }, { name }));
    expect(error).toEqual(refusal('ARGUMENT'));
    expect(error.message).toMatch(new RegExp(`'${name}' of .*pool-tasks.js.*wrapped in task\\(\\)`));
  });

  test('piscina’s own are left as they are', async () => {
    await expect(pool.run(1, { name: 'missing' })).rejects.toThrow(/^No handler function/);
    await expect(pool.run(1, { name: 5 })).rejects.toThrow(TypeError);
    await expect(pool.run(() => {})).rejects.toMatchObject({ name: 'DataCloneError' });
    await expect(pool.run(1, { signal: AbortSignal.abort() })).rejects.toMatchObject({ name: 'AbortError' });
  });

  test('wrong arguments are refused', async () => {
    expect(thrownBy(() => task({}))).toEqual(refusal('ARGUMENT'));
    await expect(pool.run(1, { signal: {} })).rejects.toEqual(refusal('ARGUMENT'));
    await expect(pool.run(1, 'call')).rejects.toEqual(refusal('ARGUMENT'));
  });
});

describe('piscina', () => {
  test('move() and transferList move buffers in', async () => {
    const [moved, listed, copied] = [Uint8Array.of(1), Uint8Array.of(2), Uint8Array.of(3)];
    expect(await pool.run(move(moved))).toEqual(Uint8Array.of(1));
    const back = await pool.run({ listed, copied, v: owned(counting(1)) }, { transferList: [listed.buffer] });
    expect([back.listed[0], moved.length, listed.length, copied.length]).toEqual([2, 0, 0, 1]);
  });

  test('move() moves buffers out, beside vectors', async () => {
    const { bytes, v } = await call(({ UVec, load }) => {
      const { move, transferableSymbol, valueSymbol } = load('piscina');
      globalThis.bytes = Uint8Array.of(4);
      const value = { bytes: globalThis.bytes, v: UVec.zeros('int32', 1) };
      return move({ [transferableSymbol]: [value.bytes.buffer], [valueSymbol]: value });
    });
    expect([bytes[0], owned(v).isOwner, await call(() => globalThis.bytes.length)]).toEqual([4, true, 0]);
  });

  test('a run may name its file, and a task queue sees its queue options', async () => {
    const seen = [];
    const taskQueue = new ArrayTaskQueue();
    taskQueue.push = (queued) => {
      seen.push(queued[queueOptionsSymbol]);
      ArrayTaskQueue.prototype.push.call(taskQueue, queued);
    };
    const bare = new UVecPool({ minThreads: 0, maxThreads: 1, taskQueue, execArgv: [] });
    onTestFinished(() => bare.destroy());
    const back = await bare.run({ v: owned(counting(3)), [queueOptionsSymbol]: { rank: 2 } }, { filename: POOL_TASKS });
    expect([back.v.length, seen]).toEqual([3, [{ rank: 2 }]]);
  });

  test('a task is just its function to a plain Piscina, and to a direct call', async () => {
    const plain = new Piscina({ filename: POOL_TASKS, maxThreads: 1, execArgv: [] });
    onTestFinished(() => plain.destroy());
    expect([await plain.run({ n: 1 }), task((n) => n + 1)(1)]).toEqual([{ n: 1 }, 2]);
  });

  test('importing uvec does not load it', async () => {
    const { stdout } = await runScript(`
      import { createRequire } from 'node:module';
      const loaded = () => Object.keys(createRequire(import.meta.url).cache).some((file) => /node_modules.piscina./.test(file));
      await import('uvec');
      const before = loaded();
      await import('uvec/piscina');
      console.log([before, loaded()].join());
    `);
    expect(stdout).toBe('false,true\n');
  });
});

test('destroy() lets in a reply that is on its way', async () => {
  const own = new UVecPool({ filename: POOL_TASKS, minThreads: 1, maxThreads: 1, execArgv: [] });
  const sent = signal();
  const replyAndTell = ({ UVec, raise }, sent) => {
    const { postMessage } = MessagePort.prototype;
    MessagePort.prototype.postMessage = function (...args) {
      postMessage.apply(this, args);
      raise(sent);
    };
    return UVec.zeros('int32', 9);
  };
  await own.run(0);
  const running = own.run({ source: sourceOf(replyAndTell), args: sent }, { name: 'call' });
  waitFor(sent);
  await own.destroy();
  expect(owned(await running).isOwner).toBe(true);
});

test('an error keeps a code that is a getter, and outlives getters that throw and vectors', async () => {
  const error = await failureOf(
    call(
      (_, v) => {
        class Coded extends Error {
          get code() {
            return 'E_MINE';
          }
        }
        const thrown = Object.assign(new Coded('mine'), { held: { v } });
        throw Object.defineProperty(thrown, 'broken', { get: () => JSON.parse('') });
      },
      owned(counting(1)),
    ),
  );
  expect(error).toMatchObject({ message: 'mine', code: 'E_MINE', held: expect.stringContaining('UVec') });
  await expect(call((_, cause) => new Error('', { cause }), owned(counting(1)))).rejects.toThrow(refusal('ARGUMENT'));
});
