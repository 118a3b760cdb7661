// Starting a device ahead of its use, and hearing that it has been lost.
import { setImmediate } from 'node:timers/promises';
import { deviceStatus, init, onDeviceLost, UVec } from 'uvec';
import { lose, reset } from 'uvec/emulator';
import { describe, expect, onTestFinished, test } from 'vitest';
import { deviceNumber, native } from '../../dist/lib/internals.js';
import { inChild, runScript } from '../support/child.js';
import { accelerators, gpus } from '../support/devices.js';
import { refusal, thrownBy } from '../support/expect.js';
import { NO_SUCH_GPU } from '../support/system.js';
import { inWorker } from '../support/threads.js';
import { counting, seenOn } from '../support/vectors.js';

function nextLoss() {
  return new Promise((resolve) => onTestFinished(onDeviceLost(resolve)));
}

test.each(accelerators)('%s is idle until init() has started it, off the event loop', async (device) => {
  const outcome = await inChild(async ({ deviceStatus, init }, device) => {
    const before = [deviceStatus(device), deviceStatus('cpu'), deviceStatus('cuda:15')];
    const driverLoaded = process.report.getReport().sharedObjects.some((name) => /libcuda|nvcuda/.test(name));
    await init(device);
    return { before, driverLoaded, after: deviceStatus(device) };
  }, device);
  expect(outcome).toEqual({ before: ['idle', 'ready', 'idle'], driverLoaded: false, after: 'ready' });
});

test('wrong devices and listeners are refused', async () => {
  await expect(init('cuda:15')).rejects.toEqual(refusal(NO_SUCH_GPU));
  await expect(init('emu:1', { signal: AbortSignal.abort('stop') })).rejects.toBe('stop');
  expect([thrownBy(() => deviceStatus('gpu')), thrownBy(() => onDeviceLost(1))]).toEqual([
    refusal('DEVICE'),
    refusal('ARGUMENT'),
  ]);
});

describe('a loss', () => {
  test('shows in the status until a reset, and validOn() leaves the device out', async () => {
    const v = counting(2);
    seenOn('emu:2', v);
    lose('emu:2');
    expect([deviceStatus('emu:2'), v.validOn()]).toEqual(['lost', ['cpu']]);
    await expect(init('emu:2')).rejects.toEqual(refusal('DEVICE_LOST'));
    reset('emu:2');
    expect(deviceStatus('emu:2')).toBe('idle');
  });

  test('reaches each listener once, from the event loop, whichever thread caused it', async () => {
    const [heard, removed] = [[], []];
    onTestFinished(onDeviceLost((loss) => heard.push(loss)));
    onDeviceLost((loss) => removed.push(loss))();
    for (const round of [1, 2]) {
      await init('emu:2');
      const next = nextLoss();
      if (round === 1) lose('emu:2');
      expect(heard.length).toBe(round - 1);
      await inWorker(({ emulator }) => emulator.lose('emu:2'));
      await next;
      expect(() => UVec.zeros('int8', 1, { device: 'emu:2' })).toThrow(refusal('DEVICE_LOST'));
      reset('emu:2');
    }
    await setImmediate();
    expect([heard, removed]).toEqual([Array(2).fill({ device: 'emu:2', error: refusal('DEVICE_LOST') }), []]);
  });

  test.each([700, 719, 226, 721, 810, 911])('by error %i is found though no call is made', async (error) => {
    await init('emu:2');
    const next = nextLoss();
    native.emulator.lose(deviceNumber('emu:2'), error, true);
    expect([await next, deviceStatus('emu:2')]).toEqual([expect.objectContaining({ device: 'emu:2' }), 'lost']);
  });

  test('whose listener throws is an uncaught exception, and other listeners still run', async () => {
    const { stdout } = await runScript(`
      import { onDeviceLost } from 'uvec';
      import { lose } from 'uvec/emulator';
      const alive = setInterval(() => {}, 1000);
      process.on('uncaughtException', (error) => console.log(error.message));
      onDeviceLost(() => { throw new Error('first'); });
      onDeviceLost(() => { console.log('second'); clearInterval(alive); });
      lose('emu:0');
    `);
    expect(stdout).toBe('first\nsecond\n');
  });
});

test('a listener does not keep the process alive', async () => {
  const outcome = await runScript(
    `import { init, onDeviceLost } from 'uvec'; onDeviceLost(() => {}); await init('emu:0');`,
  );
  expect(outcome).toEqual({ status: 0, stdout: '', stderr: '' });
});

test.each(gpus)("a kernel's fault on %s is heard of though no call is made", async (device) => {
  const outcome = await inChild(async ({ UVec, deviceStatus, onDeviceLost, faultKernel }, device) => {
    const v = UVec.full('int32', 2, 3);
    await v.prefetch(device);
    const alive = setInterval(() => {}, 1000);
    const heard = new Promise(onDeviceLost);
    faultKernel(device);
    const { error } = await heard;
    clearInterval(alive);
    return [error.code, deviceStatus(device), v.validOn()];
  }, device);
  expect(outcome).toEqual(['ERR_UVEC_DEVICE_LOST', 'lost', ['cpu']]);
});
