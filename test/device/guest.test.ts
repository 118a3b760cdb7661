// uvec beside other CUDA libraries, and on boards whose GPUs cannot reach each other.
import { accessOn, accessOnAsync, DevicePtr, DeviceSpan, deviceStatus, UVec } from 'uvec';
import { beginCapture, configure, createContext, failNext, threadState } from 'uvec/emulator';
import { describe, expect, test } from 'vitest';
import { inChild } from '../support/child.js';
import { accelerators, gpus } from '../support/devices.js';
import { forms, refusal } from '../support/expect.js';
import { BRIEF_MS } from '../support/slow.js';
import { contents, counting, range, seenOn } from '../support/vectors.js';

describe.each(accelerators)('on %s', (device) => {
  test.each(['this thread', 'another thread'])('every operation leaves a capture on %s valid', async (where) => {
    const outcome = await inChild(
      async ({ UVec, otherLibrary, everyOperation, startWorker }, { device, where }) => {
        UVec.zeros('int32', 1, { device });
        const capture = otherLibrary(device).beginCapture();
        const wrong =
          where === 'this thread'
            ? await everyOperation(device)
            : await startWorker(({ everyOperation }, device) => everyOperation(device), device).result;
        return { wrong, valid: capture.end() };
      },
      { device, where },
    );
    expect(outcome).toEqual({ wrong: [], valid: true });
  });

  test('every operation leaves the context and the capture mode as they were', async () => {
    const changedBy = await inChild(async ({ otherLibrary, everyOperation }, device) => {
      const other = otherLibrary(device);
      const context = other.createContext();
      const changed = [];
      const wrong = await everyOperation(device, (name) => {
        const state = other.threadState();
        if (state.context !== context || state.captureMode !== 'global') changed.push(name);
      });
      return [...changed, ...wrong];
    }, device);
    expect(changedBy).toEqual([]);
  });

  test('the primary context stays current where none was', async () => {
    const isSet = await inChild(({ UVec, otherLibrary }, device) => {
      UVec.zeros('int32', 1, { device });
      return otherLibrary(device).threadState().context !== 0n;
    }, device);
    expect(isSet).toBe(true);
  });

  test('wrap refuses a stream that cannot be one, or that is being captured', async () => {
    const outcome = await inChild(async ({ UVec, otherLibrary, messageOf }, device) => {
      const { span } = UVec.zeros('int32', 4, { device }).lease('read', { device });
      const capture = otherLibrary(device).beginCapture();
      const messages = [];
      for (const stream of [8n, 12345n, 2n ** 62n, -1n, capture.stream]) {
        messages.push(await messageOf(() => UVec.wrap(span, { device, stream })));
      }
      return { messages, valid: capture.end() };
    }, device);
    expect(outcome).toEqual({ messages: Array(5).fill(expect.stringMatching(/^ERR_UVEC_ARGUMENT/)), valid: true });
  });
});

describe('under a lease on a GPU the primary context is current', () => {
  const current = () => threadState().context;

  test('and afterwards the one that was before', async () => {
    const v = counting(2, 'emu:0');
    const theirs = createContext('emu:0');
    const inside = accessOn('emu:0', { v: { read: v } }, () => (v.get(0) === 0 ? current() : undefined));
    expect([inside === theirs, current()]).toEqual([false, theirs]);
    const afterWait = await accessOnAsync('emu:0', { v: { read: v } }, () => v.getAsync(0).then(current));
    expect([afterWait, current()]).toEqual([inside, theirs]);
  });

  test('until the last of several leases ends, in any order', () => {
    const theirs = createContext('emu:0');
    const [first, second] = ['emu:0', 'emu:1'].map((device) => counting(2).lease('read', { device }));
    const primary = current();
    first.release();
    expect([primary === theirs, current()]).toEqual([false, primary]);
    second.release();
    expect(current()).toBe(theirs);
  });

  test('unless the program chooses another meanwhile', () => {
    createContext('emu:0');
    const lease = counting(2).lease('read', { device: 'emu:0' });
    const chosen = createContext('emu:0');
    lease.release();
    expect(current()).toBe(chosen);
  });
});

test('an emulated capture ends once', () => {
  const capture = beginCapture('emu:0');
  const empty = DeviceSpan.from(DevicePtr.null('int32'), 0);
  expect(() => UVec.wrap(empty, { device: 'emu:0', stream: capture.stream })).toThrow(refusal('ARGUMENT'));
  expect([capture.end(), capture.end()]).toEqual([true, false]);
});

test.each(forms)('a refused event query loses nothing, %s', async (_, call) => {
  configure('emu:1', { kernelDelayMs: BRIEF_MS });
  const v = UVec.full('int32', 4, 7, { device: 'emu:1' });
  for (let count = 0; count < 5; count++) failNext('emu:1', 'query');
  expect([await call(v, 'get', 1), deviceStatus('emu:1')]).toEqual([7, 'ready']);
});

describe.each(forms)('where peer copies deliver nothing, %s', (_, call) => {
  test('copies between GPUs go through the host', async () => {
    configure('emu:2', { dropsPeerCopies: true });
    const [out, into, target] = [counting(2000, 'emu:2'), counting(3, 'emu:1'), UVec.zeros('int32', 3)];
    (await call(out, 'lease', 'write', { device: 'emu:1' })).release();
    await call(target, 'copyFrom', into, { device: 'emu:2' });
    expect([contents(out), seenOn('emu:2', into), contents(target)]).toEqual([range(0, 2000), [0, 1, 2], [0, 1, 2]]);
  });
});

test.each(gpus)('on %s the emulator and the driver keep their contexts apart', async (device) => {
  const kept = await inChild(({ UVec, otherLibrary }, device) => {
    const others = [otherLibrary(device), otherLibrary('emu:0')];
    const contexts = others.map((other) => other.createContext());
    UVec.full('int32', 9, 1, { device }).lease('write', { device: 'emu:0' }).release();
    return others.map((other, index) => other.threadState().context === contexts[index]);
  }, device);
  expect(kept).toEqual([true, true]);
});
