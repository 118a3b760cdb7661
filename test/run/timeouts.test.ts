// A timeout is one budget for a whole operation, however many things the operation waits for.
import { UVec } from 'uvec';
import { configure } from 'uvec/emulator';
import { describe, expect, test } from 'vitest';
import { forms, refusal } from '../support/expect.js';
import { LONG_MS } from '../support/slow.js';

describe.each(forms)('%s', (_, call) => {
  test('pinning does not exempt the queued work that it overlaps', async () => {
    const source = UVec.zeros('uint8', 8 << 20, { device: 'emu:1' });
    const v = UVec.zeros('uint8', source.length, { device: 'emu:0' });
    configure('emu:0', { kernelDelayMs: LONG_MS });
    v.fill(1);
    await expect(call(v, 'read', () => {}, { timeoutMs: 30 })).rejects.toEqual(refusal('TIMEOUT'));
  });

  test('a copy with a timeout gathers from several devices', async () => {
    const v = UVec.full('int32', 3, 1);
    v.view(1, 2).fill(2, { device: 'emu:0' });
    expect([...(await call(v, 'toTypedArray', { timeoutMs: 10_000 }))]).toEqual([1, 2, 1]);
  });

  test('many short waits add up', async () => {
    const v = UVec.zeros('int32', 60, { device: 'emu:0' });
    configure('emu:0', { kernelDelayMs: 15 });
    configure('emu:1', { kernelDelayMs: 15 });
    for (const chunk of v.chunks(1)) chunk.fill(1, { device: chunk.begin % 2 ? 'emu:0' : 'emu:1' });
    await expect(call(v, 'toTypedArray', { timeoutMs: 30 })).rejects.toEqual(refusal('TIMEOUT'));
  });
});
