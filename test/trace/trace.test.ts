// UVEC_TRACE, and `uvec report`.
import { spawnSync } from 'node:child_process';
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { runScript } from '../support/child.js';
import { accelerators, allDevices } from '../support/devices.js';

const folder = mkdtempSync(join(tmpdir(), 'uvec-trace-'));
afterAll(() => rmSync(folder, { recursive: true }));

const LABEL = 'a "quoted"\n\\ \u001b[31m label\u2028';
const eventsIn = (path: string) => JSON.parse(readFileSync(path, 'utf8'));
const report = (...args: string[]) =>
  spawnSync(process.execPath, ['dist/cli/main.js', 'report', ...args], {
    encoding: 'utf8',
    env: { ...process.env, UVEC_TRACE: args[0] },
  });

describe.each(accelerators)('the trace of a program on %s', (device) => {
  const path = join(folder, `${device}.json`);
  let events = [];

  beforeAll(async () => {
    const outcome = await runScript(
      `import { once } from 'node:events';
      import { Worker } from 'node:worker_threads';
      import { UVec } from 'uvec';
      import { addOn } from './test/support/kernels.js';
      const device = '${device}';
      const bouncing = UVec.zeros('int32', 256, { label: ${JSON.stringify(LABEL)} });
      for (let round = 0; round < 3; round++) {
        addOn(device, bouncing, 1);
        await bouncing.writeAsync(() => {});
      }
      const chunked = UVec.zeros('int32', 64, { label: 'chunked' });
      for (const chunk of chunked.split(4)) {
        addOn(device, chunk, 1);
        chunk.read(() => {});
      }
      const large = UVec.zeros('uint8', 2 ** 22, { device, label: 'large' });
      const worker = new Worker(
        \`import { parentPort, workerData } from 'node:worker_threads';
        import { UVec } from 'uvec';
        UVec.attach(workerData).read(() => { parentPort.postMessage(0); for (;;); });\`,
        { eval: true, workerData: large.share() },
      );
      await once(worker, 'message');
      await large.writeAsync(() => {}, { timeoutMs: 50 }).catch(() => {});
      await worker.terminate();
      large.view(0, 8).fill(1, { device });
      process.exit();`,
      { UVEC_TRACE: path },
    );
    expect(outcome).toEqual({ status: 0, stdout: '', stderr: '' });
    events = eventsIn(path);
  });

  test("has every thread's copies on the device's tracks, those of a killed worker too", () => {
    const { pid } = events.find(({ name, args }) => name === 'process_name' && args.name === device);
    const copies = events.filter(({ cat }) => cat === 'copy');
    expect(copies).toHaveLength(6 + 8 + 1);
    for (const copy of copies) expect(copy).toMatchObject({ ph: 'X', pid, dur: expect.any(Number) });
    expect(copies.find(({ args }) => args.label === 'large').args).toMatchObject({
      thread: 1,
      access: 'read',
      begin: 0,
      end: 2 ** 22,
    });
    expect(events).toContainEqual(expect.objectContaining({ tid: 1, args: { name: 'worker 1' } }));
  });

  test('has one clock, and the work that was queued last', () => {
    const launches = events.filter(({ cat }) => cat === 'launch').sort((a, b) => a.ts - b.ts);
    expect(launches.map(({ name }) => name)).toEqual([...Array(7).fill('add'), 'zeros', 'fill']);
    const [begun, ended] = events.filter(({ name }) => name === 'wait for a lease');
    expect([begun.ph, ended.ph, ended.id]).toEqual(['b', 'e', begun.id]);
    expect(begun.ts).toBeGreaterThan(launches[0].ts);
    expect(ended.ts).toBeLessThan(launches[8].ts);
  });

  test('is summed up by uvec report', () => {
    const { totals, copiers, waits, bouncers } = JSON.parse(report(path, '--json', '--top=50').stdout);
    expect(totals).toMatchObject({ copies: { count: 15, bytes: 2 ** 22 + 6 * 1024 + 8 * 64 }, launches: 9 });
    expect(copiers[0]).toMatchObject({ label: 'large', access: 'read', count: 1 });
    expect(waits).toContainEqual(expect.objectContaining({ label: 'large', reason: 'lease' }));
    expect(waits.map(({ ms }) => ms)).toEqual(waits.map(({ ms }) => ms).sort((a, b) => b - a));
    expect(bouncers).toMatchObject([{ label: LABEL, returns: 5, bytes: 5 * 1024, devices: ['cpu', device].sort() }]);

    const { status, stdout } = report(path);
    expect(status).toBe(0);
    expect(stdout).toContain('a "quoted"\\u{a}\\ \\u{1b}[31m label');
    expect(stdout).toMatch(/4\.0 MiB +1 .* large/);
  });
});

test.each(allDevices)('uvec report lists the kernels on %s by their time', async (device) => {
  const path = join(folder, `kernels-${device}.json`);
  await runScript(
    `import { kernel, UVec } from 'uvec';
    const each = (i, { y, n }) => { for (let k = 0; k < n; k++) y[i] = Math.sin(y[i] + k); };
    const [quick, slow] = ['quick', 'slow'].map((name) => kernel({ name, params: { y: { write: 'float64' }, n: 'int32' }, each }));
    const [y, shape] = [UVec.zeros('float64', 64), { device: '${device}', threads: 64 }];
    await Promise.all([quick, slow].map((one) => one.compile(shape.device)));
    await slow.launchAsync({ y, n: 500000 }, shape);
    for (let round = 0; round < 3; round++) quick.launch({ y, n: 1 }, shape);
    y.get(0);`,
    { UVEC_TRACE: path },
  );
  const { kernels } = JSON.parse(report(path, '--json').stdout);
  expect(kernels).toMatchObject([
    { kernel: 'slow', device, count: 1 },
    { kernel: 'quick', device, count: 3 },
  ]);
  expect(report(path).stdout).toMatch(/Kernels by time\n.*\n.* ms +1 .* slow/);
});

test('a child process writes a trace of its own', async () => {
  const own = mkdtempSync(join(folder, 'family-'));
  const { stdout } = await runScript(
    `import { spawnSync } from 'node:child_process';
    import 'uvec';
    console.log(spawnSync(process.execPath, ['--input-type=module', '--eval', 'import "uvec"']).pid);`,
    { UVEC_TRACE: join(own, 'trace.json') },
  );
  expect(readdirSync(own).sort()).toEqual([`trace.${stdout.trim()}.json`, 'trace.json']);
});

test('%p in the name is the process, and a frozen Error costs only the site', async () => {
  const script = `import { UVec } from 'uvec'; UVec.zeros('int32', 1, { device: 'emu:0' }).get(0); console.log(process.pid);`;
  const env = { UVEC_TRACE: join(folder, 'of-%p.json'), NODE_OPTIONS: '--frozen-intrinsics' };
  const { stdout } = await runScript(script, env);
  expect(eventsIn(join(folder, `of-${stdout.trim()}.json`))).toContainEqual(expect.objectContaining({ cat: 'copy' }));
});

test('a trace that cannot be written is refused at the import', async () => {
  const { stderr } = await runScript(`import 'uvec';`, { UVEC_TRACE: join(folder, 'absent', 'trace.json') });
  expect(stderr).toMatch(/ERR_UVEC_ARGUMENT: UVEC_TRACE names .*absent.*no such file/i);
});

test.each([
  ['other JSON', '{}', 2, /not a trace/],
  ['damage', '[\n{"ph":"M"},\n{"cat":"copy"},\n]\n', 2, /line 3 .* is damaged/],
  ['a last line that is cut short', '[\n{"ph":"M"},\n{"cat":"co', 0, /^$/],
])('uvec report meets %s', (_, text, status, message) => {
  const path = join(folder, 'odd.json');
  writeFileSync(path, text);
  expect(report(path)).toMatchObject({ status, stderr: expect.stringMatching(message) });
});
