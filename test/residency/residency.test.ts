import type { Device } from 'uvec';
import { describe, expect, test } from 'vitest';
import { accelerators } from '../support/devices.js';
import { forms, refusal } from '../support/expect.js';
import { addOn } from '../support/kernels.js';
import { delayCopies, slowFill } from '../support/slow.js';
import { contents, counting, NO_COPIES, NO_TRANSFERS, range, seenOn } from '../support/vectors.js';

describe.each(accelerators)('with %s', (device) => {
  test('validOn names the devices that hold all of a view, the host first', () => {
    const v = counting(9, device);
    v.read(() => {});
    expect(v.validOn()).toEqual(['cpu', device]);
    v.view(0, 3).fill(1, { device: 'cpu' });
    v.view(6).fill(2, { device });
    expect(v.chunks(3).map((chunk) => chunk.validOn())).toEqual([['cpu'], ['cpu', device], [device]]);
    expect([v.view(0, 6).validOn(), v.view(3).validOn(), v.validOn()]).toEqual([['cpu'], [device], []]);
  });

  test('device is the GPU that holds most of a view, as soon as any does', () => {
    const v = counting(9);
    expect([v.device, v.tensor([3, 3]).device]).toEqual(['cpu', 'cpu']);
    v.view(6).fill(2, { device });
    expect([v.view(0, 6).device, v.readonly().device, v.tensor([3, 3]).device]).toEqual(['cpu', device, device]);
  });

  test('validOn counts work that is queued', () => {
    const v = counting(4);
    slowFill(device, v, 7);
    expect(v.validOn()).toEqual([device]);
  });

  test('a read of a view copies that view only', () => {
    const v = counting(100, device);
    v.view(10, 20).read(() => {});
    expect(v.transfers().toHost).toEqual({ count: 1, bytes: 40 });
    expect(v.read((xs) => [...xs])).toEqual(range(0, 100));
    expect(v.transfers().toHost).toEqual({ count: 3, bytes: 400 });
  });

  test('neighbouring stale ranges move as one', () => {
    const v = counting(100);
    for (const chunk of v.chunks(10)) chunk.fill(7, { device });
    v.read(() => {});
    expect(v.transfers().toHost).toEqual({ count: 1, bytes: 400 });
  });

  test('many scattered stale elements move, and nothing between them', () => {
    const v = counting(400, device);
    for (let i = 0; i < 400; i += 2) v.view(i, i + 1).fill(-1, { device: 'cpu' });
    expect(seenOn(device, v)).toEqual(range(0, 400).map((i) => (i % 2 ? i : -1)));
    expect(v.transfers()).toEqual({ toHost: NO_COPIES, toDevice: { count: 200, bytes: 800 } });
  });

  describe('prefetch', () => {
    test('copies once, in either direction', async () => {
      const [up, down] = [counting(10), counting(10, device)];
      await Promise.all([up.prefetch(device), up.prefetch(device), down.prefetch('cpu'), down.prefetch(device)]);
      expect(up.validOn()).toEqual(['cpu', device]);
      expect(down.validOn()).toEqual(['cpu', device]);
      expect(seenOn(device, up)).toEqual(range(0, 10));
      expect(down.read((xs) => [...xs])).toEqual(range(0, 10));
      expect(up.transfers()).toEqual({ toHost: NO_COPIES, toDevice: { count: 1, bytes: 40 } });
      expect(down.transfers()).toEqual({ toHost: { count: 1, bytes: 40 }, toDevice: NO_COPIES });
    });

    test('of a view copies that view only', async () => {
      const v = counting(10);
      await v.view(2, 5).readonly().prefetch(device);
      expect(v.transfers().toDevice).toEqual({ count: 1, bytes: 12 });
      expect(v.validOn()).toEqual(['cpu']);
    });

    test('waits for a writer', async () => {
      const v = counting(2);
      const lease = v.lease('write');
      const prefetched = v.prefetch(device);
      lease.array[0] = 9;
      lease.release();
      await prefetched;
      expect(v.validOn()).toEqual(['cpu', device]);
      expect(seenOn(device, v)).toEqual([9, 1]);
    });

    // vitest fails the run on an unhandled rejection.
    test('may be left unawaited, although the vector is disposed under it', async () => {
      const v = counting(2);
      const lease = v.lease('write');
      v.prefetch(device);
      const later = v.prefetch(device);
      v.dispose();
      lease.release();
      await expect(later).rejects.toEqual(refusal('DISPOSED'));
    });

    test('to the host never lands on a later overwrite', async () => {
      const v = counting(3, device);
      v.read(() => {});
      delayCopies(device);
      slowFill(device, v, 7);
      const prefetched = v.prefetch('cpu');
      v.overwrite((xs) => xs.fill(9));
      await prefetched;
      expect(v.read((xs) => [...xs])).toEqual([9, 9, 9]);
    });

    test.each([0, 1])(
      'reports no lost data when the vector is cut to length %i and evicted meanwhile',
      async (length) => {
        const v = counting(3, device);
        await v.prefetch('emu:1');
        slowFill(device, v, 7);
        const prefetched = v.prefetch('emu:1');
        v.resize(length);
        v.evict(device);
        v.evict('emu:1');
        await prefetched;
        expect(contents(v)).toEqual(Array(length).fill(7));
      },
    );
  });

  describe.each(forms)('evict, %s', (_, call) => {
    test('first moves to the host what only that mirror holds', async () => {
      const v = counting(10);
      addOn(device, v.view(8), 10);
      v.view(0, 4).lease('read', { device }).release();
      await call(v, 'evict', device);
      expect(v.validOn()).toEqual(['cpu']);
      expect(v.transfers().toHost).toEqual({ count: 1, bytes: 8 });
      expect(seenOn(device, v)).toEqual([0, 1, 2, 3, 4, 5, 6, 7, 18, 19]);
    });

    test('keeps the result of work that is still running', async () => {
      const v = counting(3, device);
      slowFill(device, v, 7);
      await call(v, 'evict', device);
      expect(contents(v)).toEqual([7, 7, 7]);
    });

    test('moves nothing that another GPU holds', async () => {
      const v = counting(3, device);
      await v.prefetch('emu:1');
      await call(v, 'evict', device);
      expect(v.validOn()).toEqual(['emu:1']);
      expect(contents(v)).toEqual([0, 1, 2]);
    });

    test('does nothing where there is no mirror', async () => {
      const v = counting(3);
      await call(v, 'evict', device);
      expect(v.validOn()).toEqual(['cpu']);
      expect(v.transfers()).toEqual(NO_TRANSFERS);
    });

    test('frees the host mirror only when all is valid elsewhere', async () => {
      const v = counting(4);
      await v.view(1).prefetch(device);
      await expect(call(v, 'evict', 'cpu')).rejects.toEqual(refusal());
      expect(v.read((xs) => [...xs])).toEqual([0, 1, 2, 3]);
      await v.prefetch(device);
      await call(v, 'evict', 'cpu');
      expect(v.validOn()).toEqual([device]);
      counting(4).fill(9);
      expect(v.read((xs) => [...xs])).toEqual([0, 1, 2, 3]);
    });
  });
});

test('prefetch and evict refuse an unknown device', async () => {
  const device = 'emu:4' as Device;
  await expect(counting(1).prefetch(device)).rejects.toEqual(refusal('DEVICE'));
  await expect(counting(1).evictAsync(device)).rejects.toEqual(refusal('DEVICE'));
  expect(() => counting(1).evict(device)).toThrow(refusal('DEVICE'));
});
