// Whatever a call is given, it works or throws a coded error, and it leaves no lease behind.
import * as uvec from 'uvec';
import * as emulator from 'uvec/emulator';
import { afterEach, expect, test } from 'vitest';
import { refusal } from '../support/expect.js';
import { add } from '../support/kernels.js';
import { counting } from '../support/vectors.js';

const { Arena, UVec, DevicePtr, DeviceSpan, UVecError } = uvec;

const ODD = [
  ...[undefined, null, true, -1, 0, 1, 1.5, Number.NaN, Number.POSITIVE_INFINITY, 2 ** 53, 1n, Symbol('odd')],
  ...['', 'int32', 'read', 'emu:0', '__proto__', [], [null], {}, Object.create(null), () => {}],
  ...[new Int32Array(4), new DataView(new ArrayBuffer(4)), new SharedArrayBuffer(1)],
  ...[{ device: 1 }, { timeoutMs: null }, { signal: {} }, { capacity: 'x' }, { x: { read: 1 } }, { kind: 'span' }],
];

function methodsOf(target: object): string[] {
  const isMethod = ([name, { value }]) => typeof value === 'function' && name !== 'constructor' && !/^[A-Z]/.test(name);
  return Object.entries(Object.getOwnPropertyDescriptors(target))
    .filter(isMethod)
    .map(([name]) => name);
}

const pointer = DevicePtr.null('int32');
const arena = new Arena({ bytes: 256 });
// The functions of `each` are part of its language. Like `Math`'s they check nothing, and a loop may be endless.
const isOfKernels = (value: object): boolean => Symbol.for('uvec.builtIn') in Object(value);
const calls = Object.fromEntries(Object.entries(uvec).filter(([, value]) => !isOfKernels(value)));
const subjects: [string, object, (v: unknown) => unknown][] = [
  ['uvec', calls, () => uvec],
  ['emulator', { ...emulator }, () => emulator],
  ['UVec', UVec, () => UVec],
  ['vector', UVec.prototype, (v) => v],
  ['DevicePtr', DevicePtr, () => DevicePtr],
  ['pointer', DevicePtr.prototype, () => pointer],
  ['DeviceSpan', DeviceSpan, () => DeviceSpan],
  ['span', DeviceSpan.prototype, () => DeviceSpan.from(pointer, 4)],
  ['Arena', Arena, () => Arena],
  ['arena', Arena.prototype, () => arena],
  ['kernel', Object.getPrototypeOf(add), () => add],
];

// Some of the odd arguments make a valid limit.
afterEach(() => uvec.setMemoryLimit('emu:0', Number.POSITIVE_INFINITY));

test.each(subjects.flatMap(([name, owner, make]) => methodsOf(owner).map((method) => [name, method, make] as const)))(
  '%s.%s',
  async (_, method, make) => {
    const uncoded = new Set<string>();
    for (const [index, first] of ODD.entries()) {
      for (const [other, second] of ODD.entries()) {
        const v = counting(4);
        try {
          const result = await make(v)[method](first, second, ODD[(index * 7 + other) % (2 * ODD.length)]);
          result?.release?.();
        } catch (error) {
          if (!(error instanceof UVecError)) uncoded.add(String(error));
        }
        if (!v.disposed) v.view(0).fill(0, { timeoutMs: 0 });
        v.dispose();
      }
    }
    expect([...uncoded]).toEqual([]);
  },
);

test.each(['device', 'bytes', 'blockBytes'])('new Arena with an odd %s', (field) => {
  for (const value of ODD) {
    for (const options of [value, { bytes: 256, [field]: value }]) {
      try {
        new Arena(options as never).dispose();
      } catch (error) {
        expect(error).toEqual(refusal('ARGUMENT', 'RANGE', 'DEVICE'));
      }
    }
  }
});

test('only an arena is taken for one', () => {
  for (const value of [...ODD.slice(1), counting(1).share().uvec]) {
    expect(() => UVec.zeros('int32', 1, { arena: value as never })).toThrow(refusal('ARGUMENT'));
    expect(() => Arena.attach({ uvecArena: value as never })).toThrow(refusal('ARGUMENT'));
  }
  const forged = { ...counting(1).share(), uvec: new Arena({ bytes: 256 }).share().uvecArena };
  expect(() => UVec.attach(forged)).toThrow(refusal('ARGUMENT'));
});

test.each(['uvec', 'dtype', 'begin', 'end', 'writable', 'offer'])(
  'a handle with a damaged %s never gets out of its vector',
  (field) => {
    const v = counting(4);
    const neighbour = counting(4);
    for (const value of [...ODD, 3, 20, 2 ** 40]) {
      try {
        UVec.attach({ ...v.view(1, 3).share(), [field]: value }).write((xs) => xs.fill(7));
      } catch (error) {
        expect(error).toEqual(refusal('ARGUMENT', 'DTYPE', 'RANGE'));
      }
    }
    expect([...neighbour.toTypedArray()]).toEqual([0, 1, 2, 3]);
  },
);

test('an array that is detached during an async copy is an error, not a crash', async () => {
  const v = UVec.full('int32', 4 << 20, 5, { device: 'emu:0' });
  for (const method of ['copyFromAsync', 'copyToAsync'] as const) {
    const array = new Int32Array(v.length);
    const copying = v[method](array);
    structuredClone(array.buffer, { transfer: [array.buffer] });
    await expect(copying).rejects.toEqual(refusal('LENGTH'));
  }
  expect(v.get(0)).toBe(5);
});
