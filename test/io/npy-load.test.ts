import { execFileSync } from 'node:child_process';
import { closeSync, openSync, truncateSync, writeFileSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import fc from 'fast-check';
import { memoryStats, setMemoryLimit, UVecError } from 'uvec';
import { failNext } from 'uvec/emulator';
import { load } from 'uvec/npy';
import { describe, expect, onTestFinished, test } from 'vitest';
import { runScript } from '../support/child.js';
import { accelerators, allDevices, gpus } from '../support/devices.js';
import { refusal } from '../support/expect.js';
import { dict, npyBytes, scratchFolder } from '../support/npy.js';
import { isWindows, openDescriptors } from '../support/system.js';
import { contents, owned } from '../support/vectors.js';

const MIB = 2 ** 20;
const folder = scratchFolder();
const path = join(folder, 'data.npy');
const good = npyBytes(dict("'<i2'", '(3,)'), Buffer.of(1, 0, 2, 0, 3, 0));

function loadBytes(bytes: Uint8Array, options?) {
  writeFileSync(path, bytes);
  return load(path, options);
}

/** A file of `length` bytes that takes no room: all 0, except that the byte at `marks[i]` is `i + 1`. */
function writeSparse(length: number, marks: number[] = []): void {
  const header = npyBytes(dict("'|u1'", `(${length},)`));
  writeFileSync(path, header);
  truncateSync(path, header.length + length);
  const file = openSync(path, 'r+');
  for (const [i, at] of marks.entries()) writeSync(file, Buffer.of(i + 1), 0, 1, header.length + at);
  closeSync(file);
}

async function until(condition: () => boolean): Promise<void> {
  while (!condition()) await new Promise(setImmediate);
}

describe('a bad file', () => {
  test.each([
    ['is empty', Buffer.alloc(0), 'LENGTH', 'truncated'],
    ['is text', Buffer.from('1,2,3\n'), 'ARGUMENT', 'not a .npy file'],
    ['has a later version', npyBytes('', undefined, 4), 'ARGUMENT', 'version is 4.0'],
    ['claims a long header', Buffer.from('\x93NUMPY\x02\x00\xff\xff\xff\xff', 'latin1'), 'LENGTH', 'its header'],
    ['has a huge header', npyBytes(' '.repeat(MIB + 1), undefined, 2), 'LIMIT', '1 MiB'],
    ['claims terabytes', npyBytes(dict("'<f8'", '(1000000, 1000000)')), 'LENGTH', 'header claims'],
    ['claims 2⁶⁴ bytes', npyBytes(dict("'|u1'", '(4294967296, 4294967296)')), 'LENGTH', 'header claims'],
    ['has an endless axis', npyBytes(dict("'|u1'", `(0, ${'9'.repeat(400)})`)), 'RANGE', 'shape'],
    ['has a negative axis', npyBytes(dict("'|u1'", '(-1, -1)'), Buffer.of(1)), 'ARGUMENT', 'shape'],
    ['has a number for its order', npyBytes(dict("'|u1'", '(0,)', '1')), 'ARGUMENT', 'fortran_order'],
    ['has a number for its type', npyBytes(dict('4', '(0,)')), 'ARGUMENT', 'descr'],
    ['has long doubles', npyBytes(dict("'<f16'", '(0,)')), 'DTYPE', 'long doubles'],
    ['lacks a key', npyBytes("{'descr': '<f4', 'shape': ()}"), 'ARGUMENT', 'fortran_order'],
    ['has code in its header', npyBytes(dict("'<f4'", 'tuple([0])')), 'ARGUMENT', 'expected a value'],
    ['nests without end', npyBytes('('.repeat(60_000)), 'ARGUMENT', 'nested'],
    ['has an endless string', npyBytes(`'${'\\a'.repeat(MIB / 2 - 1)}`, undefined, 2), 'ARGUMENT', 'malformed'],
  ])('that %s is refused before anything is allocated', async (_, bytes, code, cause) => {
    const before = memoryStats('emu:3');
    const error = await loadBytes(bytes, { device: 'emu:3' }).catch((error) => error);
    expect(error).toEqual(refusal(code));
    expect(error.message).toMatch(new RegExp(`data.npy: .*${cause}`));
    expect(memoryStats('emu:3')).toEqual({ ...before, peakBytes: 0 });
  });

  test('that is cut at any byte is refused, and closed', async () => {
    const open = openDescriptors();
    for (let length = 0; length < good.length; length++) {
      await expect(loadBytes(good.subarray(0, length))).rejects.toEqual(refusal('LENGTH'));
    }
    expect(openDescriptors()).toBe(open);
  });
});

test('the file system keeps its errors, and a pipe is refused without a wait', async () => {
  await expect(load(join(folder, 'missing.npy'))).rejects.toMatchObject({ code: 'ENOENT' });
  await expect(load(folder)).rejects.toMatchObject({ code: 'EISDIR' });
  if (isWindows) return;
  execFileSync('mkfifo', [join(folder, 'pipe')]);
  await expect(load(join(folder, 'pipe'))).rejects.toEqual(refusal('ARGUMENT'));
});

test('the arguments are checked', async () => {
  writeFileSync(path, good);
  expect(contents(owned((await load(pathToFileURL(path), { dtype: 'int16' })).vector))).toEqual([1, 2, 3]);
  await expect(load(path, { dtype: 'uint16' })).rejects.toEqual(refusal('DTYPE'));
  await expect(load(path, { device: 'gpu' })).rejects.toEqual(refusal('DEVICE'));
  for (const args of [[], [3], [''], [new URL('data:,')], [path, 'emu:0'], [path, { signal: 1 }]]) {
    await expect(load(...args)).rejects.toEqual(refusal('ARGUMENT'));
  }
});

describe('fuzzing', () => {
  const settings = { seed: 1, numRuns: 400 };

  test('a header loads however it is spelled, and whatever follows the data', async () => {
    const spelling = fc.record({
      shape: fc.array(fc.nat(3), { maxLength: 4 }),
      order: fc.shuffledSubarray([0, 1, 2], { minLength: 3 }),
      quote: fc.constantFrom("'", '"'),
      space: fc.constantFrom('', ' ', '\t \n'),
      comma: fc.constantFrom('', ','),
      python2: fc.boolean(),
      version: fc.constantFrom(1, 2, 3),
    });
    const loads = fc.asyncProperty(spelling, async ({ shape, order, quote, space, comma, python2, version }) => {
      const text = (value: string) => `${python2 ? 'u' : ''}${quote}${value}${quote}`;
      const sizes = shape.map((size) => `${size}${python2 ? 'L' : ''}${space},`).join(space);
      const fields = [
        [text('descr'), text('|u1')],
        [text('fortran_order'), 'False'],
        [text('shape'), `(${sizes})`],
      ];
      const body = order.map((i) => fields[i].join(`${space}:${space}`)).join(`,${space}`);
      const data = Uint8Array.from({ length: 100 }, (_, i) => i + 1);
      const tensor = await loadBytes(npyBytes(`{${space}${body}${comma}}${space}`, data, version));
      const count = shape.reduce((a, b) => a * b, 1);
      expect([tensor.shape, tensor.vector.toTypedArray()]).toEqual([shape, data.slice(0, count)]);
      tensor.vector.dispose();
    });
    await fc.assert(loads, { ...settings, numRuns: 100 });
  });

  const tokens = fc.constantFrom(...'{}()[],:\'"\\ -019L', "'shape'", "'<f8'", "'|O'", 'True', 'None', '9'.repeat(20));
  const edits = fc.array(fc.tuple(fc.nat(70), fc.nat(4), tokens), { minLength: 1, maxLength: 3 });
  const editedText = edits.map((list) => {
    const edit = (text: string, [at, cut, token]) => text.slice(0, at) + token + text.slice(at + cut);
    return npyBytes(list.reduce(edit, dict("'<i2'", '(2, 3)')), new Uint8Array(64));
  });
  const editedBytes = fc
    .array(fc.tuple(fc.nat(good.length - 1), fc.nat(255)), { minLength: 1, maxLength: 3 })
    .map((list) => {
      const bytes = Buffer.from(good);
      for (const [at, value] of list) bytes[at] = value;
      return bytes;
    });
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      tokens,
      fc.array(tie('value'), { maxLength: 9 }).map((items) => `(${items})`),
    ),
  }));
  const oddValues = fc
    .tuple(fc.oneof(fc.constant("'<i2'"), value), value, fc.oneof(fc.constant('True'), value))
    .map(([descr, shape, order]) => npyBytes(dict(descr, shape, order), new Uint8Array(64)));

  test.each([
    ['edited text', editedText],
    ['edited bytes', editedBytes],
    ['odd values', oddValues],
  ])('a header with %s gives a coded error, or no more than the file holds', async (_, files) => {
    const survives = fc.asyncProperty(files, async (bytes) => {
      const outcome = await loadBytes(bytes).catch((error) => error);
      if (outcome instanceof Error) {
        expect(outcome).toBeInstanceOf(UVecError);
        expect(outcome).toEqual(refusal('ARGUMENT', 'DTYPE', 'LENGTH', 'RANGE'));
      } else {
        expect(outcome.vector.byteLength).toBeLessThanOrEqual(64);
        outcome.vector.dispose();
      }
    });
    await fc.assert(survives, settings);
  });
});

describe.each(allDevices)('on %s', (device) => {
  test.each([
    ['the file shrinks', () => truncateSync(path, 100), refusal('LENGTH')],
    ['it is aborted', (controller) => controller.abort('enough'), 'enough'],
  ])('a load frees its memory if %s meanwhile', async (_, interrupt, reason) => {
    writeSparse(1024 * MIB);
    const before = memoryStats(device).usedBytes;
    const controller = new AbortController();
    const loading = load(path, { device, signal: controller.signal });
    await until(() => memoryStats(device).usedBytes > before);
    interrupt(controller);
    await expect(loading).rejects.toEqual(reason);
    await expect.poll(() => memoryStats(device).usedBytes).toBe(before);
  });
});

test.each(accelerators)('a load onto %s needs little of the host, and leaves nothing there', async (device) => {
  const marks = [0, 4 * MIB - 1, 4 * MIB, 20 * MIB];
  writeSparse(20 * MIB + 1, marks);
  const { usedBytes, mirrors } = memoryStats('cpu');
  setMemoryLimit('cpu', usedBytes + 4 * MIB);
  onTestFinished(() => setMemoryLimit('cpu', Infinity));
  const vector = owned((await load(path, { device })).vector);
  expect(memoryStats('cpu')).toMatchObject({ usedBytes, mirrors });
  expect([vector.validOn(), marks.map((at) => vector.get(at))]).toEqual([[device], [1, 2, 3, 4]]);
});

test('a failed upload rejects, and frees the vector', async () => {
  writeSparse(9 * MIB);
  failNext('emu:1', 'copy', { after: 1 });
  await expect(load(path, { device: 'emu:1' })).rejects.toEqual(refusal('DRIVER'));
  await expect.poll(() => memoryStats('emu:1').usedBytes).toBe(0);
});

// Touching the memory takes seconds, so only a machine with a GPU goes on past Node 20's longest array.
const GIBS = gpus.length > 0 ? 4 : 2;

test(`more than ${GIBS} GiB load with no second copy, while the event loop turns`, { timeout: 120_000 }, async () => {
  const edge = GIBS * 2 ** 30;
  const length = edge + 5 * MIB;
  const marks = [1, edge / 2 - 1, edge / 2, edge - 1, edge, length - 1];
  writeSparse(length, marks);
  const script = `
    import { load } from 'uvec/npy';
    let turns = 0;
    const timer = setInterval(() => turns++, 1);
    const tensor = await load(${JSON.stringify(path)});
    clearInterval(timer);
    const found = [0, ...${JSON.stringify(marks)}].map((at) => tensor.get(at));
    console.log(JSON.stringify({ shape: tensor.shape, found, turns, peak: process.resourceUsage().maxRSS * 1024 }));`;
  const { stdout, stderr } = await runScript(script, {}, 110_000);
  expect(stderr).toBe('');
  const { shape, found, turns, peak } = JSON.parse(stdout);
  expect([shape, found]).toEqual([[length], [0, 1, 2, 3, 4, 5, 6]]);
  expect(turns).toBeGreaterThan(50);
  expect(peak).toBeLessThan(length + 512 * MIB);
});

describe('floats that NumPy has no name for', () => {
  const file = (descr: string, data: Uint8Array) => npyBytes(dict(`'${descr}'`, '(1,)'), data);

  test.each([
    ['<V2', 'bfloat16', Buffer.of(0xc0, 0x3f), 1.5],
    ['|V2', 'bfloat16', Buffer.of(0xc0, 0x3f), 1.5],
    ['<V1', 'uint8', Buffer.of(0x3e), 0x3e],
    ['<f1', 'uint8', Buffer.of(0x3e), 0x3e],
  ])('%s loads as %s, and only when that is asked for', async (descr, dtype, data, value) => {
    for (const options of [{}, { dtype: 'float16' }])
      await expect(load(file(descr, data), options)).rejects.toThrow(
        new RegExp(`DTYPE.*only with { dtype: '${dtype}' }`),
      );
    const tensor = await load(file(descr, data), { dtype });
    expect([tensor.dtype, tensor.get(0)]).toEqual([dtype, value]);
    tensor.dispose();
  });

  test.each(['<u2', '<f2', '<V4'])('%s is not taken for bfloat16', async (descr) => {
    await expect(load(file(descr, Buffer.alloc(4)), { dtype: 'bfloat16' })).rejects.toEqual(refusal('DTYPE'));
  });
});

test('a header with a key twice is refused, and so is one with very many values', async () => {
  await expect(load(npyBytes(dict("'<i4', 'descr': '<f4'", '(0,)')))).rejects.toThrow(/ARGUMENT.*'descr' twice/);
  const many = npyBytes(dict("'<i4'", `(${'0,'.repeat(500_000)})`), undefined, 2);
  await expect(load(many)).rejects.toThrow(/LIMIT.*values/);
});

test('bytes that are transferred away at any step of a load give an error or the right vector', async () => {
  const outcomes = new Set();
  for (let steps = 0; steps < 100; steps++) {
    const elements = new Uint8Array(20_000).fill(steps + 1);
    const bytes = new Uint8Array(npyBytes(dict("'|u1'", `(${elements.length},)`), elements));
    await nextTurn();
    const loading = load(bytes).catch((error) => error);
    for (let step = 0; step < steps; step++) await undefined;
    structuredClone(bytes.buffer, { transfer: [bytes.buffer] });
    const outcome = await loading;
    if (!(outcome instanceof Error)) expect(Buffer.compare(owned(outcome).vector.toTypedArray(), elements)).toBe(0);
    outcomes.add(outcome instanceof Error);
  }
  expect(outcomes.size).toBe(2);
});
