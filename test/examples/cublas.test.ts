import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { gpus } from '../support/devices.js';

const MAIN = fileURLToPath(new URL('../../dist/examples/cublas/main.js', import.meta.url));
const TIMEOUT_MS = 120_000;

function start(env: NodeJS.ProcessEnv) {
  return spawnSync(process.execPath, [MAIN], {
    encoding: 'utf8',
    env: { ...process.env, ...env },
    timeout: TIMEOUT_MS,
  });
}

for (const device of gpus) {
  test(`cuBLAS on ${device} gives the CPU's product, and each byte moves once`, { timeout: 2 * TIMEOUT_MS }, () => {
    const { status, stdout, stderr } = start({ UVEC_DEVICE: device });
    expect(status, stdout + stderr).toBe(0);
    expect(stdout).toContain("\n98304 of 98304 elements equal the CPU's\n");
    expect(stdout).toContain('\n1310720 bytes uploaded, 393216 downloaded\n');
  });
}

test('without a GPU, the cuBLAS example says that it needs one', () => {
  expect(start({ UVEC_DEVICE: undefined, CUDA_VISIBLE_DEVICES: '-1' })).toMatchObject({
    status: 2,
    stdout: '',
    stderr: 'cuBLAS needs a real GPU, and none was found.\n',
  });
});
