// UVEC_CHECK=1 is read as the addon loads, so each case has a process of its own.
import { expect, test } from 'vitest';
import { inChild, type runScript } from '../support/child.js';
import type { Task } from '../support/threads.js';

type Env = Parameters<typeof runScript>[1];
const checked = <R>(fn: Task<undefined, R>, env: Env = { UVEC_CHECK: '1' }) => inChild(fn, undefined, env);

test('a write under a read lease is reported as the lease ends, however often the range was read before', async () => {
  const messages = await checked(async ({ UVec, access, messageOf }) => {
    const v = UVec.full('int32', 4, 1, { device: 'emu:0' });
    v.read(() => {});
    return [
      await messageOf(() => v.read((xs) => xs[1]++)),
      await messageOf(() => v.readAsync(async (xs) => xs[2]++)),
      await messageOf(() => access({ v: { read: v } }, ({ v }) => v[3]++)),
      await messageOf(() => v.write(() => {})),
    ];
  });
  const report = (byte: number) => expect.stringMatching(`^ERR_UVEC_READONLY: .*byte ${byte} .*written under a read`);
  expect(messages).toEqual([report(4), report(8), report(12), 'no error']);
});

test('a write after release is reported once, by the next access of any kind or thread, or by dispose', async () => {
  const messages = await checked(async ({ UVec, addOn, messageOf, startWorker }) => {
    const v = UVec.zeros('int32', 4);
    const elsewhere = () => startWorker(({ UVec }, handle) => UVec.attach(handle).get(0), v.share()).result;
    const found = [];
    for (const next of [() => v.read(() => {}), () => addOn('emu:0', v, 1), elsewhere, () => v.dispose()]) {
      v.write((xs) => () => xs)()[0]++;
      found.push(await messageOf(next));
    }
    return [...found, v.disposed];
  });
  expect(messages).toEqual([...Array(4).fill(expect.stringMatching(/^ERR_UVEC_READONLY: .*byte 0 .*had ended/)), true]);
});

test('a correct program is left alone', async () => {
  const result = await checked(({ UVec, access, addOn }) => {
    const v = UVec.zeros('int32', 4);
    v.read(() => {});
    v.view(0, 2).write((xs) => xs.fill(1));
    v.set(3, 5);
    access({ x: { read: v }, y: { write: v } }, ({ x, y }) => y.set(x.map((value) => value * 2)));
    addOn('emu:0', v, 1);
    v.read(() => {});
    v.evict('cpu');
    return v.read((xs) => [...xs]);
  });
  expect(result).toEqual([3, 3, 1, 11]);
});

test.each([
  ['1', 7],
  [undefined, 9],
])('with UVEC_CHECK=%s, a stale array leaves %i in the next vector', async (UVEC_CHECK, expected) => {
  const found = await checked(
    ({ UVec }) => {
      const old = UVec.zeros('int32', 4);
      const stale = old.write((xs) => () => xs)();
      old.dispose();
      const next = UVec.full('int32', 4, 7);
      stale.fill(9);
      return next.get(0);
    },
    { UVEC_CHECK },
  );
  expect(found).toBe(expected);
});
