// What each system's platform layer has to give, and how it refuses the rest.
import { spawnSync } from 'node:child_process';
import {
  appendFileSync,
  closeSync,
  existsSync,
  mkdirSync,
  openSync,
  readdirSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join, relative } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { init, UVec } from 'uvec';
import { connect, publish } from 'uvec/ipc';
import { load, save } from 'uvec/npy';
import { describe, expect, test } from 'vitest';
import { findAddon, native } from '../../dist/lib/internals.js';
import { inChild } from '../support/child.js';
import { copy, LIBRARY } from '../support/copy.js';
import { refusal } from '../support/expect.js';
import { scratchFolder } from '../support/npy.js';
import { isLinux, isWindows, isWine, SYSTEM } from '../support/system.js';
import { contents, ints, owned } from '../support/vectors.js';

const folder = scratchFolder(tmpdir());
const valuesIn = async (path: string) => contents(owned(await load(path)).vector);

test('only Linux has uvec/ipc, and elsewhere its calls say so', async () => {
  expect(native.session.canShareMemory).toBe(isLinux);
  if (isLinux) return;
  await expect(publish(join(folder, 's'), { v: owned(ints([1])) })).rejects.toEqual(refusal('UNSUPPORTED'));
  await expect(connect(join(folder, 's'))).rejects.toEqual(refusal('UNSUPPORTED'));
});

test('a GPU is unsupported on macOS, and elsewhere only missing', async () => {
  await expect(init('cuda:15')).rejects.toEqual(refusal(SYSTEM === 'darwin' ? 'UNSUPPORTED' : 'DEVICE'));
});

test('JavaScript can touch all of every buffer that it is given, also after a disposal', async () => {
  const sums = await inChild(({ UVec, native }) => {
    // Zeros are written back as they were read, so the control block stays sound.
    const touch = (buffer) => {
      const bytes = new Uint8Array(buffer);
      const step = Math.max(4096, Math.floor(bytes.length / 2000));
      for (let at = 0; at < bytes.length; at += step) Atomics.add(bytes, at, 0);
      return Atomics.add(bytes, bytes.length - 1, 0);
    };
    const v = UVec.zeros('uint8', 2 ** 26);
    let buffer: SharedArrayBuffer;
    v.write((xs) => {
      buffer = xs.buffer;
    });
    const results = [touch(native.session.controlBlock), touch(buffer)];
    v.dispose();
    native.memory.trim(0);
    return [...results, touch(buffer), UVec.full('int32', 1, 7).get(0)];
  });
  expect(sums).toEqual([0, 0, 0, 7]);
});

test('a name may be long, and in any script', async () => {
  const deep = join(folder, 'данные 数据', 'a'.repeat(150), 'b'.repeat(150));
  mkdirSync(deep, { recursive: true });
  const [path, v] = [join(deep, 'größe 📈.npy'), owned(UVec.full('int32', 100_000, 3))];
  await save(path, v);
  expect([readdirSync(deep), owned(await load(relative('.', path))).get(99_999)]).toEqual([['größe 📈.npy'], 3]);
});

test('names that the system takes for one file are saved in the order of the calls, and others do not wait', async () => {
  const [slow, path] = [owned(ints([1])), join(folder, 'Ordered.npy')];
  const lease = slow.lease('write');
  const first = save(path, slow);
  writeFileSync(path, '');
  for (const other of [join(folder, 'ordered.npy'), path.replaceAll('\\', '/')]) {
    if (!existsSync(other)) await save(other, owned(ints([2])), { timeoutMs: 5000 });
    else await expect(save(other, owned(ints([2])), { timeoutMs: 50 })).rejects.toEqual(refusal('TIMEOUT'));
  }
  lease.release();
  await first;
});

describe('a file that another program has open', () => {
  async function heldOpen(name: string): Promise<[string, number]> {
    const path = join(folder, name);
    await save(path, owned(ints([1])));
    return [path, openSync(path, 'r')];
  }

  test('is replaced, at the latest when that has closed it', async () => {
    const [path, reader] = await heldOpen('briefly.npy');
    const saving = save(path, owned(ints([2])));
    await Promise.race([saving, setTimeout(500)]);
    closeSync(reader);
    await saving;
    expect(await valuesIn(path)).toEqual([2]);
  });

  test.runIf(isWine)('stays whole if it cannot be replaced, and the error says why', async () => {
    const [path, reader] = await heldOpen('long.npy');
    await expect(save(path, owned(ints([2])), { signal: AbortSignal.timeout(200) })).rejects.toMatchObject({
      name: 'TimeoutError',
    });
    await expect(save(path, owned(ints([2])))).rejects.toThrow(/^EPERM.*has kept the file open/);
    closeSync(reader);
    expect([await valuesIn(path), readdirSync(folder).filter((name) => name.endsWith('.tmp'))]).toEqual([[1], []]);
  });
});

test.runIf(isWindows)('a device of Windows is no file', async () => {
  await expect(load('\\\\.\\NUL')).rejects.toEqual(refusal('ARGUMENT'));
});

test("the built-in kernels must be the addon's own, and the host needs none", () => {
  const copied = join(folder, 'package');
  for (const path of [...LIBRARY, 'node_modules/async-mutex', 'node_modules/tslib']) copy(path, join(copied, path));
  copy(findAddon().path, join(copied, 'build/Release/uvec.node'));
  const script = `import { UVec } from 'uvec';
    console.log(UVec.full('int32', 1, 7).get(0));
    try { console.log(UVec.full('int32', 1, 8, { device: 'emu:0' }).get(0)); } catch (error) { console.log(error.message); }`;
  const output = () =>
    spawnSync(process.execPath, ['--input-type=module', '--eval', script], { cwd: copied, encoding: 'utf8' }).stdout;
  const ptx = join(copied, 'native/kernels/ops/generated/scan.ptx');
  expect(output()).toBe('7\n8\n');
  appendFileSync(ptx, '\n');
  expect(output()).toMatch(/^7\nERR_UVEC_DRIVER: .*scan.ptx is not from the addon's version/);
  rmSync(ptx);
  expect(output()).toMatch(/^7\nERR_UVEC_DRIVER: .*scan.ptx cannot be read/);
});
