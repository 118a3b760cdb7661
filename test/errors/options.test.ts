// Every call refuses a key that it does not take.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { vectorFromArray } from 'apache-arrow';
import * as uvec from 'uvec';
import { fromArrow, fromArrowAsync, toArrow, validFromArrow, validFromArrowAsync } from 'uvec/arrow';
import { configure, failNext } from 'uvec/emulator';
import { connect, publish } from 'uvec/ipc';
import * as npy from 'uvec/npy';
import * as ops from 'uvec/ops';
import * as safetensors from 'uvec/safetensors';
import { afterAll, describe, expect, onTestFinished, test } from 'vitest';
import { allDevices } from '../support/devices.js';
import { forms, refusal, thrownBy } from '../support/expect.js';
import { add } from '../support/kernels.js';
import { isLinux } from '../support/system.js';
import { contents, ints, owned } from '../support/vectors.js';

const { UVec, DevicePtr, DeviceSpan } = uvec;
const folder = mkdtempSync(join(tmpdir(), 'uvec-options-'));
afterAll(() => rmSync(folder, { recursive: true }));
let files = 0;
const newPath = (): string => join(folder, `${files++}`);

const v = () => ints([1, 0]);
const nothing = () => {};
const cpu = { length: () => 0, read: () => 0, write: nothing };
const batched = uvec.batchedCopy({ dtype: 'int32', params: {}, cpu });

/** A target, a method, the arguments ahead of the options, and the options that the call needs. */
type Row = () => [object, string, unknown[], object?];
const method =
  (name: string, ...args: unknown[]): Row =>
  () => [v(), name, args];
const operation =
  (name: string, count: number, ...more: unknown[]): Row =>
  () => [ops, name, [...Array.from({ length: count }, v), ...more]];

const WITH_TWINS: Row[] = [
  ...['read', 'write', 'overwrite'].map((name) => method(name, nothing)),
  ...['clearPoison', 'toTypedArray', 'clone', 'hash', 'clear', 'shrinkToFit'].map((name) => method(name)),
  ...['get', 'fill', 'resize', 'reserve'].map((name) => method(name, 1)),
  ...['copyFrom', 'copyTo', 'append'].map((name) => method(name, new Int32Array(2))),
  ...['evict', 'evictRange', 'keepOn'].map((name) => method(name, 'emu:0')),
  ...[method('lease', 'read'), method('set', 0, 1), method('equals', v()), method('swap', v())],
  ...['sum', 'min', 'max', 'argMin', 'argMax', 'scan', 'sort', 'argSort', 'nonzero'].map((name) => operation(name, 1)),
  ...[operation('convert', 1, 'int8'), operation('topK', 1, 1), operation('select', 2), operation('gather', 2)],
  ...[
    operation('scatter', 3),
    operation('searchSorted', 2),
    ...['mean', 'variance', 'unique'].map((name) => operation(name, 1)),
  ],
  ...['softmax', 'normalize'].map(
    (name): Row =>
      () => [ops, name, [UVec.zeros('float32', 2)]],
  ),
  () => [ops, 'map', [{ x: v() }, ({ x }) => x]],
  () => [ops, 'matmul', [UVec.zeros('float32', 2), UVec.zeros('float32', 2)]],
  () => [ops, 'nearest', [UVec.zeros('float32', 2), UVec.zeros('float32', 2), 1]],
  () => [UVec, 'from', [new Int32Array(1)]],
  () => [uvec, 'access', [{}, nothing]],
  () => [uvec, 'accessOn', ['cpu', {}, nothing]],
  () => [uvec, 'synchronize', ['cpu']],
  () => [uvec, 'copyTensor', [v().tensor([2]), v().tensor([2])]],
  () => [uvec, 'copyRanges', [], { source: v(), target: v(), sourceBegins: [], targetBegins: [], lengths: [] }],
  () => [uvec, 'copyPointers', [], { sources: [], targets: [], lengths: [], dtype: 'int32' }],
  () => [v().tensor([2]), 'contiguous', []],
  () => [v().tensor([2]), 'toTypedArray', []],
  () => [uvec.Tensor, 'from', [new Int8Array(1)]],
  () => [{ validFromArrow, validFromArrowAsync }, 'validFromArrow', [vectorFromArray([1])]],
  () => [add, 'launch', [{ x: v(), amount: 1, n: 2 }], { threads: 2 }],
  () => [batched, 'launch', [{}], { ranges: 1 }],
  () => [uvec.record('cpu', nothing), 'run', []],
  () => [new uvec.Stream('cpu'), 'synchronize', []],
  () => [{ fromArrow, fromArrowAsync }, 'fromArrow', [vectorFromArray([1])]],
];

async function saved(save: (path: string, value: never) => Promise<void>, value: unknown): Promise<string> {
  const path = newPath();
  await save(path, value as never);
  return path;
}

async function served() {
  const path = newPath();
  const server = await publish(path, { v: v() });
  onTestFinished(() => server.close({ force: true }));
  return { path, server, peer: await connect(path) };
}

// biome-ignore lint/suspicious/noExplicitAny: the options are wrong on purpose
const OTHERS: Record<string, (options: any) => unknown> = {
  zeros: (options) => UVec.zeros('int32', 1, options),
  full: (options) => UVec.full('int32', 1, 1, options),
  'Tensor.zeros': (options) => uvec.Tensor.zeros('int32', [1], options),
  'Tensor.full': (options) => uvec.Tensor.full('int32', [1], 1, options),
  scalar: (options) => UVec.scalar('int32', 1, options),
  uninitialized: (options) => UVec.uninitialized('int32', 1, options),
  split: (options) => v().split(2, options),
  tensor: (options) => v().tensor([2], options),
  intoChunks: (options) => v().intoChunks(1, options),
  prefetch: (options) => v().prefetch('cpu', options),
  init: (options) => uvec.init('cpu', options),
  compile: (options) => add.compile('cpu', options),
  check: (options) => uvec.kernel({ name: 'k', params: {}, cpu: nothing }).check(options),
  Arena: (options) => new uvec.Arena({ bytes: 256, ...options }),
  Stream: (options) => new uvec.Stream('cpu', options),
  DeviceSpan: (options) => DeviceSpan.from(DevicePtr.null('int32'), 0, options),
  setMemoryLimit: (options) => uvec.setMemoryLimit('emu:0', Number.POSITIVE_INFINITY, options),
  failNext: (options) => failNext('emu:3', 'pin', options),
  toArrow: (options) => toArrow(v().lease('read'), options),
  'npy.save': (options) => npy.save(newPath(), v(), options),
  'npy.load': async (options) => npy.load(await saved(npy.save, v()), options),
  saveArchive: (options) => npy.saveArchive(newPath(), { v: v() }, options),
  loadArchive: async (options) => npy.loadArchive(await saved(npy.saveArchive, { v: v() }), options),
  'safetensors.save': (options) => safetensors.save(newPath(), { v: v() }, options),
  'safetensors.load': async (options) => safetensors.load(await saved(safetensors.save, { v: v() }), options),
};

const OF_IPC = {
  publish: async (options) => (await publish(newPath(), {}, options)).close(),
  connect: async (options) => connect((await served()).path, options),
  add: async (options) => (await served()).server.add('other', v(), options),
  close: async (options) => (await served()).server.close({ force: true, ...options }),
  list: async (options) => (await served()).peer.list(options),
  borrow: async (options) => (await (await served()).peer.borrow('v', 'read', options)).release(),
  release: async (options) => {
    const loan = await (await served()).peer.borrow('v', 'read');
    await loan.release(options);
  },
};

async function expectChecked(call: (options: object) => unknown): Promise<void> {
  await expect(async () => call({ colour: 1 })).rejects.toMatchObject({
    code: 'ERR_UVEC_ARGUMENT',
    message: expect.stringContaining("'colour'"),
  });
  await expect(async () => call({ stream: 1n })).rejects.toEqual(refusal('ARGUMENT'));
  await call({ colour: undefined, device: 'cpu', stream: undefined, timeoutMs: 20_000, signal: undefined });
}

describe.each(forms)('in the %s form', (_, call) => {
  test.each(WITH_TWINS.map((row) => [row()[1], row] as const))('%s checks its options', (_, row) =>
    expectChecked((options) => {
      const [target, name, args, needed] = row();
      return call(target, name, ...args, { ...needed, ...options });
    }),
  );
});

test.each(Object.entries({ ...OTHERS, ...(isLinux && OF_IPC) }))('%s checks its options', (_, call) =>
  expectChecked(call),
);

test.each(allDevices)('a repeated call on %s checks them too, and a refusal changes nothing', (device) => {
  const x = owned(ints([0], device));
  const calls = [
    (options: object) => add.launch({ x, amount: 1, n: 1 }, { device, threads: 1, ...options }),
    (options: object) => x.write((xs) => xs[0]++, options),
    (options: object) => x.read(nothing, options),
  ];
  for (const call of calls) {
    for (let turn = 0; turn < 4; turn++) call({});
    expect(() => call({ blocks: 1 })).toThrow(refusal('ARGUMENT'));
  }
  expect(contents(x)).toEqual([8]);
});

test.each<[string, () => unknown]>([
  ['axis', () => ops.sum(v(), { dim: 0 } as never)],
  ['descending', () => ops.sort(v(), { reverse: true } as never)],
  ['timeoutMs', () => v().get(0, { timeout: 1 } as never)],
  ['capacity', () => UVec.zeros('int32', 1, { capcity: 2 } as never)],
  ['indexType', () => ops.argMax(v(), { indextype: 'uint64' } as never)],
  ['indices', () => ops.topK(v(), 1, { out: { indexes: v() } } as never)],
  ['precision', () => uvec.kernel({ name: 'k', params: {}, each() {}, precison: 'float32' } as never)],
  ['cuda', () => uvec.batchedCopy({ dtype: 'int32', params: {}, cpu, CUDA: {} } as never)],
  ['copyDelayMs', () => configure('emu:0', { copyDelay: 1 } as never)],
  [
    'onRelease',
    () => UVec.wrap(DeviceSpan.from(DevicePtr.null('int32'), 0), { device: 'emu:0', release: nothing } as never),
  ],
])('a refusal names %s as the likely key', (likely, call) => {
  expect(thrownBy(call)).toMatchObject({
    code: 'ERR_UVEC_ARGUMENT',
    message: expect.stringContaining(`mean '${likely}'`),
  });
});

test.each<[string, () => unknown]>([
  ['sort', () => ops.sort(v(), v() as never)],
  ['scan', () => ops.scan(v(), { descending: true } as never)],
  ['sum', () => ops.sum(v(), { indexType: 'uint64' } as never)],
  ['convert', () => ops.convert(v(), 'int8', { axis: 0 } as never)],
  ['scatter', () => ops.scatter(v(), v(), v(), { out: v() } as never)],
  ['zeros', () => UVec.zeros('int32', 1, { dtype: 'int8' } as never)],
  ['clear', () => v().clear({ zero: false } as never)],
  ['npy.save', () => npy.save(newPath(), v(), { compress: true } as never)],
  ['npy.load', async () => npy.load(await saved(npy.save, v()), { names: ['v'] } as never)],
  ['kernel', () => uvec.kernel({ name: 'k', params: {}, cpu: nothing, device: 'cpu' } as never)],
])('%s refuses an option of another call', async (_, call) => {
  await expect(async () => call()).rejects.toEqual(refusal('ARGUMENT'));
});

test('a promise is no options, and a load honours those that are inherited', async () => {
  expect(() => ops.sum(v(), Promise.resolve({ axis: 0 }))).toThrow(/ARGUMENT.*Await it first/);
  const path = newPath();
  await npy.save(path, v());
  class Options {
    get label() {
      return 'inherited';
    }
    onProgress() {
      reports++;
    }
  }
  let reports = 0;
  const { vector } = owned(await npy.load(path, new Options()));
  expect([vector.label, reports]).toEqual(['inherited', 1]);
});
