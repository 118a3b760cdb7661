import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { describe, expect, test } from 'vitest';
import { accelerators } from '../support/devices.js';

const MAIN = fileURLToPath(new URL('../../dist/examples/search/main.js', import.meta.url));
const TIMEOUT_MS = 120_000;

function outputOf(env: NodeJS.ProcessEnv, ...flags: string[]): string {
  const { status, stdout, stderr } = spawnSync(process.execPath, [MAIN, ...flags], {
    encoding: 'utf8',
    env: { ...process.env, ...env },
    timeout: TIMEOUT_MS,
  });
  expect(status, stdout + stderr).toBe(0);
  return stdout;
}

describe('the search example', { timeout: 2 * TIMEOUT_MS }, () => {
  test.each(accelerators)('finds every row on %s, and on the CPU once that is lost', (device) => {
    const stdout = outputOf({ UVEC_DEVICE: device }, '--lose-gpu');
    expect(stdout).toContain(`Device: ${device}`);
    expect(stdout).toContain('2048 rows grew to 3072, and 1024 were updated');
    expect(stdout).toContain('\n3072 of 3072 searches found the right row\n');
    expect(stdout).toMatch(
      /^ERR_UVEC_DEVICE_LOST.*\n1024 of 1024 searches found the right row with the matrix on cpu$/m,
    );
  });

  test('uses the emulator where there is no GPU, and says so', () => {
    const stdout = outputOf({ UVEC_DEVICE: undefined, CUDA_VISIBLE_DEVICES: '-1' });
    expect(stdout).toContain('Device: emu:0 (emulated)');
  });
});
