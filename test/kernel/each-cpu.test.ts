// Compiled `each` kernels on the CPU and the emulator: their threads, their end, and debugging them.
import { setTimeout } from 'node:timers/promises';
import { record, synchronizeAsync, UVec } from 'uvec';
import { UVecPool } from 'uvec/piscina';
import { describe, expect, onTestFinished, test } from 'vitest';
import { inChild, runScript } from '../support/child.js';
import { allDevices } from '../support/devices.js';
import { fromText } from '../support/each.js';
import { refusal } from '../support/expect.js';
import { newGate, newGated } from '../support/gate.js';
import { PATIENCE, POOL_TASKS } from '../support/pool.js';
import { signal } from '../support/signals.js';
import { sourceOf } from '../support/start-worker.js';
import { testOnLinux } from '../support/system.js';
import { inWorkers, spawn } from '../support/threads.js';
import { contents, owned } from '../support/vectors.js';

const gated = newGated();
const THREADS = 1000;
/** Longer than a thread's queued kernels may outlast it. */
const PAST_GRACE_MS = 1300;

function gateOn(device) {
  const made = newGate(device);
  onTestFinished(made.open);
  return { ...made, y: owned(UVec.zeros('int32', THREADS, { device })) };
}

describe.each(['cpu', 'emu:0'] as const)('on %s', (device) => {
  test.each(['a launch', 'a graph'])(
    'the event loop turns during %s, and a signal ends the wait for it',
    async (form) => {
      const { gate, y, hasBegun, open } = gateOn(device);
      const shape = { device, threads: THREADS };
      if (form === 'a launch') await gated.launchAsync({ gate, y }, shape);
      else await owned(record(device, () => gated.launch({ gate, y }, shape))).runAsync();
      await expect.poll(hasBegun, PATIENCE).toBe(true);
      await expect(y.toTypedArrayAsync({ signal: AbortSignal.timeout(5) })).rejects.toThrow(/abort/i);
      open();
      expect(new Set(await y.toTypedArrayAsync())).toEqual(new Set([2]));
    },
  );

  test('a launch that repeats a blocking one does not block', async () => {
    const { gate, y, open, close } = gateOn(device);
    const [args, shape] = [
      { gate, y },
      { device, threads: THREADS },
    ];
    open();
    for (let round = 0; round < 3; round++) gated.launch(args, shape);
    for (let round = 0; round < 2; round++) {
      await synchronizeAsync(device);
      close();
      await gated.launchAsync(args, shape);
      open();
    }
    expect(y.get(0)).toBe(2);
  });

  const launchInWorker = ({ gate, y }, method: string, stays: boolean) => {
    const launched = signal();
    const thread = spawn(
      async ({ UVec, newGated, raise, signal, waitFor }, { gate, y, device, method, launched, stays }) => {
        await newGated()[method]({ gate: UVec.attach(gate), y: UVec.attach(y) }, { device, threads: 1000 });
        raise(launched);
        if (stays) waitFor(signal());
      },
      { gate: gate.share(), y: y.share(), device, method, launched, stays },
    );
    return { ...thread, launched };
  };

  test.each(['launch', 'launchAsync'])(
    'a worker that is terminated stops the kernel of its %s, and poisons what that writes',
    async (method) => {
      const made = gateOn(device);
      const { worker } = launchInWorker(made, method, true);
      await expect.poll(made.hasBegun, PATIENCE).toBe(true);
      await worker.terminate();
      await expect(made.y.toTypedArrayAsync()).rejects.toEqual(refusal('POISONED'));
      made.y.fill(7);
      expect(made.y.get(THREADS - 1)).toBe(7);
    },
  );

  test('nothing is computed from what a stopped kernel has half written', async () => {
    const made = gateOn(device);
    const { worker, until, launched } = launchInWorker(made, 'launchAsync', true);
    await until(launched);
    const copy = UVec.zeros('int32', THREADS, { device });
    const copying = expect(copy.copyFromAsync(made.y, { device })).rejects.toEqual(refusal('POISONED'));
    await worker.terminate();
    await copying;
    expect(copy.get(0)).toBe(0);
  });

  test('the kernel of a worker that ends by itself runs to its end', async () => {
    const made = gateOn(device);
    await launchInWorker(made, 'launchAsync', false).result;
    await setTimeout(PAST_GRACE_MS);
    made.open();
    expect(new Set(await made.y.toTypedArrayAsync())).toEqual(new Set([2]));
  });

  test('many threads launch long kernels at once, and each gets its own result', async () => {
    const totals = await inWorkers(
      6,
      ({ kernel, UVec }, { index, device }) => {
        const each = new Function(
          'i',
          '{ y, n }',
          'let s = 0; for (let k = 0; k < n; k++) s += (i + k) & 3; y[i] += s;',
        );
        const sums = kernel({ name: 'sums', params: { y: { write: 'int32' }, n: 'int32' }, each });
        const y = UVec.zeros('int32', 20_001);
        for (let round = 0; round < 20; round++) sums.launch({ y, n: 40 * (index + 1) }, { device, threads: y.length });
        return [...new Set(y)];
      },
      { device },
    );
    expect(totals).toEqual([1, 2, 3, 4, 5, 6].map((times) => [20 * 60 * times]));
  });

  test('a kernel with console.log or debugger runs as the function itself, and throws where JavaScript does', async () => {
    const { stdout } = await runScript(`
      import { kernel, UVec } from 'uvec';
      const label = 'call';
      const logging = kernel({ name: 'logging', params: { y: { write: 'int32' } }, each(i, { y }) { console.log(\`\${label} \${i}\`, { y: y[i] }); y[i] = 5; } });
      const stopping = kernel({ name: 'stopping', params: { y: { write: 'int32' } }, each: function mine(i, { y }) { debugger; Atomics.add(y, 9, 1); } });
      const y = UVec.zeros('int32', 2);
      for (let round = 0; round < 2; round++) logging.launch({ y }, { device: '${device}', threads: 1 });
      try { stopping.launch({ y }, { device: '${device}', threads: 1 }); } catch (error) { console.log(error.name, error.stack.includes('at mine')); }`);
    expect(stdout.split('\n')).toEqual(['call 0 { y: 0 }', 'call 0 { y: 5 }', 'RangeError true', '']);
  });

  test('every kernel runs as the function itself while an inspector is open', async () => {
    const messages = await inChild(async ({ kernel, record, UVec, load, messageOf }, device) => {
      const past = kernel({
        name: 'past',
        params: { y: { write: 'int32' } },
        each: new Function('i', '{ y }', 'Atomics.add(y, 9, 1)'),
      });
      const [y, inspector, all] = [UVec.zeros('int32', 2), load('node:inspector'), []];
      const launch = () => past.launch({ y }, { device, threads: 1 });
      const graph = record(device, launch);
      for (const change of [() => {}, () => {}, () => inspector.open(0), () => inspector.close()]) {
        change();
        y.clearPoison();
        all.push([await messageOf(launch), await messageOf(() => graph.run())]);
      }
      return all;
    }, device);
    expect(messages).toEqual(
      ['no error', 'no error', expect.stringMatching(/index/), 'no error'].map((each) => [each, each]),
    );
  });
});

test('a launch does not wait behind many long ones', async () => {
  const gates = Array.from({ length: 70 }, () => gateOn('cpu'));
  for (const { gate, y } of gates) await gated.launchAsync({ gate, y }, { device: 'cpu', threads: THREADS });
  try {
    await expect.poll(gates[69].hasBegun, PATIENCE).toBe(true);
  } finally {
    for (const { open } of gates) open();
  }
});

test("a pool's thread may end while the kernel of a finished task runs", async () => {
  const { gate, y, open } = gateOn('cpu');
  const pool = new UVecPool({ filename: POOL_TASKS, maxThreads: 1, execArgv: [] });
  const source = sourceOf(({ newGated }, args) => newGated().launchAsync(args, { device: 'cpu', threads: 1000 }));
  await pool.run({ source, args: { gate, y } }, { name: 'call' });
  await pool.destroy();
  await setTimeout(PAST_GRACE_MS);
  open();
  expect(new Set(await y.toTypedArrayAsync())).toEqual(new Set([2]));
});

testOnLinux('a small launch starts no thread, and a large one calls helpers if there are cores', async () => {
  const [small, large, cores] = await inChild(({ kernel, UVec, load }) => {
    const { readdirSync, readFileSync } = load('node:fs');
    const ours = () =>
      readdirSync('/proc/self/task').filter((id) => readFileSync(`/proc/self/task/${id}/comm`, 'utf8') === 'uvec\n')
        .length;
    const each = new Function('i', '{ y }', 'y[i] = i / 3');
    const [thirds, y] = [
      kernel({ name: 'thirds', params: { y: { write: 'float32' } }, each }),
      UVec.zeros('float32', 100),
    ];
    const before = ours();
    const counts = [100, 2 ** 26].map((threads) => {
      for (let round = 0; round < 3; round++) thirds.launch({ y }, { device: 'cpu', threads });
      return ours() - before;
    });
    return [...counts, load('node:os').availableParallelism()];
  });
  expect([small, large > 0]).toEqual([0, cores > 1]);
});

// It takes minutes under the thread sanitizer.
test.skipIf(process.env.TSAN_OPTIONS)('calls past 2³² are made on the CPU', { timeout: 120_000 }, () => {
  const y = UVec.zeros('float64', 3);
  fromText({ y: { write: 'float64' } }, 'y[i - 2 ** 32] = i;').launch({ y }, { device: 'cpu', threads: 2 ** 32 + 2 });
  expect(contents(y)).toEqual([2 ** 32, 2 ** 32 + 1, 0]);
});

test('the addon forgets the code of a kernel that has been collected', async () => {
  const forgotten = await inChild(async ({ kernel, UVec, native }) => {
    const [ids, { forgetProgram }] = [[], native.kernels];
    native.kernels.forgetProgram = (id) => forgetProgram(ids[ids.push(id) - 1]);
    const y = UVec.zeros('int32', 1);
    for (let made = 0; made < 10; made++)
      kernel({ name: 'k', params: { y: { write: 'int32' } }, each: new Function('i', '{ y }', 'y[i]++') }).launch(
        { y },
        { device: 'cpu', threads: 1 },
      );
    for (let tries = 0; ids.length < 8 && tries < 500; tries++)
      await new Promise((resolve) => globalThis.setTimeout(resolve, 5, gc()));
    return ids.length;
  });
  expect(forgotten).toBeGreaterThanOrEqual(8);
});

describe.each(allDevices)('on %s', (device) => {
  test('the event loop turns while a large kernel is compiled for an async launch', async () => {
    const body = `let s = 0; ${'for (let k = 0; k < n; k++) s += x[k];'.repeat(100)} y[i] = s;`;
    const long = fromText({ x: { read: 'float32' }, y: { write: 'float32' }, n: 'int32' }, body);
    const [x, y, controller] = [UVec.full('float32', 4, 1), UVec.zeros('float32', 1), new AbortController()];
    setImmediate(() => controller.abort());
    const launch = (options?: object) => long.launchAsync({ x, y, n: 4 }, { device, threads: 1, ...options });
    await expect(launch({ signal: controller.signal })).rejects.toThrow(/abort/i);
    await Promise.all([launch(), launch()]);
    expect(y.get(0)).toBe(400);
  });

  test('console.log and debugger change no result', () => {
    const y = UVec.zeros('int32', 2);
    fromText({ y: { write: 'int32' } }, 'debugger; i > 5 && console.log("never", y); y[i] = i + 1;').launch(
      { y },
      { device, threads: 2 },
    );
    expect(contents(y)).toEqual([1, 2]);
  });

  test('repeated launches, and a graph, get the variant that their arguments need', () => {
    const shifted = fromText({ y: { write: 'float64' }, n: 'int32' }, 'y[i] = (i + 1) * n + (i % n);');
    const [y, shape] = [UVec.zeros('float64', 30, { device }), { device, threads: 30 }];
    for (const n of [2, 2, 2, -7, -7, 20, 20, 2 ** 31 - 1, 3]) {
      shifted.launch({ y, n }, shape);
      expect(y.get(29)).toBe(30 * n + (29 % n));
      owned(record(device, () => shifted.launch({ y, n: -n }, shape))).run();
      expect(y.get(29)).toBe(30 * -n + (29 % n));
    }
    for (const n of [2, 2, 2, -7]) shifted.launch({ y, n }, shape);
    expect(y.get(29)).toBe(-209);
  });
});
