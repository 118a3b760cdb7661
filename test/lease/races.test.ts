// Races whose window is too narrow to hit by chance, staged from inside the protocol.
import { Worker } from 'node:worker_threads';
import { kernel, UVec } from 'uvec';
import { configure } from 'uvec/emulator';
import { expect, onTestFinished, test, vi } from 'vitest';
import { COPY_LOCKS, lock, NO_RECORD, native, REGION, tryFastRead, unlock, words } from '../../dist/lib/internals.js';
import { signal } from '../support/signals.js';
import { spawn } from '../support/threads.js';

const CPU = 0;

test.each(['read', 'readAsync'])(
  '%s waits for the copy lock, and then does not copy what its holder has',
  async (form) => {
    const v = UVec.full('int32', 4, 7, { device: 'emu:0' });
    const { header, id } = v[REGION].storage;
    const word = header + COPY_LOCKS + CPU;
    lock(word);
    const uncontended = words[word];
    const reader = spawn(({ UVec }, { handle, form }) => UVec.attach(handle)[form]((xs) => xs[3]), {
      handle: v.share(),
      form,
    });
    await vi.waitUntil(() => Atomics.load(words, word) !== uncontended, { timeout: 10_000 });
    expect(v.transfers().toHost.count).toBe(0);

    native.residency.refresh(id, 0, v.byteLength, CPU, undefined, true);
    unlock(word);
    expect(await reader.result).toBe(7);
    expect(v.transfers().toHost.count).toBe(1);
  },
);

test('a lock that this thread was cut short in is taken over', () => {
  const v = UVec.full('int32', 1, 7);
  lock(v[REGION].storage.header);
  expect(v.write((xs) => xs[0])).toBe(7);
});

test('a reader on the fast path retracts when a writer gets in before its record is published', () => {
  const v = UVec.zeros('int32', 4);
  v.read(() => {});
  const { storage, memo } = v[REGION];
  const { lastRead } = memo;
  const overtaken = {
    ...lastRead,
    get begin() {
      const lease = v.lease('write');
      onTestFinished(() => lease.release());
      return lastRead.begin;
    },
  };
  expect(tryFastRead(storage, overtaken)).toBe(NO_RECORD);
});

test('reading an unchanged vector again takes no lock and makes no native call', () => {
  const v = UVec.full('int32', 8, 7, { device: 'emu:0' });
  const half = v.view(0, 4);
  half.read(() => {});
  const calls = Object.values(native).flatMap((group) =>
    Object.keys(group)
      .filter((name) => typeof group[name] === 'function')
      .map((name) => vi.spyOn(group, name)),
  );
  const locks = vi.spyOn(Atomics, 'compareExchange');
  onTestFinished(() => vi.restoreAllMocks());

  expect(half.read((xs) => xs[3])).toBe(7);
  for (const spy of [locks, ...calls]) expect(spy).not.toHaveBeenCalled();
});

test('a call that is refused while its thread is being terminated does not return', async () => {
  const module = new URL('../../dist/lib/internals.js', import.meta.url).href;
  const returned = signal();
  for (let round = 0; round < 8; round++) {
    const refused = signal();
    const source = `import { workerData } from 'node:worker_threads';
      import { native } from '${module}';
      const { refused, returned } = workerData;
      for (;;) {
        try {
          native.storage.expose(-1);
          returned[0]++;
        } catch {
          refused[0] = 1;
        }
      }`;
    const url = new URL(`data:text/javascript,${encodeURIComponent(source)}`);
    const worker = new Worker(url, { workerData: { refused, returned } });
    onTestFinished(() => worker.terminate());
    await vi.waitUntil(() => Atomics.load(refused, 0), { timeout: 10_000, interval: 5 });
    await worker.terminate();
  }
  expect(returned[0]).toBe(0);
});

test.each(['cpu', 'emu:0'])('a launch on %s whose function could not be called does not pass for done', (device) => {
  // To the addon, a callback that gives no verdict is like one that Node refuses after `terminate()`.
  for (const name of ['submit', 'submitAgain']) {
    const original = native.commands[name];
    vi.spyOn(native.commands, name).mockImplementation((numbers) => original(numbers, () => {}));
  }
  onTestFinished(() => vi.restoreAllMocks());
  const byAddress = kernel({ name: 'by_address', params: {}, cpu() {} });
  expect(() => byAddress.launch({}, { device, threads: 1 })).toThrow('could not be called');
});

test('async reads whose copies end at once still let the event loop turn', async () => {
  const v = UVec.zeros('int32', 4);
  const { waitForBlockers } = native.waits;
  vi.spyOn(native.waits, 'waitForBlockers').mockImplementation((busy) => waitForBlockers(busy, 10_000, 0));
  onTestFinished(() => vi.restoreAllMocks());
  configure('emu:0', { copyDelayMs: 1 });
  let turned = false;
  setImmediate(() => {
    turned = true;
  });
  for (let round = 0; round < 200 && !turned; round++) {
    v.fill(round, { device: 'emu:0' });
    expect(await v.readAsync((xs) => xs[0])).toBe(round);
  }
  expect(turned).toBe(true);
});
