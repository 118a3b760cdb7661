// How the library keeps a process alive, and lets it go.
import { expect, test } from 'vitest';
import { inChild, runScript } from '../support/child.js';
import { accelerators, allDevices } from '../support/devices.js';

test.each(accelerators)('a script stays alive for a lease that waits for %s, then exits', async (device) => {
  const outcome = await runScript(`
    import { slowFill, UVec } from './test/support/kit.js';
    const v = UVec.zeros('int32', 4, { device: '${device}' });
    slowFill('${device}', v, 7, 200);
    v.readAsync((xs) => console.log(xs.join()));
  `);
  expect(outcome).toEqual({ status: 0, stdout: '7,7,7,7\n', stderr: '' });
});

test('a script stays alive for a lease that waits for another thread, then exits', async () => {
  const seen = await inChild(({ UVec, raise, signal, startWorker, waitFor }) => {
    const v = UVec.zeros('int32', 1);
    const signals = { held: signal(), waiting: signal() };
    const { worker } = startWorker(
      ({ UVec, raise, waitFor, work }, { handle, held, waiting }) => {
        UVec.attach(handle).write((xs) => {
          raise(held);
          waitFor(waiting);
          work(200);
          xs[0] = 7;
        });
      },
      { handle: v.share(), ...signals },
    );
    worker.unref();
    waitFor(signals.held);
    const read = v.readAsync((xs) => xs[0]);
    raise(signals.waiting);
    return read;
  });
  expect(seen).toBe(7);
});

test('a wait that has ended leaves nothing that keeps a script alive', async () => {
  const seen = await inChild(async ({ UVec }) => {
    const v = UVec.zeros('int32', 1);
    const lease = v.lease('write');
    const controller = new AbortController();
    const aborted = v.getAsync(0, { signal: controller.signal, timeoutMs: 3_600_000 }).catch((reason) => reason);
    const granted = v.getAsync(0, { timeoutMs: 3_600_000 });
    controller.abort('aborted');
    lease.release();
    return Promise.all([aborted, granted]);
  });
  expect(seen).toEqual(['aborted', 0]);
});

test.each(allDevices)('a vector on %s outlives the only thread that had imported the library', async (device) => {
  const outcome = await runScript(`
    import { startWorker } from './test/support/start-worker.js';
    const handle = await startWorker(({ UVec }) => UVec.full('int32', 3, 7, { device: '${device}' }).share()).result;
    gc();
    const second = startWorker(({ UVec, addOn }, handle) => {
      const v = UVec.attach(handle);
      addOn('${device}', v, 1);
      return v.read((xs) => xs.join());
    }, handle);
    console.log(await second.result);
  `);
  expect(outcome).toEqual({ status: 0, stdout: '8,8,8\n', stderr: '' });
});
