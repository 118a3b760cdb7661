// Updates of one element by several calls, on the CPU and the emulator, and the proof that calls do not meet.
import { UVec } from 'uvec';
import { describe, expect, test } from 'vitest';
import { SHARED_UPDATES } from '../../src/compiler/variants.js';
import { ARRAYS } from '../ops/cases.js';
import { argumentBytes, compiledOf } from '../support/compiled.js';
import { definitionOf, fromText, runWith } from '../support/each.js';
import { randomSource } from '../support/random.js';
import { contents } from '../support/vectors.js';

const DTYPES = ['int8', 'uint8', 'int16', 'uint16', 'int32', 'uint32', 'float32', 'float64'];
const THREADS = 20_000;

describe.each(['cpu', 'emu:0'] as const)('on %s', (device) => {
  test.each([
    'h[0] += 1',
    'h[key[i]] += v[i]',
    'h[key[i]] = h[key[i]] - v[i] / 4',
    'h[key[i]] = key[i + 1] + h[key[i]]',
    'h[key[i] - 1]++',
    'h[key[i]] *= -1',
    'h[key[i]] ^= i',
    'h[key[i]] = Math.max(h[key[i]], v[i] * 2 ** 27)',
    'h[key[i]] = Math.min(v[i], h[key[i]])',
    'h[key[i]] = h[key[i]] + v[i] + 1',
    'h[key[i]] = 1 + h[key[i]] + v[i]',
    'h[key[i]] = (h[key[i]] + 1) | 0',
    'h[key[i]] = (h[key[i]] ?? 0) + 1',
    'h[key[i]] = Math.max(h[key[i]], v[i], 99 - i)',
    'h[key[i] > 3 ? 1 : 0] = h[key[i] > 3 ? 1 : 0] + 1',
    'const t = new Int32Array([key[i]]); h[t[0]] = h[t[0]] + 1',
    'if (i < 5) h[0] <<= 1',
    'if (i < 5) h[0] /= 0.5',
    'h[key[i]] += (h[9] = 1)',
    'for (let k = 0; k < 3; k++) h[(i + k) % 5] += k',
    '(i & 1 ? h : other)[key[i]] += 2',
  ])('%s gives what a plain loop does, for every type', (body) => {
    const key = Int32Array.from({ length: THREADS }, (_, i) => (i * i) % 11);
    const v = Float32Array.from(key, (each, i) => each * (i % 7) - 20);
    for (const dtype of DTYPES) {
      const Elements = ARRAYS[dtype];
      const params = { key: { read: 'int32' }, v: { read: 'float32' }, h: { write: dtype }, other: { write: dtype } };
      const [found, expected] = [device, 'V8' as const].map((runner) => {
        const { h, other } = runWith(
          runner,
          params as never,
          body,
          { key, v, h: new Elements(10).fill(3), other: new Elements(4) },
          THREADS,
        );
        return { dtype, h, other };
      });
      expect(found).toEqual(expected);
    }
  });

  test('calls that update their neighbours lose nothing, also through two parameters', () => {
    const length = 1_000_000;
    const y = UVec.zeros('int32', length + 1);
    fromText({ y: { write: 'int32' } }, 'y[i] += 1; y[i + 1] += 1;').launch({ y }, { device, threads: length });
    const both = fromText({ a: { write: 'int32' }, b: { write: 'int32' } }, 'a[i] += (b[i]++, 1);');
    for (let round = 0; round < 4; round++)
      both.launch({ a: y.view(0, length), b: y.view(1) }, { device, threads: length });
    expect([y.get(0), new Set(contents(y.view(1, length))), y.get(length)]).toEqual([5, new Set([10]), 5]);
  });

  test('Atomics meet in element 0 where a load out of bounds makes their index NaN', () => {
    const [h, threads] = [UVec.zeros('int32', 1), 4_000_000];
    const add = fromText({ h: { write: 'int32' }, b: { read: 'uint8' } }, 'Atomics.add(h, i * 256 + b[i], 1)');
    add.launch({ h, b: UVec.zeros('uint8', 1) }, { device, threads });
    expect(h.get(0)).toBe(threads);
  });

  test('a lock made of Atomics works, and does not hang', () => {
    const body = 'while (Atomics.compareExchange(y, 0, 0, 1) !== 0); y[1] = y[1] * 1 + 1; Atomics.exchange(y, 0, 0);';
    expect(runWith(device, { y: { write: 'int32' } }, body, { y: new Int32Array(2) }, THREADS).y).toEqual([0, THREADS]);
  });
});

const PARAMS = { y: { write: 'float32' }, bytes: { read: 'uint8' }, n: 'int32', m: 'int32' } as const;

function areDistinct(body: string, n: number, m: number, threads: number): boolean {
  const compiled = compiledOf(PARAMS, definitionOf(PARAMS, body));
  return !(compiled.variantOf(argumentBytes(compiled, { y: [], bytes: [], n, m }, threads), false) & SHARED_UPDATES);
}

test.each([
  ['y[i] += 1', true],
  ['y[m - i] += 1', true],
  ['y[0] = 1; y[bytes[i]] = y[0] * 0.5 + 1', true],
  ['y[3 * i] += 1; y[3 * i + 2] += 1', true],
  ['for (let k = 0; k < n; k++) y[i * n + k] += 1', true],
  ['for (let k = i * n; k < i * n + n; k++) y[k] += 1', true],
  ['for (let k = 0; k < n; k++) y[k * m + i] += 1', true],
  ['y[Math.floor(i / n) * (n + 2) + (i % n) + 1] += 1', true],
  ['y[(i % n) * m + ((i / n) | 0)] += 1', true],
  ['y[i * 256 + bytes[i]]++', true],
  ['y[i] = y[i] * 0.5 + 1', true],
  ['y[0] += 1', false],
  ['y[bytes[i]] += 1', false],
  ['y[i >> 1] += 1', false],
  ['y[i % n] += 1', false],
  ['y[i] += 1; y[i + 1] += 1', false],
  ['for (let k = 0; k <= n; k++) y[i * n + k] += 1', false],
  ['for (let k = 0; k < n; k++) y[k * (m - 1) + i] += 1', false],
])('that calls do not meet in %s is %s', (body, expected) => {
  expect(areDistinct(body, 8, 100, 100)).toBe(expected);
});

test('the proof never says wrongly that calls do not meet', () => {
  const random = randomSource(1);
  const pick = (...all) => all[Math.floor(random() * all.length)];
  const factor = () => pick(1, 1, 2, 3, -1, 7, 'n', 'm', '(n * m)', '(n + 1)');
  const term = () => `${pick('i', 'i', 'k', 'k', 'Math.floor(i / n)', '(i % n)', '(i & 3)', 1)} * ${factor()}`;
  let proofs = 0;
  for (let round = 0; round < 1500; round++) {
    const common = Array.from({ length: pick(1, 2, 2, 3) }, term).join(pick(' + ', ' + ', ' - '));
    const head = pick(
      'k = 0; k < n; k++',
      'k = 1; k <= m; k += 2',
      'k = n; k > 0; k--',
      'k = i * m; k < i * m + n; k++',
      'k = m; !(k < 0); k -= 3',
    );
    const indices = pick([common], [common], [common, `${common} + ${factor()}`]);
    const [n, m, threads] = [pick(1, 2, 3, 5), pick(1, 4, 6, 12), pick(2, 4, 6, 12)];
    const text = (use: (index: string) => string) => `for (let ${head}) { ${indices.map(use).join('; ')} }`;
    if (
      !areDistinct(
        text((index) => `y[${index}] += 1`),
        n,
        m,
        threads,
      )
    )
      continue;
    proofs++;
    const [owners, run] = [
      new Map(),
      new Function(
        'i',
        'n',
        'm',
        'touch',
        text((index) => `touch(${index})`),
      ),
    ];
    for (let i = 0; i < threads; i++)
      run(i, n, m, (index) =>
        expect(owners.get(index) ?? owners.set(index, i).get(index), `${text(String)}: ${[n, m, threads]}`).toBe(i),
      );
  }
  expect(proofs).toBeGreaterThan(150);
});
