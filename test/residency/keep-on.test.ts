// A keepOn copy on one device, and living through the loss of another.
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { accessOn, copyRanges, copyTensor, type Device, memoryStats, setMemoryLimit, synchronize, UVec } from 'uvec';
import { configure, failNext, lose, reset } from 'uvec/emulator';
import { load, save } from 'uvec/npy';
import { afterEach, describe, expect, test } from 'vitest';
import { inChild } from '../support/child.js';
import { accelerators, gpus } from '../support/devices.js';
import { forms, refusal, thrownBy } from '../support/expect.js';
import { addOn, number } from '../support/kernels.js';
import { scratchFolder } from '../support/npy.js';
import { signal } from '../support/signals.js';
import { NO_SUCH_GPU } from '../support/system.js';
import { inWorker, spawn } from '../support/threads.js';
import { contents, counting, ints, owned, range } from '../support/vectors.js';

type Ints = UVec<'int32'>;
const FOR_EVER_MS = 40_000;

/** As `device` has them, which must need no further copy. */
function keptContents(v: Ints, device: Device): number[] {
  expect(v.validOn()).toContain(device);
  const before = v.transfers();
  const lease = v.lease('read', { device });
  lease.release();
  expect(v.transfers()).toEqual(before);
  const copy = v.clone();
  for (const other of copy.validOn().filter((each) => each !== device)) copy.evict(other);
  return contents(copy);
}

const WRITES: [string, (v: Ints, device: Device) => unknown, number[]][] = [
  ['fill', (v, device) => v.view(1, 3).fill(9, { device }), [0, 9, 9, 3]],
  ['fillAsync', (v, device) => v.fillAsync(9, { device }), [9, 9, 9, 9]],
  ['set', (v) => v.set(0, 9), [9, 1, 2, 3]],
  ['write, twice', (v) => [1, 2].map(() => v.write((xs) => xs[0]++)), [2, 1, 2, 3]],
  ['overwriteAsync', (v) => v.overwriteAsync(async (xs) => xs.fill(9)), [9, 9, 9, 9]],
  ['copyFrom an array', (v, device) => v.copyFrom(Int32Array.of(4, 5, 6, 7), { device }), [4, 5, 6, 7]],
  ['copyFrom a vector', (v, device) => v.view(2).copyFrom(ints([8, 9]), { device }), [0, 1, 8, 9]],
  ['a launch', (v, device) => addOn(device, v, 1), [1, 2, 3, 4]],
  [
    'accessOn',
    (v, device) =>
      accessOn(device, { out: { write: v.view(2) } }, (args) => number.launch(args, { device, threads: 2 })),
    [0, 1, 0, 1],
  ],
  [
    'copyRanges',
    (v, device) =>
      copyRanges({ source: ints([9]), target: v, sourceBegins: [0], targetBegins: [3], lengths: [1], device }),
    [0, 1, 2, 9],
  ],
  [
    'copyTensor',
    (v, device) => copyTensor(counting(4).tensor([2, 2]).permute(1, 0), v.tensor([2, 2]), { device }),
    [0, 2, 1, 3],
  ],
  ['append', (v, device) => [v.append([4], { device }), v.append([5], { device })], range(0, 6)],
  ['appendAsync', (v, device) => v.appendAsync(counting(2, device), { device }), [0, 1, 2, 3, 0, 1]],
  ['resize', (v, device) => v.resize(6, { device }), [0, 1, 2, 3, 0, 0]],
  ['clear, shrinkToFit and append', (v, device) => [v.clear(), v.shrinkToFit(), v.append([7], { device })], [7]],
  ['swap', (v, device) => v.swap(ints([7, 8], device)), [7, 8]],
  ['swap from the other side', (v, device) => ints([7, 8], device).swap(v), [7, 8]],
  [
    'another thread',
    (v, device) =>
      inWorker(({ UVec }, { handle, device }) => UVec.attach(handle).fill(9, { device }), {
        handle: v.share(),
        device,
      }),
    [9, 9, 9, 9],
  ],
];

describe.each(
  accelerators.flatMap((gpu): [Device, Device][] => [
    ['cpu', gpu],
    [gpu, 'cpu'],
    ['emu:1', gpu],
  ]),
)('kept on %s, written on %s', (kept, elsewhere) => {
  const make = () => owned(UVec.from(Int32Array.of(0, 1, 2, 3), { device: elsewhere, keepOn: kept }));
  afterEach(() => setMemoryLimit(kept, Infinity));

  test.each(WRITES)('%s reaches the keepOn copy', async (_, write, expected) => {
    const v = make();
    await write(v, elsewhere);
    expect([v.keptOn, keptContents(v, kept)]).toEqual([kept, expected]);
  });

  test('only the written range is copied, and growth copies nothing across', () => {
    const v = make();
    const moved = () => v.transfers()[kept === 'cpu' ? 'toHost' : 'toDevice'].bytes;
    v.view(1, 2).fill(7, { device: elsewhere });
    v.reserve(1000);
    expect([moved(), keptContents(v, kept)]).toEqual([16 + 4, [0, 7, 2, 3]]);
  });

  test('the mirror is not evicted or spilled until keepOn(null)', () => {
    const v = make();
    expect(thrownBy(() => v.evict(kept))).toEqual(refusal('ARGUMENT'));
    setMemoryLimit(kept, 16, { spill: true });
    expect(thrownBy(() => UVec.zeros('int32', 4, { device: kept }))).toEqual(refusal('OUT_OF_MEMORY'));
    setMemoryLimit(kept, Infinity);
    v.keepOn(null);
    v.fill(1, { device: elsewhere });
    expect([v.keptOn, v.validOn()]).toEqual([null, [elsewhere]]);
    v.evict(kept);
  });

  test.each(forms)(
    'with no room there, what would need the mirror is refused and changes nothing, %s',
    async (_, call) => {
      const [v, plain] = [make(), owned(counting(9, elsewhere))];
      const { mirrors } = memoryStats(elsewhere);
      setMemoryLimit(kept, 0, { collect: false });
      await expect(call(plain, 'keepOn', kept)).rejects.toEqual(refusal('OUT_OF_MEMORY'));
      await expect(call(v, 'swap', plain)).rejects.toEqual(refusal('OUT_OF_MEMORY'));
      await expect(call(v, 'append', [1], { device: elsewhere })).rejects.toEqual(refusal('OUT_OF_MEMORY'));
      expect(thrownBy(make)).toEqual(refusal('OUT_OF_MEMORY'));
      setMemoryLimit(kept, Infinity);
      expect(memoryStats(elsewhere).mirrors).toBeLessThanOrEqual(mirrors);
      expect([plain.keptOn, contents(plain), keptContents(v, kept)]).toEqual([null, range(0, 9), range(0, 4)]);
    },
  );
});

test('views, attachments and chunks know where it is kept, and a clone is not', () => {
  const v = UVec.uninitialized('int32', 4, { device: 'emu:0', keepOn: 'cpu' });
  expect([v.view(1).keptOn, UVec.attach(v.readonly().share()).keptOn, v.clone().keptOn]).toEqual(['cpu', 'cpu', null]);
  expect([v.intoChunks(2).map((chunk) => chunk.keptOn), v.keptOn]).toEqual([['cpu', 'cpu'], null]);
});

test('a wrong device is refused', () => {
  const v = counting(1);
  const wrong = [() => v.keepOn(undefined), () => v.keepOn('gpu'), () => UVec.zeros('int8', 1, { keepOn: 'cuda:15' })];
  expect(wrong.map(thrownBy)).toEqual([refusal('ARGUMENT'), refusal('DEVICE'), refusal(NO_SUCH_GPU)]);
});

describe('a write does not wait for its copy', () => {
  test.each(['cpu', 'emu:1'] as const)('to %s behind a slow kernel', (keepOn) => {
    const v = UVec.zeros('int32', 3 << 20, { device: 'emu:0', keepOn });
    configure('emu:0', { kernelDelayMs: FOR_EVER_MS });
    for (const value of [1, 2]) v.fill(value, { device: 'emu:0' });
    reset('emu:0');
    expect(keptContents(v.view(0, 1), keepOn)).toEqual([2]);
  });

  test('when that has to wait for another device, or for a job on the host', async () => {
    const v = UVec.zeros('int32', 1 << 20, { keepOn: 'emu:1' });
    await v.fillAsync(1, { device: 'cpu' });
    expect(keptContents(v.view(0, 1), 'emu:1')).toEqual([1]);
    configure('emu:1', { copyDelayMs: FOR_EVER_MS });
    for (const device of ['emu:0', 'emu:2'] as const) v.fill(Number(device.at(-1)), { device });
    for (const device of ['emu:0', 'emu:1', 'emu:2'] as const) reset(device); // a peer copy runs on either side
    expect(keptContents(v.view(0, 1), 'emu:1')).toEqual([2]);
  });

  test('and a copy that is refused once is made all the same', () => {
    const v = UVec.zeros('int32', 2, { device: 'emu:0', keepOn: 'cpu' });
    failNext('emu:0', 'copy');
    v.fill(1);
    expect(keptContents(v, 'cpu')).toEqual([1, 1]);
  });
});

test('a thread that dies under a write lease leaves that range poisoned, and clearPoison() copies it', async () => {
  const [v, held] = [UVec.zeros('int32', 2, { keepOn: 'emu:0' }), signal()];
  const dying = spawn(
    ({ UVec, raise, work }, { handle, held }) =>
      UVec.attach(handle)
        .view(1)
        .write((xs) => [xs.fill(5), raise(held), work(1e5)]),
    { handle: v.share(), held },
  );
  await dying.until(held);
  await dying.worker.terminate();
  expect(thrownBy(() => v.get(1))).toEqual(refusal('POISONED'));
  v.clearPoison();
  expect(keptContents(v, 'emu:0')).toEqual([0, 5]);
});

describe.each(['cpu', 'emu:1'] as const)('kept on %s, after the loss of the GPU that wrote it', (keepOn) => {
  test.each(['directly', 'through staging'])(
    'what had arrived %s is whole, and the rest is lost, never older',
    async (how) => {
      const outcome = await inChild(
        async ({ UVec, emulator, messageOf }, { keepOn, staged }) => {
          for (let count = 0; staged && count < 100; count++) emulator.failNext('emu:2', 'pin');
          emulator.configure('emu:2', { dropsPeerCopies: staged });
          const v = UVec.full('int32', 4, 1, { device: 'emu:2', keepOn });
          v.view(0, 2).fill(2, { device: 'emu:2' });
          await v.prefetch(keepOn);
          emulator.configure('emu:2', { kernelDelayMs: 200 });
          v.view(1, 3).fill(3, { device: 'emu:2' });
          emulator.lose('emu:2');
          const seen = async () => [
            v.get(0),
            v.get(3),
            ...(await Promise.all([1, 2].map((i) => messageOf(() => v.get(i))))),
          ];
          const before = await seen();
          v.clearPoison();
          v.append([4]);
          const after = await seen();
          v.view(1, 3).fill(5);
          return { before, after, mended: [...v.toTypedArray()] };
        },
        { keepOn, staged: how !== 'directly' },
      );
      const seen = [2, 1, ...Array(2).fill(expect.stringMatching(/^ERR_UVEC_DEVICE_LOST/))];
      expect(outcome).toEqual({ before: seen, after: seen, mended: [2, 5, 5, 1, 4] });
    },
  );

  test('a copy that had ended counts, though no call had asked about it', async () => {
    const v = UVec.zeros('int32', 2, { device: 'emu:2', keepOn });
    v.fill(7, { device: 'emu:2' });
    await delay(300); // any call could be the one that sees the copy end
    lose('emu:2');
    expect(contents(v)).toEqual([7, 7]);
  });
});

test('when the kept device is lost, writes and growth elsewhere go on', () => {
  const v = UVec.zeros('int32', 2, { keepOn: 'emu:2' });
  synchronize('emu:2');
  lose('emu:2');
  v.write((xs) => xs.fill(1));
  v.append([2], { device: 'emu:1' });
  v.swap(v.clone());
  expect([contents(v), v.keptOn]).toEqual([[1, 1, 2], 'emu:2']);
});

test.each(gpus)("a vector that is kept on the host outlives a kernel's fault on %s", async (device) => {
  const outcome = await inChild(
    async ({ UVec, addOn, faultKernel, compileAll, messageOf, synchronize, work }, device) => {
      await compileAll(device);
      const v = UVec.full('int32', 1 << 20, 1, { device, keepOn: 'cpu' });
      addOn(device, v, 1);
      work(300); // any call could be the one that sees the copy end
      faultKernel(device);
      await messageOf(() => addOn(device, v.view(0, 1), 1));
      return [await messageOf(() => synchronize(device)), v.view(1).read((xs) => xs.every((x) => x === 2))];
    },
    device,
  );
  expect(outcome).toEqual([expect.stringMatching(/^ERR_UVEC_DEVICE_LOST/), true]);
});

test('a read-only holder starts a keepOn copy, but does not move or end it', () => {
  const readonly = UVec.zeros('int32', 2).readonly();
  readonly.keepOn('emu:0');
  readonly.keepOn('emu:0');
  for (const device of [null, 'emu:1'] as const) expect(() => readonly.keepOn(device)).toThrow(refusal('READONLY'));
  expect(readonly.keptOn).toBe('emu:0');
});

test('an empty vector whose GPU is lost grows where it is kept', () => {
  const v = UVec.zeros('int32', 0, { device: 'emu:1', keepOn: 'cpu' });
  lose('emu:1');
  v.append([1, 2]);
  expect([v.validOn(), v.get(1)]).toEqual([['cpu'], 2]);
});

const folder = scratchFolder(tmpdir());

test('wrap and load take it too', async () => {
  const lease = UVec.full('int32', 2, 7, { device: 'emu:0' }).lease('read', { device: 'emu:0' });
  const wrapped = UVec.wrap(lease.span, { device: 'emu:0', stream: lease.stream, keepOn: 'cpu' });
  const path = join(folder, 'kept.npy');
  await save(path, wrapped);
  const { vector } = await load(path, { device: 'emu:0', keepOn: 'cpu' });
  lose('emu:0');
  expect([wrapped, vector].map((v) => [v.keptOn, v.get(1)])).toEqual(Array(2).fill(['cpu', 7]));
});
