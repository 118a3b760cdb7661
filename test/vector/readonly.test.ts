import * as uvec from 'uvec';
import { UVec } from 'uvec';
import { describe, expect, test } from 'vitest';
import { allDevices } from '../support/devices.js';
import { forms, refusal } from '../support/expect.js';
import { add, copy } from '../support/kernels.js';
import { inWorker } from '../support/threads.js';
import { contents, counting, seenOn } from '../support/vectors.js';

type Ints = UVec<'int32'>;

/** A read-only vector in the hands of a caller without types. */
const untyped = (v: Ints) => v.readonly() as unknown as Ints;

describe.each(forms)('a read-only vector, %s', (_, call) => {
  test.each<[string, (v: Ints) => Promise<unknown>]>([
    ['write', (v) => call(v, 'write', () => {})],
    ['overwrite', (v) => call(v, 'overwrite', () => {})],
    ['a write lease', (v) => call(v, 'lease', 'write')],
    ['an overwrite lease', (v) => call(v, 'lease', 'overwrite', { device: 'emu:0' })],
    ['access', (v) => call(uvec, 'access', { v: { write: v } }, () => {})],
    ['accessOn', (v) => call(uvec, 'accessOn', 'emu:0', { v: { overwrite: v } }, () => {})],
    ['set', (v) => call(v, 'set', 0, 9)],
    ['fill', (v) => call(v, 'fill', 9)],
    ['copyFrom', (v) => call(v, 'copyFrom', new Int32Array(2))],
    ['a kernel that writes', (x) => call(add, 'launch', { x, amount: 1, n: 2 }, { threads: 2 })],
    ['a kernel that overwrites', (y) => call(copy, 'launch', { x: counting(2), y, n: 2 }, { threads: 2 })],
  ])('refuses %s', async (_, change) => {
    const v = counting(2);
    await expect(change(untyped(v))).rejects.toEqual(refusal('READONLY'));
    expect(contents(v)).toEqual([0, 1]);
  });
});

test.each(allDevices)('a read-only vector on %s sees the writes of its owner', (device) => {
  const v = counting(3, device);
  const reader = v.readonly();
  expect(reader.read((xs) => [...xs])).toEqual([0, 1, 2]);
  v.fill(7, { device });
  expect(reader.read((xs) => [...xs])).toEqual([7, 7, 7]);
  expect(seenOn(device, reader)).toEqual([7, 7, 7]);
  expect(reader.isOwner).toBe(false);
});

test.each<[string, (v: Ints) => UVec<'int32'> | UVec<'uint32'>]>([
  ['view', (v) => v.view(1)],
  ['splitAt', (v) => v.splitAt(1)[1]],
  ['split', (v) => v.split(2)[0]],
  ['chunks', (v) => v.chunks(2)[1]],
  ['chunksExact', (v) => v.chunksExact(2).chunks[0]],
  ['the remainder of chunksExact', (v) => v.chunksExact(2).remainder],
  ['reinterpret', (v) => v.reinterpret('uint32')],
  ['an attachment', (v) => UVec.attach(structuredClone(v.share()))],
])('%s stays read-only', (_, derive) => {
  expect(() => derive(untyped(counting(3))).set(0, 9)).toThrow(refusal('READONLY'));
});

test('a read-only handle stays so in another thread', async () => {
  const written = inWorker(({ UVec }, handle) => UVec.attach(handle).fill(9), untyped(counting(2)).share());
  await expect(written).rejects.toThrow('ERR_UVEC_READONLY');
});
