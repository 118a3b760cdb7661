// Updates of one element by several calls, and the proof that calls do not meet.
import { record, UVec } from 'uvec';
import { describe, expect, test } from 'vitest';
import { ARRAYS } from '../ops/cases.js';
import { compiledOf, variantOf } from '../support/compiled.js';
import { allDevices } from '../support/devices.js';
import { definitionOf, fromText, type Runner, runWith } from '../support/each.js';
import { randomSource } from '../support/random.js';
import { contents, owned } from '../support/vectors.js';

const DTYPES = ['int8', 'uint8', 'int16', 'uint16', 'int32', 'uint32', 'float32', 'float64'];
const THREADS = 20_000;

/** The order of these makes no difference, and all their sums are exact. */
const IN_ANY_ORDER = [
  'h[0] += 1',
  'h[key[i]] += v[i]',
  'h[key[i]] = h[key[i]] - v[i]',
  'h[key[i] - 1]++; h[i >> 12]--',
  'h[key[i]] = key[i] + h[key[i]]',
  'h[key[i]] *= -1',
  'h[key[i]] ^= i',
  'h[key[i]] |= 1 << (i % 7)',
  'h[key[i]] &= ~(1 << key[i])',
  'h[key[i]] = Math.max(h[key[i]], v[i] + 20)',
  'h[key[i]] = Math.min(v[i] + 21, h[key[i]])',
  'h[key[i]] = h[key[i]] + v[i] + 1',
  'h[key[i]] = (h[key[i]] ?? 0) + 1',
  'h[key[i]] = (h[key[i]] + i) % 7',
  'const count = () => { let s = 0; for (let k = 0; k < key[i]; k++) s++; return s; }; h[key[i]] += count()',
  'h[key[i]] += (() => { other[i & 3]++; return 2; })()',
  'h[key[i]] += helpers.parallelSum(5, (j) => j)',
  'helpers.parallelFor(3, (j) => { h[key[i] + j] += j; })',
  '(i & 1 ? h : other)[key[i]] += 2',
  `h[key[i]] = h[key[i]]${' + key[i] * key[3]'.repeat(30)}`,
  'const bin = (w) => { let k = 0; while (k < w) k += 2; return k; }; h[bin(key[i])] = h[bin( key[i] )] + 1',
  '(i & 1 ? h : other)[v[i] > 0 ? 1 : 0] = Math.max((i & 1 ? h : other)[v[i] > 0 ? 1 : 0], i & 63)',
  'h[0] += helpers.parallelSum(3, (j) => { h[1]++; return j; })',
  'const old = h[key[i]]; h[key[i]] = (old * 2 - old + 1) % 100',
];

function compareWithV8(runner: Runner, body: string, threads: number) {
  const key = Int32Array.from({ length: threads }, (_, i) => (i * i) % 11);
  const v = Float32Array.from(key, (each, i) => each * (i % 7) - 20);
  for (const dtype of DTYPES) {
    const Elements = ARRAYS[dtype];
    const params = { key: { read: 'int32' }, v: { read: 'float32' }, h: { write: dtype }, other: { write: dtype } };
    const [found, expected] = [runner, 'V8' as const].map((each) => {
      const args = { key, v, h: new Elements(10).fill(3), other: new Elements(4) };
      const { h, other } = runWith(each, params as never, body, args, threads);
      return { dtype, h, other };
    });
    expect(found).toEqual(expected);
  }
}

describe.each([...allDevices, 'the PTX interpreter' as const])('on %s', (runner) => {
  const threads = runner === 'the PTX interpreter' ? 170 : THREADS;

  test.each(IN_ANY_ORDER)('%s gives what a plain loop does, for every type', (body) =>
    compareWithV8(runner, body, threads),
  );

  test.each(['int64', 'uint64'] as const)('bigints of %s are updated exactly', (dtype) => {
    const params = { sums: { write: dtype }, bits: { write: dtype }, rest: { write: dtype } };
    const body =
      'const v = BigInt(i) ** 2n << 30n; sums[i % 3] -= v; bits[i % 3] ^= v; rest[0] = (rest[0] + v) % 1000003n;';
    const args = { sums: new ARRAYS[dtype](3), bits: new ARRAYS[dtype](3), rest: new ARRAYS[dtype](1) };
    expect(runWith(runner, params, body, args, threads)).toEqual(runWith('V8', params, body, args, threads));
  });

  // The last of them gives the vector private copies.
  test.each([1, 16])('a float that is updated once is exact, with %i calls for each element', (calls) => {
    const sizes = [0, -0, 1, 1 + 2 ** -23, 2 ** -24 + 2 ** -60, 1e-40, 1e-30, 3e38, Infinity, NaN];
    const [olds, terms] = [
      sizes.flatMap((old) => sizes.flatMap(() => [old, -old])),
      sizes.flatMap(() => sizes.flatMap((term) => [term, term])),
    ];
    for (const Terms of [Float32Array, Float64Array]) {
      const params = { y: { write: 'float32' }, v: { read: Terms === Float32Array ? 'float32' : 'float64' } } as const;
      const args = [
        params,
        'y[i ^ 0] += v[i]',
        { y: Float32Array.from(olds), v: Terms.from(terms) },
        calls * olds.length,
      ] as const;
      expect(runWith(runner, ...args)).toEqual(runWith('V8', ...args));
    }
  });

  test("a call's own updates keep their order, where an operand does not suit the integers", () => {
    const body = 'if (i < 4) { h[i ^ 0] += 1; h[i ^ 0] += v[i]; h[i ^ 0] += 2; }';
    const args = { h: new Int32Array(4).fill(-1), v: Float64Array.of(0.5, NaN, 2 ** 60, -7) };
    expect(runWith(runner, { h: { write: 'int32' }, v: { read: 'float64' } }, body, args, threads).h).toEqual([
      2, 2, 2, -5,
    ]);
  });
});

describe.each(allDevices)('on %s', (device) => {
  test.each([3, 5000, 40_000, 70_000, 300_000])('%i groups get their counts and sums, also in a graph', (groups) => {
    const threads = 5 * 2 ** 20;
    const params = { counts: { write: 'uint32' }, sums: { write: 'float32' } } as const;
    const add = fromText(
      params,
      'const k = (Math.imul(i, 0x9e3779b1) >>> 8) % counts.length; counts[k]++; sums[k] += i & 3;',
    );
    const args = { counts: UVec.zeros('uint32', groups, { device }), sums: UVec.zeros('float32', groups, { device }) };
    add.launch(args, { device, threads });
    owned(record(device, () => add.launch(args, { threads }))).run();
    const [counts, sums] = [new Uint32Array(groups), new Float32Array(groups)];
    for (let i = 0; i < threads; i++) {
      const k = (Math.imul(i, 0x9e3779b1) >>> 8) % groups;
      counts[k] += 2;
      sums[k] += 2 * (i & 3);
    }
    expect([args.counts.equals(UVec.from(counts)), args.sums.equals(UVec.from(sums))]).toEqual([true, true]);
  });

  test('a value from an earlier statement stays as it was, whatever is stored meanwhile', () => {
    const y = UVec.from(Int32Array.of(1, 2, 3));
    const params = { a: { write: 'int32' }, b: { write: 'int32' } } as const;
    fromText(params, 'const old = a[i]; b[i] = 100; a[i] = old + 1; a[i] += (a[i] = 50);').launch(
      { a: y, b: y },
      { device, threads: 3 },
    );
    expect(contents(y)).toEqual([52, 53, 54]);
  });

  test('cores that end together lose none of their private copies', () => {
    const counts = UVec.zeros('int32', 2 ** 16);
    const count = fromText({ counts: { write: 'int32' } }, 'counts[i & 0xffff]++');
    for (let round = 0; round < 200; round++) count.launch({ counts }, { device, threads: 2 ** 20 });
    expect(new Set(contents(counts))).toEqual(new Set([3200]));
  });

  test('an update is seen through a read parameter over the same range', () => {
    const [y, seen] = [UVec.zeros('int32', 4), UVec.zeros('int32', 4)];
    const params = { x: { read: 'int32' }, y: { write: 'int32' }, seen: { write: 'int32' } } as const;
    fromText(params, 'if (i < 4) { y[i ^ 0] += 5; seen[i] = x[i]; }').launch(
      { x: y, y, seen },
      { device, threads: THREADS },
    );
    expect(contents(seen)).toEqual([5, 5, 5, 5]);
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
});

describe.each(['cpu', 'emu:0'] as const)('on %s, also where the order shows,', (device) => {
  test.each([
    'h[key[i]] = h[key[i]] - v[i] / 4',
    'h[key[i]] = key[i + 1] + h[key[i]]',
    'h[key[i]] = Math.max(h[key[i]], v[i] * 2 ** 27)',
    'h[key[i]] = Math.min(v[i], h[key[i]])',
    'h[key[i]] = 1 + h[key[i]] + v[i]',
    'h[key[i]] = (h[key[i]] + 1) | 0',
    'h[key[i]] = Math.max(h[key[i]], v[i], 99 - i)',
    'h[key[i] > 3 ? 1 : 0] = h[key[i] > 3 ? 1 : 0] + 1',
    'const t = new Int32Array([key[i]]); h[t[0]] = h[t[0]] + 1',
    'if (i < 5) h[0] <<= 1',
    'if (i < 5) h[0] /= 0.5',
    'for (let k = 0; k < 3; k++) h[(i + k) % 5] += k',
  ])('%s gives what a plain loop does, for every type', (body) => compareWithV8(device, body, THREADS));

  test('a lock made of Atomics works, and does not hang', () => {
    const body = 'while (Atomics.compareExchange(y, 0, 0, 1) !== 0); y[1] = y[1] * 1 + 1; Atomics.exchange(y, 0, 0);';
    expect(runWith(device, { y: { write: 'int32' } }, body, { y: new Int32Array(2) }, THREADS).y).toEqual([0, THREADS]);
  });
});

const PARAMS = { y: { write: 'float32' }, bytes: { read: 'uint8' }, n: 'int32', m: 'int32' } as const;

function areDistinct(body: string, n: number, m: number, threads: number): boolean {
  const compiled = compiledOf(PARAMS, definitionOf(PARAMS, body));
  return variantOf(compiled, { y: [], bytes: [], n, m }, threads).shared.size === 0;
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
  ['y[(i << 1) + 1] += 1', true],
  ['for (let k = i; k < 9999; k += m) y[k] += 1', true],
  ['for (let k = i; k < 9999; k += n) y[k] += 1', false],
  ['y[i << 26] += 1', false],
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

test.each([
  ['[r, c]', 'y[r * n + c] += 1', [100, 8], true],
  ['[r, c]', 'y[r * n + c] += 1', [100, 9], false],
  ['[z, r, c]', 'y[(z * m + r) * n + c] += 1', [3, 100, 8], true],
  ['[z, r, c]', 'y[(z * m + r) * n + c] += 1', [3, 101, 8], false],
  ['[z, r, c]', 'y[r * n + c] += 1', [3, 100, 8], false],
  ['i', 'helpers.parallelFor(n, (j) => { y[i * n + j] += 1; })', 100, true],
  ['i', 'helpers.parallelFor(m, (j) => { y[i * n + j] += 1; })', 100, false],
  ['i', 'helpers.parallelFor(n, (j) => { y[i] += j; })', 100, false],
  ['i', 'helpers.parallelFor(n, (j) => { y[j >> 1] += 1; })', 1, false],
])('with %s, that calls do not meet in %s for %j is %s', (first, body, threads, expected) => {
  const compiled = compiledOf(PARAMS, definitionOf(PARAMS, body, { first }));
  expect(variantOf(compiled, { y: [], bytes: [], n: 8, m: 100 }, threads, 'gpu').shared.size === 0).toBe(expected);
});

test('the proof never says wrongly that calls do not meet', () => {
  const random = randomSource(1);
  const pick = (...all) => all[Math.floor(random() * all.length)];
  const factor = () => pick(1, 1, 2, 3, -1, 7, 'n', 'm', '(n * m)', '(n + 1)');
  const term = () =>
    `${pick('i', 'i', 'k', 'k', 'Math.floor(i / n)', '(i % n)', '(i & 3)', '(i << 2)', 1)} * ${factor()}`;
  let proofs = 0;
  for (let round = 0; round < 1500; round++) {
    const common = Array.from({ length: pick(1, 2, 2, 3) }, term).join(pick(' + ', ' + ', ' - '));
    const head = pick(
      'k = 0; k < n; k++',
      'k = 1; k <= m; k += 2',
      'k = n; k > 0; k--',
      'k = i; k < 20; k += m',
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
