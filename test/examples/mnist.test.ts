import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { devices } from 'uvec';
import { gather, lazy, nearest, sum } from 'uvec/ops';
import { describe, expect, test } from 'vitest';
import { loadImages, loadLabels, PIXELS } from '../../dist/examples/mnist/dataset.js';
import { gpus } from '../support/devices.js';

const MAIN = fileURLToPath(new URL('../../dist/examples/mnist/main.js', import.meta.url));
const TIMEOUT_MS = 120_000;

function start(args: string[], env: NodeJS.ProcessEnv = {}) {
  return spawnSync(process.execPath, [MAIN, ...args], {
    encoding: 'utf8',
    env: { ...process.env, UVEC_DEVICE: undefined, ...env },
    timeout: TIMEOUT_MS,
  });
}

function outputOf(args: string[], env?: NodeJS.ProcessEnv): string {
  const { status, stdout, stderr } = start(args, env);
  expect(status, stderr).toBe(0);
  return stdout;
}

describe('the MNIST example', { timeout: 2 * TIMEOUT_MS }, () => {
  const gpus = devices().filter(({ id }) => id !== 'cpu');
  const runs = [
    { device: 'emu:0', correct: 100, total: 100 },
    ...gpus.slice(0, 1).map(({ id }) => ({ device: id, correct: 9691, total: 10_000 })),
  ];

  test.each(runs)('gets $correct of $total on $device, moving each byte once', ({ device, correct, total }) => {
    const output = outputOf(['--device', device]);
    expect(output).toContain(`Device: ${device} (`);
    expect(output).toContain(`\nclassified ${total}/${total}\n`);
    expect(output.match(/^ +\d +\d+ +\d+ +[\d.]+ %$/gm)).toHaveLength(10);
    expect(output).toContain(`\n${correct} of ${total} correct\n`);
    expect(output).toMatch(/^Time: [\d.]+ s/m);
    expect(output).toMatch(/training images: +1 upload \(47040000 bytes\), 0 downloads/);
    expect(output).toMatch(new RegExp(`test images: +\\d+ uploads? \\(${total * 28 * 28} bytes\\), 0 downloads`));
    expect(output).toMatch(new RegExp(`result: +0 uploads \\(0 bytes\\), \\d+ downloads? \\(${total * 4} bytes\\)`));
  });

  test('uses the emulator where there is no GPU, and says so', () => {
    const output = outputOf(['--queries', '3', '--workers', '2'], { CUDA_VISIBLE_DEVICES: '-1' });
    expect(output).toContain('No GPU found');
    expect(output).toContain('Device: emu:0 (emulated)');
    expect(output).toContain('\n3 of 3 correct\n');
  });

  test('copies nothing on the host, with more workers than digits', () => {
    const output = outputOf(['--device', 'cpu', '--queries', '5', '--workers', '11']);
    expect(output).toContain('\n5 of 5 correct\n');
    expect(output.match(/ 0 uploads \(0 bytes\), 0 downloads \(0 bytes\)/g)).toHaveLength(3);
  });

  test.each([
    ['--queries 0', '--queries must be a whole number from 1 to 10000'],
    ['--queries 10001', '--queries must be a whole number from 1 to 10000'],
    ['--workers 1.5', '--workers must be a whole number'],
    ['--device emu:9', 'ERR_UVEC_DEVICE'],
    ['--fast', "Unknown option '--fast'"],
  ])('refuses %s', (args, reason) => {
    const { status, stdout, stderr } = start(args.split(' '));
    expect(stderr).toContain(reason);
    expect({ status, stdout }).toEqual({ status: 2, stdout: '' });
  });
});

test.each(['cpu', ...gpus])(
  'nearest on %s gets 9,691 of the 10,000 digits right',
  { timeout: TIMEOUT_MS },
  (device) => {
    const [tests, known] = ['t10k', 'train'].map((part) => loadImages(part).tensor([-1, PIXELS]));
    const guesses = gather(loadLabels('train'), nearest(tests, known, 1, { device }).indices.reshape([-1]));
    expect(sum(lazy({ guesses, right: loadLabels('t10k') }, ({ guesses, right }) => guesses === right)).get(0)).toBe(
      9691n,
    );
  },
);
