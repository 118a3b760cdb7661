// `uvec info` and `uvec bench`, and which addon a package loads.
import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { runScript } from '../support/child.js';
import { copy, LIBRARY } from '../support/copy.js';
import { SYSTEM } from '../support/system.js';

const BUILT = 'build/Release/uvec.node';
const PREBUILT = `prebuilds/${process.platform}-${process.arch}/uvec.node`;
const NO_GPU = { CUDA_VISIBLE_DEVICES: '' };

function node(cwd: string, args: string[], env = {}) {
  return spawnSync(process.execPath, args, { cwd, encoding: 'utf8', env: { ...process.env, ...env } });
}

const uvec = (args: string, env = {}, cwd = '.') => node(cwd, ['dist/cli/main.js', ...args.split(' ')], env);

describe('uvec info', () => {
  test('finds that uvec works here', () => {
    const { status, stdout } = uvec('info --json');
    const machine = JSON.parse(stdout);
    expect(machine).toMatchObject({ ok: true, addon: { ok: true, prebuilt: false } });
    expect(machine.pinning.ok).toBe(machine.devices.length > 1);
    if (machine.nvrtc.ok) expect(machine.nvrtc.version).toMatch(/^\d+\.\d+/);
    expect(status).toBe(0);
  });

  test('gives the remedies, and fails only for what is required', () => {
    const env = { ...NO_GPU, UVEC_NVRTC: '/nowhere/libnvrtc.so' };
    const { status, stdout } = uvec('info', env);
    const remedies = /no GPU: .*(Install|nvidia-smi).*NVRTC +unavailable: .*set UVEC_NVRTC.*\n +\/nowhere/s;
    expect(stdout).toMatch(SYSTEM === 'darwin' ? /no GPU: CUDA does not exist.*NVRTC does not exist/s : remedies);
    expect(stdout).not.toContain('undefined');
    expect(status).toBe(0);
    for (const part of ['gpu', 'pinning', 'nvrtc']) expect(uvec(`info --require ${part}`, env).status).toBe(1);
  });

  test('shows UVEC_DEVICE, and what is wrong with it', () => {
    expect(uvec('info', { UVEC_DEVICE: 'emu:2' }).stdout).toMatch(/^default +emu:2, UVEC_DEVICE=emu:2$/m);
    const defaultFor = (UVEC_DEVICE: string) => JSON.parse(uvec('info --json', { ...NO_GPU, UVEC_DEVICE }).stdout);
    expect(defaultFor('').defaultDevice).toEqual({ ok: true, id: 'cpu' });
    for (const setting of ['gpu', 'cuda:0']) {
      const problem = expect.stringContaining(setting);
      expect(defaultFor(setting).defaultDevice).toEqual({ ok: false, setting, problem });
    }
  });

  test('notices a refusal to pin, and a lost device', async () => {
    const { stdout, stderr } = await runScript(`
      import * as uvec from 'uvec';
      import { failNext, lose } from 'uvec/emulator';
      import { tryDevice } from './dist/cli/machine.js';
      failNext('emu:0', 'pin');
      const refused = tryDevice(uvec, 'emu:0');
      uvec.trim('cpu');
      const accepted = tryDevice(uvec, 'emu:1');
      lose('emu:1');
      console.log(JSON.stringify([refused, accepted, tryDevice(uvec, 'emu:1')]));
    `);
    expect(stderr).toBe('');
    expect(JSON.parse(stdout)).toEqual([
      { ok: true, pinned: false },
      { ok: true, pinned: true },
      { ok: false, problem: expect.stringContaining('has faulted') },
    ]);
  });
});

test('uvec bench gives eight rows beside memcpy on the emulator', () => {
  const { status, stdout, stderr } = uvec('bench --device emu:0 --tiny --json');
  expect(status, stderr).toBe(0);
  const { peers, results } = JSON.parse(stdout);
  expect(peers).toEqual(['memcpy']);
  expect(results.map(({ figures }) => figures.length)).toEqual(Array(8).fill(2));
});

test.each([
  ['bench', /cuda:0 is not available.*emu:0/],
  ['bench --device cpu', /--device must be/],
  ['bench --rounds 0', /--rounds must be/],
  ['info --require luck', /--require takes/],
  ['info --require luck --require gpu', /--require takes/],
])('uvec %s cannot run, and says why', (args, reason) => {
  expect(uvec(args, NO_GPU)).toMatchObject({ status: 2, stdout: '', stderr: expect.stringMatching(reason) });
});

test.each(['bench', 'info --luck', 'stress --threads=0', 'report nowhere.jsonl', 'luck'])(
  'uvec %s --json cannot run, and prints JSON',
  (args) => {
    const { status, stdout } = uvec(`${args} --json`, NO_GPU);
    expect(JSON.parse(stdout)).toEqual({ ok: false, problem: expect.any(String) });
    expect(status).toBe(2);
  },
);

describe('an installed package', () => {
  function install(addons: Record<string, 'sound' | 'damaged'>): string {
    const folder = mkdtempSync(join(tmpdir(), 'uvec-installed-'));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    for (const path of [...LIBRARY, 'scripts', 'dist/cli', 'dist/bench']) {
      copy(path, join(folder, path));
    }
    for (const [path, state] of Object.entries(addons)) {
      mkdirSync(dirname(join(folder, path)), { recursive: true });
      if (state === 'sound') copy(BUILT, join(folder, path));
      else writeFileSync(join(folder, path), 'no library');
    }
    return folder;
  }
  const addonIn = (folder: string) => JSON.parse(uvec('info --json', NO_GPU, folder).stdout).addon;

  test('loads an addon that was built there before a prebuilt one', () => {
    expect(addonIn(install({ [BUILT]: 'sound', [PREBUILT]: 'sound' }))).toMatchObject({ ok: true, prebuilt: false });
  });

  test('with a damaged build does not fall back, until the install script has removed it', () => {
    const folder = install({ [BUILT]: 'damaged', [PREBUILT]: 'sound' });
    expect(addonIn(folder).ok).toBe(false);
    expect(node(folder, ['scripts/install.js'], { PATH: '' })).toMatchObject({ status: 0, stderr: '' });
    expect(existsSync(join(folder, 'build'))).toBe(false);
    expect(addonIn(folder)).toMatchObject({ ok: true, prebuilt: true });
  });

  test.each([{}, { [PREBUILT]: 'damaged' as const }])('with the addons %j gives the remedy, and help', (addons) => {
    const folder = install(addons);
    const remedy = expect.stringContaining(`node "${join(folder, '/')}scripts/install.js"`);
    expect(uvec('info', {}, folder)).toMatchObject({ status: 1, stdout: remedy });
    expect(uvec('bench', {}, folder)).toMatchObject({ status: 2, stderr: remedy });
    for (const name of ['info', 'bench']) expect(uvec(`${name} --help`, {}, folder).status).toBe(0);
  });
});
