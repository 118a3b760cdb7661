// UVEC_CHECK=1 is read as the addon loads, so each case has a process of its own.
import { expect, test } from 'vitest';
import { inChild, runScript } from '../support/child.js';
import type { Task } from '../support/threads.js';

type Env = Parameters<typeof runScript>[1];
const checked = <R>(fn: Task<undefined, R>, env: Env = { UVEC_CHECK: '1' }) => inChild(fn, undefined, env);

test('a write under a read lease is reported as the lease ends, however often the range was read before', async () => {
  const messages = await checked(async ({ UVec, access, messageOf }) => {
    const v = UVec.full('int32', 4, 1, { device: 'emu:0' });
    v.read(() => {});
    return [
      await messageOf(() => v.read((xs) => xs.fill(2, 1))),
      await messageOf(() => v.readAsync(async (xs) => xs.fill(3, 2))),
      await messageOf(() => access({ v: { read: v } }, ({ v }) => v.fill(4, 3))),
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
      v.write((xs) => xs)[0]++;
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
      const stale = old.write((xs) => xs);
      old.dispose();
      const next = UVec.full('int32', 4, 7);
      stale.fill(9);
      return next.get(0);
    },
    { UVEC_CHECK },
  );
  expect(found).toBe(expected);
});

async function warningsOf(fn, check: string | undefined) {
  const { stdout } = await runScript(
    `import * as uvec from 'uvec';
    const warnings = [];
    process.on('warning', ({ message }) => warnings.push(message));
    await (${fn})(uvec);
    await new Promise(setImmediate);
    console.log(JSON.stringify(warnings));`,
    { UVEC_CHECK: check },
  );
  return JSON.parse(stdout);
}

test('a callback that returns leased memory gets a warning, and one that returns a copy does not', async () => {
  const mistakes = async ({ UVec, access, struct }) => {
    const v = UVec.zeros('int32', 8);
    v.overwrite((xs) => xs.fill(0).slice());
    v.view(3, 4).write((xs) => xs.subarray(0));
    await v.readAsync(async (xs) => ({ nested: [xs] }));
    access({ records: { read: UVec.zeros(struct({ a: 'int8' }), 1) } }, ({ records }) => records);
  };
  const expected = ['write', 'read', 'access'].map((call) => expect.stringContaining(`${call}() returned an array`));
  expect([await warningsOf(mistakes, '1'), await warningsOf(mistakes, undefined)]).toEqual([expected, []]);
});

test('an unknown option gets one warning that names the likely one', async () => {
  const mistakes = ({ UVec, Arena, Tensor, kernel }) => {
    const v = UVec.zeros('int32', 4, { devcie: 'cuda:0' });
    for (const _ of [1, 2]) v.get(0, { timeout: 50 });
    new Arena({ bytes: 64, blocksBytes: 64 });
    kernel({ name: 'k', params: {}, cpu() {} }).launch({}, { threads: 1, device: 'cpu', xyzzy: 1 });
    Tensor.attach(v.tensor([4]).share()).contiguous({ device: 'emu:0', timeoutMs: 9000 });
  };
  const expected = [/"devcie".*'device'/, /"timeout".*'timeoutMs'/, /'blockBytes'/, /"xyzzy".*ignored\.$/];
  expect(await warningsOf(mistakes, '1')).toEqual(expected.map((text) => expect.stringMatching(text)));
  expect(await warningsOf(mistakes, undefined)).toEqual([]);
});
