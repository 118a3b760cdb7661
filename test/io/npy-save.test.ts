import { execFileSync, spawnSync } from 'node:child_process';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { PassThrough } from 'node:stream';
import { memoryStats, setMemoryLimit, struct, UVec } from 'uvec';
import { failNext } from 'uvec/emulator';
import { load, save } from 'uvec/npy';
import { beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { accelerators, allDevices } from '../support/devices.js';
import { refusal } from '../support/expect.js';
import { scratchFolder } from '../support/npy.js';
import { isWindows, isWine, testOnPosix } from '../support/system.js';
import { contents, ints, NO_TRANSFERS, owned } from '../support/vectors.js';

/** Elements of int32 that take two jobs. */
const LONG = 2 ** 21 + 1;
const root = scratchFolder(tmpdir());
let folder: string;
let path: string;

beforeEach(async () => {
  folder = fs.mkdtempSync(join(root, 'case-'));
  path = join(folder, 'data.npy');
  await save(path, owned(ints([7])));
});

const saved = async (name = path) => contents(owned((await load(name)).vector));

async function expectUntouched(): Promise<void> {
  expect([fs.readdirSync(folder), await saved()]).toEqual([['data.npy'], [7]]);
}

describe.each(allDevices)('from %s', (device) => {
  test('the file is of one moment, and blocking writes go on meanwhile', async () => {
    const v = owned(UVec.full('int32', LONG, 0, { device }));
    let [done, writes] = [false, 0];
    const saving = save(path, v).finally(() => {
      done = true;
    });
    while (!done) {
      await new Promise((resolve) => setTimeout(resolve, 1));
      v.fill(++writes);
    }
    await saving;
    const vector = owned((await load(path)).vector);
    expect([vector.length, vector.read((xs) => xs.every((x) => x === xs[0]))]).toEqual([LONG, true]);
    expect(vector.get(0)).toBeLessThan(writes);
  });

  test('a save waits for a writer, as long as its timeout allows', async () => {
    const v = owned(ints([1, 2], device));
    const lease = v.lease('write');
    await expect(save(path, v, { timeoutMs: 0 })).rejects.toEqual(refusal('TIMEOUT'));
    await expectUntouched();
    const saving = save(path, v);
    lease.array[1] = 3;
    lease.release();
    await saving;
    expect(await saved()).toEqual([1, 3]);
  });

  test('an abort in the middle leaves the old file, and frees the snapshot', async () => {
    const v = owned(UVec.zeros('int32', LONG, { device }));
    const before = memoryStats(device).usedBytes;
    const controller = new AbortController();
    const saving = save(path, v, { signal: controller.signal });
    while (fs.readdirSync(folder).length === 1) await new Promise(setImmediate);
    controller.abort('enough');
    await expect(saving).rejects.toBe('enough');
    await expect.poll(() => memoryStats(device).usedBytes).toBe(before);
    await expectUntouched();
  });
});

describe.each(accelerators)('from %s', (device) => {
  test('no host mirror is made', async () => {
    const v = owned(UVec.full('int32', LONG, 5, { device }));
    setMemoryLimit('cpu', memoryStats('cpu').usedBytes + 2 ** 22);
    onTestFinished(() => setMemoryLimit('cpu', Infinity));
    await save(path, v);
    expect([v.validOn(), v.transfers(), fs.statSync(path).size]).toEqual([[device], NO_TRANSFERS, 128 + 4 * LONG]);
  });

  test('a GPU that spills can give all of its room to others meanwhile', async () => {
    const v = owned(UVec.full('int32', LONG, 5, { device }));
    setMemoryLimit(device, 10 * LONG, { spill: true });
    onTestFinished(() => setMemoryLimit(device, Infinity));
    const stream = new PassThrough();
    const saving = save(stream, v);
    await expect.poll(() => stream.readableLength).toBeGreaterThan(0);
    owned(UVec.zeros('int32', 2 * LONG, { device }));
    const [tensor] = await Promise.all([load(stream), saving]);
    expect(owned(tensor.vector).equals(v)).toBe(true);
  });

  test('a GPU that spills takes the snapshot if the host is full', async () => {
    const v = owned(UVec.full('int32', LONG, 5, { device }));
    setMemoryLimit(device, Infinity, { spill: true });
    setMemoryLimit('cpu', memoryStats('cpu').usedBytes);
    onTestFinished(() => [device, 'cpu'].map((each) => setMemoryLimit(each, Infinity)));
    const saving = save(path, v);
    v.fill(6);
    await saving;
    expect(owned((await load(path, { device })).vector).get(LONG - 1)).toBe(5);
  });

  test('a full GPU has its snapshot taken on the host', async () => {
    const v = owned(ints([1, 2, 3, 4], device));
    setMemoryLimit(device, memoryStats(device).usedBytes);
    onTestFinished(() => setMemoryLimit(device, Infinity));
    await save(path, v);
    expect(await saved()).toEqual([1, 2, 3, 4]);
  });
});

test('a failed download leaves the old file', async () => {
  const v = owned(UVec.zeros('int32', LONG, { device: 'emu:0' }));
  failNext('emu:0', 'copy', { after: 2 });
  await expect(save(path, v)).rejects.toEqual(refusal('DRIVER'));
  await expectUntouched();
});

testOnPosix('a write that the file system refuses leaves the old file', async () => {
  const script = `
    import { UVec } from 'uvec';
    import { save } from 'uvec/npy';
    await save(process.argv[1], UVec.zeros('uint8', 100_000)).catch((error) => console.log(error.code));`;
  const command = 'ulimit -f 8 && exec "$0" --input-type=module --eval "$1" "$2"';
  const { stdout, stderr } = spawnSync('sh', ['-c', command, process.execPath, script, path], { encoding: 'utf8' });
  expect(stdout, stderr).toBe('EFBIG\n');
  await expectUntouched();
});

const SAVE_ONE = `
  import { UVec } from 'uvec';
  import { save } from 'uvec/npy';
  const v = UVec.full('int32', 1, 1, { device: 'emu:0' });`;

const canMount = spawnSync('unshare', ['--map-root-user', '--mount', 'true']).status === 0;

testOnPosix('a file that is a mount point stays whole, and the error says why', async () => {
  // Where the system allows no mount, the rename is made to fail as it would.
  const refuse = `(await import('node:fs')).promises.rename = async () => {
    throw Object.assign(new Error('EBUSY'), { code: 'EBUSY' });
  };
  (await import('node:module')).syncBuiltinESMExports();`;
  const script = `${SAVE_ONE} ${canMount ? '' : refuse}
    await save(process.argv[1], v).catch((error) => console.log(error.code, error.message));`;
  const node = [process.execPath, '--input-type=module', '--eval', script, path];
  const mounted = ['unshare', '--map-root-user', '--mount', 'sh', '-c', 'mount --bind "$0" "$0" && exec "$@"', path];
  const [command, ...args] = canMount ? [...mounted, ...node] : node;
  const { stdout, stderr } = spawnSync(command, args, { encoding: 'utf8' });
  expect(stdout, stderr).toMatch(/^EBUSY .*bind-mounted.*Mount its folder/);
  await expectUntouched();
});

test("under Node's permission model, a file is replaced with its mode, and memory is pinned", async () => {
  fs.chmodSync(path, 0o640);
  const flags = [
    process.allowedNodeEnvironmentFlags.has('--permission') ? '--permission' : '--experimental-permission',
    '--allow-addons',
    ...[process.cwd(), fs.realpathSync('node_modules'), folder].map((each) => `--allow-fs-read=${each}/`),
    `--allow-fs-write=${folder}/`,
  ];
  const script = `${SAVE_ONE}
    await save(process.argv[1], v);
    const large = UVec.full('uint8', 2 ** 25, 1, { device: '${accelerators.at(-1)}' });
    large.read(() => {});
    console.log((await import('uvec')).memoryStats('cpu').pinnedBytes >= large.length);`;
  const args = [...flags, '--input-type=module', '--eval', script, path];
  const { stdout, stderr } = spawnSync(process.execPath, args, { encoding: 'utf8' });
  expect(stdout, stderr).toBe('true\n');
  expect([await saved(), fs.statSync(path).mode & 0o777]).toEqual([[1], isWindows ? 0o666 : 0o640]);
});

test.skipIf(isWine)('a reader of the old file keeps it, and of racing saves one wins whole', async () => {
  const [reader, old] = [fs.openSync(path, 'r'), fs.readFileSync(path)];
  onTestFinished(() => fs.closeSync(reader));
  const candidates = [[1], [2, 2], [3, 3, 3]];
  await Promise.all(candidates.map((values) => save(path, owned(ints(values)))));
  expect(candidates).toContainEqual(await saved());
  expect([fs.readFileSync(reader), fs.readdirSync(folder)]).toEqual([old, ['data.npy']]);
});

testOnPosix('a new file has the usual mode, and a replaced one keeps its own', async () => {
  fs.writeFileSync(join(folder, 'usual'), '');
  expect(fs.statSync(path).mode).toBe(fs.statSync(join(folder, 'usual')).mode);
  for (const mode of [0o600, 0o666]) {
    fs.chmodSync(path, mode);
    await save(path, owned(ints([1])));
    expect(fs.statSync(path).mode & 0o777).toBe(mode);
  }
});

testOnPosix.each(['data.npy', 'new.npy'])('a symbolic link to %s stays, and its target is written', async (target) => {
  fs.mkdirSync(join(folder, 'links'));
  const link = join(folder, 'links/latest');
  fs.symlinkSync(`../${target}`, link);
  await save(link, owned(ints([1, 2])));
  expect([fs.readlinkSync(link), await saved(join(folder, target))]).toEqual([`../${target}`, [1, 2]]);
});

test('only regular files are replaced, and the file system keeps its errors', async () => {
  const v = owned(ints([1]));
  await expect(save(join(folder, 'no/such.npy'), v)).rejects.toMatchObject({ code: 'ENOENT' });
  await expect(save(join(folder, 'none/'), v)).rejects.toMatchObject({ code: 'ENOENT' });
  await expect(save(folder, v)).rejects.toMatchObject({ code: 'EISDIR' });
  expect(fs.readdirSync(folder)).toEqual(['data.npy']);
  if (isWindows) return;
  execFileSync('mkfifo', [join(folder, 'pipe')]);
  fs.symlinkSync('loop', join(folder, 'loop'));
  await expect(save(join(folder, 'pipe'), v)).rejects.toEqual(refusal('ARGUMENT'));
  await expect(save(join(folder, 'loop'), v)).rejects.toMatchObject({ code: 'ELOOP' });
  expect(fs.readdirSync(folder)).toEqual(['data.npy', 'loop', 'pipe']);
});

test('what cannot be saved is refused', async () => {
  const [disposed, poisoned] = [ints([1]), owned(ints([1]))];
  disposed.dispose();
  poisoned.lease('write').abort();
  for (const [source, code] of [
    [new Float32Array(1), 'ARGUMENT'],
    [undefined, 'ARGUMENT'],
    [owned(UVec.zeros('bfloat16', 1)), 'DTYPE'],
    [owned(UVec.zeros(struct({ x: 'int8' }), 1)).tensor([1]), 'DTYPE'],
    [disposed, 'DISPOSED'],
    [poisoned, 'POISONED'],
  ]) {
    await expect(save(path, source)).rejects.toEqual(refusal(code));
  }
  await expect(save(owned(ints([1])), path)).rejects.toEqual(refusal('ARGUMENT'));
  await expectUntouched();
});
