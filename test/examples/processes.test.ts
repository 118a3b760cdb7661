// The examples of several processes.
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { get } from 'node:http';
import { json } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { describe, expect, onTestFinished, test } from 'vitest';
import { accelerators, gpus } from '../support/devices.js';

const TIMEOUT_MS = 120_000;
const mainOf = (name) => fileURLToPath(new URL(`../../dist/examples/${name}/main.js`, import.meta.url));
const run = (name, env) =>
  spawnSync(process.execPath, [mainOf(name)], {
    encoding: 'utf8',
    env: { ...process.env, ...env },
    timeout: TIMEOUT_MS,
  });

describe('the example', { timeout: 2 * TIMEOUT_MS }, () => {
  test.each(accelerators)('service goes on answering on %s when a worker faults or is killed', async (device) => {
    const service = spawn(process.execPath, [mainOf('service'), '--port=0', '--workers=2'], {
      env: { ...process.env, UVEC_DEVICE: device },
      stdio: ['ignore', 'pipe', 'inherit'],
    });
    const exited = once(service, 'exit');
    onTestFinished(() => void service.kill());
    let output = '';
    service.stdout.on('data', (text) => {
      output += text;
    });
    const workers = () => [...output.matchAll(/Worker (\d+) serves (\S+)=7/g)];
    const started = (count) => expect.poll(workers, { timeout: 60_000 }).toHaveLength(count);
    const ask = async (query) =>
      json((await once(get(`${workers()[0][2]}=${query}`, { agent: false }), 'response'))[0]);
    const rowsFor = async (query) => (await ask(query)).matches.map(({ row }) => row);
    const expectRight = async (document) => {
      const answer = await ask(document);
      expect(answer).toMatchObject({ matches: [{ row: document }] });
      return answer.worker;
    };

    await started(2);
    const [first, second] = workers().map(([, pid]) => Number(pid));
    expect(new Set([await expectRight(1), await expectRight(2)])).toEqual(new Set([first, second]));
    // Document 31 is the last on shelf 1, and those from 4096 are appended.
    expect(await rowsFor('30&count=3&shelf=1')).toEqual([30, 31, expect.not.closeTo(32)]);
    await expect.poll(() => rowsFor('4200&count=2'), { timeout: 60_000 }).toEqual([4200, 4201]);
    process.kill(first, 'SIGUSR2');
    for (let document = 0; workers().length < 3; document++) await expectRight(document % 4096);
    process.kill(second, 'SIGKILL');
    await expect.poll(() => output, { timeout: 20_000 }).toContain(`Worker ${second} has ended`);
    expect([first, second]).not.toContain(await expectRight(4095));
    await started(4);
    service.kill();
    expect(await exited).toEqual([0, null]);
  });

  for (const device of gpus) {
    test.each(['cpu', device])('in which PyTorch fills a vector is right on %s', (UVEC_DEVICE) => {
      const { status, stdout, stderr } = run('pytorch', { UVEC_DEVICE });
      expect([status, stdout], stderr).toEqual([
        0,
        `On ${UVEC_DEVICE}, 1000 of 1000 rows have the right class, with probability 0.451\n`,
      ]);
    });

    test(`of NCCL adds up two ranks' vectors on ${device}`, () => {
      const folder = spawnSync('python3', ['-c', 'import nvidia.nccl; print(*nvidia.nccl.__path__)'], {
        encoding: 'utf8',
      }).stdout.trim();
      const { status, stdout, stderr } = run('nccl', {
        UVEC_DEVICE: device,
        ...(folder && { NCCL_LIBRARY: `${folder}/lib/libnccl.so.2` }),
      });
      expect(status, stdout + stderr).toBe(0);
      for (const rank of [0, 1]) expect(stdout).toContain(`Rank ${rank}: 1048576 of 1048576 sums are right`);
    });
  }

  test('of NCCL says that it needs a GPU', () => {
    expect(run('nccl', { UVEC_DEVICE: 'cpu' })).toMatchObject({
      status: 2,
      stderr: expect.stringContaining('a real GPU'),
    });
  });
});
