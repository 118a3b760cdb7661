// Containers' CPU quotas, and Node's permission model.
import { spawnSync } from 'node:child_process';
import { realpathSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { runScript } from '../support/child.js';
import { socketPath } from '../support/processes.js';
import { isLinux, testOnLinux } from '../support/system.js';

testOnLinux('work on the host uses as many threads as Node says are available', async () => {
  const helpersWith = async (cores: number) => {
    const { stdout, stderr } = await runScript(`
      import { readdirSync, readFileSync } from 'node:fs';
      import os from 'node:os';
      os.availableParallelism = () => ${cores};
      const { UVec } = await import('uvec');
      UVec.full('uint8', 2 ** 25, 1).clone();
      const names = readdirSync('/proc/self/task').map((id) => readFileSync('/proc/self/task/' + id + '/comm', 'utf8'));
      console.log(names.filter((name) => name === 'uvec\\n').length);`);
    expect(stderr).toBe('');
    return Number(stdout);
  };
  expect(await helpersWith(1)).toBe(0);
  expect(await helpersWith(4)).toBeGreaterThan(0);
});

describe("under Node's permission model", () => {
  /** What a program prints that borrows from itself, or else its error. */
  function outputWith(...allowed: string[]): string {
    const script = `try {
      const [{ UVec }, { connect, publish }] = [await import('uvec'), await import('uvec/ipc')];
      const server = await publish(process.argv[1], { v: UVec.full('int32', 1, 7) });
      const peer = await connect(server.path);
      console.log((await peer.borrow('v', 'read')).vector.get(0));
      await peer.close();
      await server.close();
    } catch (error) { console.log(error.message); }`;
    const flags = [
      process.allowedNodeEnvironmentFlags.has('--permission') ? '--permission' : '--experimental-permission',
      ...[process.cwd(), realpathSync('node_modules')].map((each) => `--allow-fs-read=${each}/`),
      ...allowed,
    ];
    const args = [...flags, '--input-type=module', '--eval', script, socketPath()];
    return spawnSync(process.execPath, args, { encoding: 'utf8' }).stdout;
  }

  test('each error names the flag that is missing, and with those flags it works', () => {
    expect(outputWith()).toMatch(/^ERR_UVEC_DRIVER.*--allow-addons/);
    if (!isLinux) return;
    expect(outputWith('--allow-addons')).toMatch(/^ERR_UVEC_DRIVER.*--allow-worker/);
    expect(outputWith('--allow-addons', '--allow-worker')).toBe('7\n');
  });
});
