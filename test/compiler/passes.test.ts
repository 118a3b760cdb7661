// What the passes make of some kernels. The random programs show that they keep the meaning.
import { expect, test } from 'vitest';
import { Builder, Target } from '../../src/compiler/ir/builder.js';
import { flatten } from '../../src/compiler/ir/ir.js';
import { verify } from '../../src/compiler/ir/verify.js';
import { compiledOf, finished, variantOf } from '../support/compiled.js';
import { definitionOf } from '../support/each.js';

const PARAMS = { x: { read: 'float32' }, y: { write: 'float32' }, n: 'int32' } as const;
const compiled = (body: string) => compiledOf(PARAMS, definitionOf(PARAMS, body));

/** The instructions that a GPU gets, without the copy with guards if that has loops. */
function instructionsOf(body: string) {
  const [one, stages] = [compiled(body), []];
  one.inspect = (kernel) => stages.push(kernel);
  finished(one.ptx(one.variants.usual('gpu'), 'k', () => ''));
  const { body: all } = stages.at(-1);
  const guarded = all.find(({ kind }) => kind === 'jump')?.to;
  return flatten(all.slice(0, all.some(({ style }) => style === 'cold') ? all.indexOf(guarded) : undefined)).filter(
    ({ kind }) => kind === 'value',
  );
}

const unguardedLoads = (body: string) =>
  instructionsOf(body).filter(({ op, inputs }) => op === 'load' && inputs[1].op === 'constant');

test('a counted loop is unrolled, and its loads need no guards', () => {
  expect(
    unguardedLoads('let s = 0; for (let k = 0; k < n; k++) s += x[i * n + k]; y[i] = s;').map(({ number }) => number),
  ).toEqual([0, 1, 2, 3, 4, 5, 6, 7, 0]);
  expect(
    unguardedLoads(
      'let s = 0; for (let r = 0; r < 3; r++) for (let k = 0; k < 3; k++) s += x[i + r * n + k]; y[i] = s;',
    ),
  ).toHaveLength(9);
});

test.each([
  'for (let k = 0; k < n; k++) y[i] = x[x[k]];',
  'for (let k = 0; k < y[0]; k++) y[i] = x[k];',
  'for (let k = 0; k < n; k++) k += x[k];',
  'for (let k = 0; k < n; k += -1) y[i] = x[k];',
])('%s keeps its guards', (body) => {
  const loads = instructionsOf(body).filter(({ op, depth }) => op === 'load' && depth > 1);
  expect(loads.filter(({ inputs }) => inputs[1].op !== 'constant').length).toBeGreaterThanOrEqual(
    Math.ceil(loads.length / 2),
  );
});

test('what a loop does not change is computed ahead of it, and nothing twice', () => {
  const all = instructionsOf('const a = x[i]; for (let k = 0; x[k] > 0; k++) y[i] = Math.sqrt(a) + Math.sqrt(a) * k;');
  expect(all.filter(({ op }) => op === 'sqrt').map(({ depth }) => depth)).toEqual([1]);
  expect(
    instructionsOf('y[i] = x[i] * x[i] ** 3; y[i] = x[i];')
      .map(({ op }) => op)
      .filter((op) => op === 'load' || op === 'call'),
  ).toEqual(['load', 'load']);
});

test('a local array stays in registers unless an index varies', () => {
  const isInMemory = (index: string) =>
    instructionsOf(
      `const t = new Float32Array(32); for (let k = 0; k < 32; k++) t[k] = k * i; y[i] = t[${index}];`,
    ).some(({ memory }) => memory?.space === 'local');
  expect(['7', 'n'].map(isInMemory)).toEqual([false, true]);
});

test('on the CPU, a batch that keeps to a row gathers nothing', () => {
  const one = compiled('y[i] = x[Math.floor(i / n)] + x[i % n] + x[i - (i % n)];');
  const gathers = (hasWideRows: boolean) =>
    finished(one.bytecode({ ...one.variants.usual('cpu'), hasWideRows })).names.filter((name) =>
      /^load.*m[wd]/.test(name),
    );
  expect([gathers(false).length > 0, gathers(true)]).toEqual([true, []]);
});

test('batches keep to rows only where that saves more than their empty lanes cost', () => {
  const keepsToRows = (body: string, n: number) => variantOf(compiled(body), { x: [], y: [], n }, 4096).hasWideRows;
  const [light, heavy] = ['y[i] = x[i % n]', 'let s = x[i % n]; for (let k = 0; k < 99; k++) s = s * s + i; y[i] = s'];
  expect([3, 16, 64].map((n) => keepsToRows(light, n))).toEqual([false, true, true]);
  expect([3, 16, 64].map((n) => keepsToRows(heavy, n))).toEqual([false, false, true]);
});

test.each([
  [/add of i32, f32/, (code: Builder, i) => code.effect('store', [code.apply('add', i, code.convert('f32', i))])],
  [/no label ahead/, (code: Builder, i) => code.jump(new Target(), [], code.apply('lt', i, code.constant('i32', 1)))],
  [
    /not defined/,
    (code: Builder, i) => {
      const end = new Target();
      code.jump(end, [], code.apply('lt', i, code.constant('i32', 1)));
      const onOnePath = code.apply('neg', i);
      code.jump(end, []);
      code.place(end);
      code.apply('abs', onOnePath);
    },
  ],
])('the verifier finds %s', (message, build) => {
  const code = new Builder();
  build(code, code.make('index', 'i32', []));
  expect(() => verify(code.finish())).toThrow(message);
});
