import * as uvec from 'uvec';
import { type Device, devices, UVec } from 'uvec';
import { describe, expect, test } from 'vitest';
import { inChild } from '../support/child.js';
import { accelerators, allDevices, emulated, gpus } from '../support/devices.js';
import { forms, refusal, thrownBy } from '../support/expect.js';
import { copy } from '../support/kernels.js';
import { slowFill } from '../support/slow.js';
import { NO_SUCH_GPU } from '../support/system.js';
import { contents, counting, NO_TRANSFERS } from '../support/vectors.js';

if (process.env.UVEC_REQUIRE_GPU === '1') {
  test('there is a GPU, as UVEC_REQUIRE_GPU demands', () => {
    // Without one, this throws the reason.
    UVec.zeros('uint8', 1, { device: 'cuda:0' });
    expect(gpus).toEqual(['cuda:0']);
  });
}

test('devices() lists the CPU, then the real GPUs', () => {
  const listed = devices();
  expect(listed.map(({ id }) => id)).toEqual(listed.map((_, i) => (i === 0 ? 'cpu' : `cuda:${i - 1}`)));
  for (const { name, totalBytes } of listed) {
    expect(name).toMatch(/\S/);
    expect(totalBytes).toBeGreaterThan(0);
  }
});

test.each(emulated)('%s exists on every machine', (device) => {
  const v = UVec.full('int32', 2, 7, { device });
  expect(v.validOn()).toEqual([device]);
  expect(contents(v)).toEqual([7, 7]);
});

test.each(['tpu:0', 'emu:4', 'emu:-1', 'cuda:99', 'cuda:x', ''])('"%s" is no device', (device) => {
  expect(() => UVec.zeros('int32', 1, { device: device as Device })).toThrow(refusal('DEVICE'));
});

if (gpus.length > 0) {
  test('"cuda" means cuda:0', () => {
    expect(UVec.zeros('int32', 1, { device: 'cuda' }).validOn()).toEqual(['cuda:0']);
  });
} else {
  test.each(['cuda', 'cuda:0'] as const)('asking for %s where there is none says why', (device) => {
    const error = thrownBy(() => UVec.zeros('int32', 1, { device }));
    expect(error).toEqual(refusal(NO_SUCH_GPU));
    expect(error.message).toMatch(/driver|does not exist|no (CUDA )?(device|GPU)/i);
  });
}

describe('defaultDevice', () => {
  test.each([
    [undefined, gpus[0] ?? 'cpu'],
    ['cpu', 'cpu'],
    ['emu:2', 'emu:2'],
  ])('with UVEC_DEVICE=%s is %s', async (UVEC_DEVICE, expected) => {
    expect(await inChild(({ defaultDevice }) => defaultDevice(), null, { UVEC_DEVICE })).toBe(expected);
  });

  test('does not fall back from a GPU that is missing', async () => {
    const created = inChild(
      ({ UVec, defaultDevice }) => UVec.zeros('int32', 1, { device: defaultDevice() }).length,
      null,
      {
        UVEC_DEVICE: 'cuda:99',
      },
    );
    await expect(created).rejects.toThrow('ERR_UVEC_DEVICE');
  });
});

describe.each(forms)('synchronize, %s', (_, call) => {
  test.each(allDevices)('returns when nothing is queued on %s', async (device) => {
    expect(await call(uvec, 'synchronize', device)).toBeUndefined();
  });

  test.each(accelerators)('waits for the work queued on %s', async (device) => {
    const v = counting(4, device);
    slowFill(device, v, 7, 400);
    await call(uvec, 'synchronize', device);
    expect(v.get(3, { timeoutMs: 150 })).toBe(7);
  });

  test('refuses an unknown device', async () => {
    await expect(call(uvec, 'synchronize', 'emu:9')).rejects.toEqual(refusal('DEVICE'));
  });
});

describe('an operation that is given no device', () => {
  test.each(allDevices)('fills a vector on %s where it is', (device) => {
    const v = counting(4, device);
    v.fill(1);
    expect(v.validOn()).toEqual([device]);
    expect(v.transfers()).toEqual(NO_TRANSFERS);
  });

  test.each(accelerators)('launches on %s when an operand is there', (device) => {
    const [x, y] = [counting(8, device), counting(8)];
    copy.launch({ x, y, n: 8 }, { threads: 8 });
    expect(y.validOn()).toEqual([device]);
  });

  test.each([
    ['emu:0', 'emu:1'],
    ['emu:1', 'emu:0'],
  ] as const)('prefers %s, with most of the valid bytes, to %s', (most, rest) => {
    const v = counting(10, rest);
    v.view(2).fill(5, { device: most });
    v.fill(6);
    expect(v.validOn()).toEqual([most]);
  });

  test('launches on the default device, and fills on the host, when no GPU holds anything', async () => {
    const places = await inChild(
      ({ UVec, add }) => {
        const [x, y] = [UVec.zeros('int32', 4), UVec.zeros('int32', 4)];
        add.launch({ x, amount: 1, n: 4 }, { threads: 4 });
        y.fill(1);
        return { launched: x.validOn(), filled: y.validOn() };
      },
      null,
      { UVEC_DEVICE: 'emu:2' },
    );
    expect(places).toEqual({ launched: ['emu:2'], filled: ['cpu'] });
  });
});
