// `each` kernels among the rest of the library, and among users' tools.
import { execFileSync } from 'node:child_process';
import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { transformSync } from 'esbuild';
import { kernel, record, Stream, UVec } from 'uvec';
import { describe, expect, onTestFinished, test } from 'vitest';
import { inChild } from '../support/child.js';
import { accelerators, allDevices, gpus } from '../support/devices.js';
import { fromText } from '../support/each.js';
import { forms, refusal } from '../support/expect.js';
import { interpret } from '../support/ptx-interpreter.js';
import { inWorkers } from '../support/threads.js';
import { contents, counting, owned, range } from '../support/vectors.js';

const count = kernel({
  name: 'count',
  params: { calls: { write: 'uint32' }, seen: { write: 'uint8' } },
  each(i, { calls, seen }) {
    Atomics.add(calls, 0, 1);
    seen[i]++;
  },
});

const addLength = kernel({
  name: 'addLength',
  params: { x: { write: 'int32' } },
  each(i, { x }) {
    x[i] += x.length;
  },
});

describe.each(allDevices)('on %s', (device) => {
  describe.each(forms)('%s', (_, call) => {
    test.each([0, 1, 257, 3_000_017])('%i threads make exactly that many calls', async (threads) => {
      const [calls, seen] = [UVec.zeros('uint32', 1), owned(UVec.zeros('uint8', threads + 300))];
      await call(count, 'launch', { calls, seen }, { device, threads });
      await call(count, 'launch', { calls, seen }, { device, threads, block: 33 });
      expect(calls.get(0)).toBe(2 * threads);
      expect(seen.read((xs) => xs.findIndex((times, i) => times !== (i < threads ? 2 : 0)))).toBe(-1);
    });
  });

  test('without threads, what would be overwritten is left as it is', () => {
    const y = counting(3, 'emu:1');
    fromText({ y: { overwrite: 'int32' } }, 'y[i] = 9;').launch({ y }, { device, threads: 0 });
    expect(contents(y)).toEqual([0, 1, 2]);
  });

  test('repeated launches follow their threads and their vectors, and a grid is refused', () => {
    const x = UVec.zeros('int32', 2, { device });
    for (const threads of [1, 1, 2, 2, 1]) addLength.launch({ x }, { threads, device });
    expect(() => addLength.launch({ x }, { grid: 1, block: 2, device })).toThrow(refusal('ARGUMENT'));
    x.append([0]);
    for (const threads of [1, 3]) addLength.launch({ x }, { threads, device });
    expect(contents(x)).toEqual([16, 7, 3]);
  });

  test('one vector may be read and written under two names', () => {
    const x = counting(3);
    const body = 'const before = from[i]; to[i] = 10; to[i] = from[i] + before;';
    fromText({ from: { read: 'int32' }, to: { write: 'int32' } }, body).launch(
      { from: x, to: x },
      { device, threads: 3 },
    );
    expect(contents(x)).toEqual([10, 11, 12]);
  });

  test('it runs on a stream, and in a graph whose vector grows', () => {
    const [x, stream] = [UVec.zeros('int32', 2), owned(new Stream(device))];
    addLength.launch({ x }, { threads: 2, stream });
    const graph = owned(record(device, () => addLength.launch({ x }, { threads: 3 })));
    graph.run({ times: 2 });
    x.resize(4);
    graph.run({ stream });
    expect(contents(x)).toEqual([10, 10, 4, 0]);
  });

  test('workers launch it side by side', async () => {
    const x = UVec.zeros('int32', 100, { device });
    await inWorkers(
      3,
      ({ kernel, UVec }, { handle, device }) => {
        const add = kernel({ name: 'add', params: { x: { write: 'int32' } }, each: (i, { x }) => void x[i]++ });
        const x = UVec.attach(handle);
        for (let round = 0; round < 50; round++) add.launch({ x }, { device, threads: x.length });
      },
      { handle: x.share(), device },
    );
    expect(new Set(contents(x))).toEqual(new Set([150]));
  });

  test('it shows in the trace under its name', async () => {
    const name = new Promise((resolve) => {
      const listener = ({ kernel }) => resolve(kernel);
      subscribe('uvec:launch', listener);
      onTestFinished(() => void unsubscribe('uvec:launch', listener));
    });
    addLength.launch({ x: counting(2) }, { device, threads: 2 });
    expect(await name).toBe('addLength');
  });

  test("a kernel and its parameters may have the names of PTX's words", () => {
    const [reg, calls] = [counting(2), UVec.zeros('int32', 2)];
    const params = { reg: { read: 'int32' }, calls: { write: 'int32' }, WARP_SZ: 'int32' } as const;
    for (const name of ['ret', 'WARP_SZ', '_'])
      fromText(params, 'calls[i] += reg[i] + WARP_SZ;', { name }).launch(
        { reg, calls, WARP_SZ: 1 },
        { device, threads: 2 },
      );
    expect(contents(calls)).toEqual([3, 6]);
  });

  test('compile() and check() need no NVRTC', async () => {
    await expect(Promise.all([addLength.compile(device), addLength.check()])).resolves.toHaveLength(2);
  });
});

test.each(gpus)('over 2³² threads on %s make exactly that many calls, and reach elements past 2³²', (device) => {
  const threads = 2 ** 32 + 257;
  const [seen, groups] = [
    owned(UVec.zeros('uint8', threads + 5, { device })),
    UVec.zeros('uint32', 2 ** 16, { device }),
  ];
  const params = { seen: { write: 'uint8' }, groups: { write: 'uint32' } } as const;
  fromText(params, 'seen[i]++; Atomics.add(groups, i % 65536, 1);').launch({ seen, groups }, { threads });
  expect(groups.toTypedArray().reduce((a, b) => a + b)).toBe(threads);
  expect([...seen.view(threads - 2).toTypedArray(), seen.get(0)]).toEqual([1, 1, 0, 0, 0, 0, 0, 1]);
});

test.each([
  { source: '' },
  { ptx: '' },
  { cpu() {} },
  { each: 'text' },
  { helpers: { one: 1 } },
  { helpers: [] },
  { precision: 'half' },
  { name: 'a; b' },
  { name: 'scale<float>' },
])('the definition %o is refused', (rest) => {
  expect(() => fromText({}, '', rest)).toThrow(refusal('ARGUMENT'));
});

test('the compiler and its parser are loaded by the first each kernel', async () => {
  const loaded = await inChild(({ kernel, load }) => {
    const session = new (load('node:inspector').Session)();
    let count = 0;
    session.connect();
    session.on('Debugger.scriptParsed', ({ params }) => {
      count += /acorn|compiler/.test(params.url);
    });
    session.post('Debugger.enable');
    const before = count;
    for (const name of ['first', 'second']) kernel({ name, params: {}, each() {} });
    return [before, count];
  });
  expect(loaded).toEqual([0, 1]);
});

describe("after users' tools", () => {
  const SOURCE = `
    const clampAt = (values: Int32Array, index: number): number => (index < 0 ? 0 : (values[index] ?? 100));
    result.definition = {
      helpers: { clampAt },
      each(i: number, { x, y }: Record<string, Int32Array>, { clampAt }: any): void {
        const weights = new Float64Array([1, 2 ** 2, 1]);
        let total = 0, done = false, last: number | undefined = undefined;
        search: for (let k = -1; true; k++) {
          switch (k) { case 2: done = true; break search; default: total += weights[k + 1] * clampAt(x, i + k); }
          last ??= k;
        }
        if (done && total < Infinity) y[i] = total + last!; else y[i] = NaN;
      },
    };`;
  const transformed = (options: object) => transformSync(SOURCE, { loader: 'ts', ...options }).code;
  const TOOLS = {
    'a minifier': () => transformed({ minify: true }),
    'a minifier for an old target': () => transformed({ minify: true, target: 'es2015' }),
    'tsx, which keeps names': () => transformed({ keepNames: true, minifyWhitespace: true }),
  };

  test.each(Object.entries(TOOLS))('a kernel gives the same after %s', (_, tool) => {
    const result = { definition: undefined };
    new Function('result', tool())(result);
    const params = { x: { read: 'int32' }, y: { write: 'int32' } } as const;
    const smooth = kernel({ name: 'smooth', params, ...result.definition });
    const args = { x: Int32Array.of(1, 2, 3), y: new Int32Array(3) };
    expect([...interpret({ definition: result.definition, params, args }, 3).y]).toEqual([5, 11, 113]);
    for (const device of accelerators) {
      const y = UVec.zeros('int32', 3);
      smooth.launch({ x: UVec.from(args.x), y }, { device, threads: 3 });
      expect(contents(y)).toEqual([5, 11, 113]);
    }
  });

  test('tsx itself runs an example', () => {
    const script =
      "import('./examples/mandelbrot/mandelbrot.ts').then(({ mandelbrot }) => process.stdout.write(mandelbrot.ptx))";
    const ptx = (...args: string[]) => execFileSync(process.execPath, args, { encoding: 'utf8' });
    expect(ptx('--import=tsx', '-e', script)).toBe(ptx('-e', script.replace('./', './dist/').replace('.ts', '.js')));
  });
});

describe.each(['cpu', 'emu:0'])('under UVEC_CHECK=1 on %s', (device) => {
  const CHECK = { UVEC_CHECK: '1' };

  test('calls are made once each, and not in order', async () => {
    const orders = await inChild(
      ({ kernel, UVec }, device) => {
        const note = kernel({
          name: 'note',
          params: { next: { write: 'int32' }, order: { write: 'int32' } },
          helpers: { take: (next) => Atomics.add(next, 0, 1) },
          each(i, { next, order }, { take }) {
            order[take(next)] = i;
          },
        });
        return [1, 2, 12, 100].map((threads) => {
          const order = UVec.zeros('int32', threads);
          note.launch({ next: UVec.zeros('int32', 1), order }, { device, threads });
          return [...order];
        });
      },
      device,
      CHECK,
    );
    for (const order of orders) expect(order.toSorted((a, b) => a - b)).toEqual(range(0, order.length));
    for (const order of orders.slice(1)) expect(order).not.toEqual(range(0, order.length));
  });

  test('an index out of bounds is an error that names it', async () => {
    const messages = await inChild(
      ({ kernel, UVec, messageOf }, device) => {
        const bodies = [
          'x[0] = x[x.length - 1]',
          'x[2]',
          'x[-1] = 0',
          'x[0.5]',
          'Atomics.add(x, 2, 1)',
          'new Int8Array(1)[1]',
        ];
        const launch = (body) =>
          kernel({ name: 'k', params: { x: { write: 'int32' } }, each: new Function('i', '{ x }', body) }).launch(
            { x: UVec.zeros('int32', 2) },
            { device, threads: 1 },
          );
        return Promise.all(bodies.map((body) => messageOf(() => launch(body))));
      },
      device,
      CHECK,
    );
    expect(messages).toEqual([
      'no error',
      ...[2, -1, 0.5, 2].map((index) => `ERR_UVEC_RANGE: kernel k uses index ${index} of x, which has 2 elements.`),
      expect.stringMatching(/^ERR_UVEC_RANGE: .* of a local Int8Array/),
    ]);
  });
});
