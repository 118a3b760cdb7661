import { expect, test } from 'vitest';
import type { VectorAccess } from '../../src/compiler/compiler.js';
import type { Precision } from '../../src/compiler/js/graph.js';
import { compiledOf } from '../support/compiled.js';
import { randomSource } from '../support/random.js';

const PARAMS = {
  y: { write: 'float64' },
  z: { write: 'float64' },
  x: { read: 'float64' },
  n: 'int32',
  counts: { write: 'int32' },
};
const HELPERS = {
  get: (v, k) => v[k],
  set: (v, k) => {
    v[k] = 1;
  },
};
const textOf = (body: string) => `(i, { y, z, x, n, counts }, { get, set }) => { ${body} }`;

function accessIn(body: string, precision: Precision = 'float64') {
  return compiledOf(PARAMS, { each: new Function(`return ${textOf(body)}`)(), helpers: HELPERS, precision })
    .access as VectorAccess[];
}

test.each([
  ['y[i] = x[i] + y.length', ['x']],
  ['y[i] += 1', ['y']],
  ['z[i] = get(y, i)', ['y']],
  ['set(y, i)', []],
  ['z[i] = (i ? x : y)[0]', ['y', 'x']],
  ['let v = x; for (let k = 0; k < n; k++) { z[k] = v[k]; v = y; }', ['y', 'x']],
  ['Atomics.exchange(counts, i, 1)', ['counts']],
])('%s may load from %j', (body, names) => {
  const access = accessIn(body);
  expect(Object.keys(PARAMS).filter((_, at) => access[at]?.mayLoad)).toEqual(names);
});

// The vector has 12 elements, as x has, and n is 4.
test.each([
  ['y[i] = 1', 12],
  ['set(y, i)', 12],
  ['if (x[i] > 0) y[i] = 1; else y[i] = 2', 12],
  ['if (x[i] > 0) { y[i] = 1; return; } y[i] = 2', 12],
  ['switch (x[i]) { case 0: y[i] = 1; break; default: y[i] = 2; }', 12],
  ['let s = 0; while (s < x[i]) { if (++s > 9) break; } y[i] = s', 12],
  ['if (i >= 3 * n) return; y[i] = 1', 12],
  ['if (i < y.length && i < x.length) y[i] = 1', 12],
  ['if (i > y.length - 1) return; y[i] = 1', 12],
  ['y[2 * i + 1] = 1; y[2 * i] = 2', 6],
  ['if (i >= x.length >> 1) return; const at = i * 2; y[at] = 1; y[at + 1] = 2', 6],
  ['for (let k = 0; k < n; k++) y[i * n + k] = 1', 3],
  ['for (let k = 0; k < 3; k += 1) { if (x[k]) { y[k + 3 * i] = 1; continue; } y[k + 3 * i] = 2; }', 4],
  ['y[i * n] = 0; for (let k = 1; k <= n - 1; ++k) y[i * n + k] = 1', 3],
  ['for (let k = 0; k < n; k++) if (i * n + k < y.length) y[i * n + k] = 1', 3],
  ['for (let k = 0; k < n; k++) { let s = 0; for (let j = 0; j < n; j++) s += x[j]; y[i * n + k] = s; }', 3],
  ['for (let k = 0; k < y.length; k++) y[k] = 1', 1],
])('%s stores every element from %i threads on', (body, threads) => {
  const [{ storesAll }] = accessIn(body);
  const answers = [threads - 1, threads, threads, threads + 5].map((each) => storesAll(each, [12, 0, 12, 4]));
  expect(answers).toEqual([false, true, true, true]);
});

test('the answer follows the arguments from launch to launch', () => {
  const [{ storesAll }] = accessIn('if (i < n) y[i] = 1');
  expect([8, 7, 8, 2 ** 32, 8.5].map((n) => storesAll(8, [8, 0, 0, n]))).toEqual([true, false, true, false, false]);
});

test.each([
  ['y[i + 9007199254740991 - 9007199254740991] = 1', 'float64'],
  ['y[i * 0.5 * 2 * 0.5] = 1', 'float64'],
  ['y[i * 1.00000001] = 1', 'float32'],
  ['y[i * -(1 - 2 * 1.00000001)] = 1', 'float32'],
] as const)('%s is not taken for y[i] in %s', (body, precision) => {
  expect(accessIn(body, precision)[0].storesAll(9, [9, 0, 0, 0])).toBe(false);
});

/** Kernels that store every element, or narrowly fail to. */
function randomBody(random: () => number): string {
  const pick = (...choices: string[]) => choices[Math.floor(random() * choices.length)];
  const width = pick('1', '1', '2', '3', 'n');
  const size = () => pick('n', 'n - 1', '2', 'y.length', 'x.length', 'x.length / 2', 'Math.min(n, 3)', 'y.length >> 1');
  const index = (k: string) =>
    random() < 0.8
      ? `i * ${width} + ${pick(k, k, k, '0', '1', '2')}`
      : pick(
          'i',
          `${k} * ${width} + i`,
          `i * ${k}`,
          `i * ${width} - ${k}`,
          `i * ${width} + 2 * ${k}`,
          `i - 1 + ${k}`,
          k,
          'm',
        );
  const test = (k: string): string =>
    pick(
      `${pick('i', 'i', k, index(k), 'n', 'm')} ${pick('<', '<=', '>', '>=')} ${pick(size(), size(), 'i')}`,
      pick('x[i] > 0.5', `x[${k}] > 0.5`, 'i % 2', 'n'),
    );
  const statement = (depth: number, k: string): string => {
    const inner = () => block(depth + 1, k);
    const counter = `k${depth}`;
    const exit = k === '0' ? 'return' : pick('return', 'break', 'continue');
    switch (depth > 2 ? 'store' : pick('store', 'store', 'store', 'if', 'else', 'exit', 'loop', 'loop', 'other')) {
      case 'store':
        return `${pick('y', 'y', 'y', 'y', 'y', 'v')}[${index(k)}] = 1;`;
      case 'if':
        return `if (${test(k)}${pick('', '', ` && ${test(k)}`, ` || ${test(k)}`)}) { ${inner()} }`;
      case 'else':
        return `if (${test(k)}) { ${inner()} } else { ${inner()} }`;
      case 'exit':
        return `if (${test(k)}) ${exit};`;
      case 'loop': {
        const head = `let ${counter} = ${pick('0', '0', '0', '1', 'i')}; ${counter} ${pick('<', '<', '<=')} ${pick(width, width, size())}`;
        return `for (${head}; ${counter} += ${pick('1', '1', '1', '2')}) { ${block(depth + 1, counter)} }`;
      }
      default:
        return pick('m++;', 'v = z;', 'z[i] = y[i];', 'z[i] = v[i];', k === '0' ? ';' : `${k}++;`);
    }
  };
  const block = (depth: number, k: string): string =>
    Array.from({ length: 1 + Math.floor(random() * 3) }, () => statement(depth, k)).join(' ');
  return `let m = i, v = y; ${block(0, '0')}`;
}

test('whatever the analysis claims of a random kernel is so when the function runs', () => {
  const random = randomSource(1);
  const below = (limit: number) => Math.floor(random() * limit);
  const claims = { storesAll: 0, neverLoads: 0 };
  for (let program = 0; program < 1000; program++) {
    const body = randomBody(random);
    const [{ mayLoad, storesAll }] = accessIn(body);
    const each = new Function(`return ${textOf(body)}`)();
    for (let launch = 0; launch < 12; launch++) {
      const [threads, n] = [below(10), below(8) - 1];
      const [y, z] = [new Float64Array(1 + below(9)).fill(-1), new Float64Array(10)];
      const x = Float64Array.from({ length: below(12) }, random);
      for (let i = 0; i < threads; i++) each(i, { y, z, x, n }, HELPERS);
      const claimsAll = storesAll(threads, [y.length, z.length, x.length, n]);
      if ((claimsAll && y.includes(-1)) || (!mayLoad && z.includes(-1)))
        expect.fail(`${body}\n${JSON.stringify({ threads, n, x: [...x], y: [...y], z: [...z] })}`);
      claims.storesAll += Number(claimsAll);
      claims.neverLoads += Number(!mayLoad);
    }
  }
  expect(Math.min(claims.storesAll, claims.neverLoads)).toBeGreaterThan(1000);
});
