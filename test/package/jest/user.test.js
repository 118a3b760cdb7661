// A user's tests, under Jest with no configuration. It runs them in a realm of their own.
const { mkdtempSync, readFileSync } = require('node:fs');
const { join } = require('node:path');
const { pathToFileURL } = require('node:url');
const { access, kernel, struct, UVec, UVecError } = require('uvec');
const { fromArrow } = require('uvec/arrow');
const { configure, failNext } = require('uvec/emulator');
const { load, loadArchive, save, saveArchive } = require('uvec/npy');
const safetensors = require('uvec/safetensors');
const { UVecPool } = require('uvec/piscina');
const { vectorFromArray } = require('apache-arrow');

const device = 'emu:0';
const contents = (v) => v.read((xs) => xs.slice());

test("arrays and errors are of the test's own classes", () => {
  const v = UVec.from(new Int32Array([1, 2, 3]), { device });
  expect(contents(v)).toStrictEqual(new Int32Array([1, 2, 3]));
  expect(v.read((xs) => xs.buffer.byteLength)).toBeGreaterThanOrEqual(12);
  expect(v.validOn()).toStrictEqual(['cpu', device]);
  expect(() => failNext('emu:9', 'copy')).toThrow(UVecError);
  failNext('emu:1', 'alloc');
  expect(() => UVec.zeros('int32', 2 ** 50, { device: 'emu:1' })).toThrow(UVecError);
});

test('kernels and records', () => {
  const points = UVec.from([{ x: 1 }], { dtype: struct({ x: 'float32' }), device });
  const twice = kernel({
    name: 'twice',
    params: { xs: { write: 'float32' } },
    cpu: ({ xs }) => xs.set(xs.map((x) => 2 * x)),
  });
  const xs = UVec.from([points.get(0).x, 2], { dtype: 'float32' });
  twice.launch({ xs }, { device, threads: 2 });
  const params = { xs: { write: 'float32' } };
  const grow = kernel({ name: 'grow', params, each: (i, { xs }) => (xs[i] += Math.exp(xs[i] - xs[i])) });
  grow.launch({ xs }, { device, threads: 2 });
  expect(grow.ptx).toContain('uvec_exp_f64');
  expect(access({ xs: { read: xs } }, ({ xs }) => [...xs])).toEqual([3, 5]);
});

test('files and Arrow', async () => {
  const path = pathToFileURL(join(mkdtempSync(join(__dirname, 'files-')), 'v.npy'));
  await save(path, fromArrow(vectorFromArray(new Int32Array([4, 5]))));
  expect(readFileSync(path, 'latin1')).toContain('NUMPY');
  expect(contents((await load(path)).vector)).toStrictEqual(new Int32Array([4, 5]));
});

test('a pool', async () => {
  const pool = new UVecPool({ filename: join(__dirname, '../worker.cjs'), maxThreads: 1 });
  const v = UVec.full('int32', 3, 7, { device });
  await pool.run({ v });
  await expect(pool.run({})).rejects.toThrow(TypeError);
  await pool.close();
  expect(v.get(2)).toBe(8);
});

test('a large async copy under fake timers', async () => {
  jest.useFakeTimers();
  configure(device, { copyDelayMs: 5 });
  const target = new Int32Array(1 << 24);
  await UVec.full('int32', target.length, 7, { device }).copyToAsync(target);
  await expect(
    UVec.full('int32', 1, 7, { device }).readAsync(() => {}, { signal: AbortSignal.abort() }),
  ).rejects.toThrow();
  jest.useRealTimers();
  expect(target.at(-1)).toBe(7);
});

test('archives and safetensors, from a path and from bytes', async () => {
  const path = join(mkdtempSync('files-'), 'data');
  await saveArchive(path, { v: UVec.full('int32', 2, 7, { device }) }, { compress: true });
  await safetensors.save(path, await loadArchive(path));
  expect((await safetensors.load(readFileSync(path))).tensors.v.get(1)).toBe(7);
});
