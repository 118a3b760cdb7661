import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { sourceOf } from './start-worker.js';
import type { Task } from './threads.js';

const root = fileURLToPath(new URL('../..', import.meta.url));

/** Variables to add to the environment; `undefined` removes one. */
type Env = Record<string, string | undefined>;

export interface Outcome {
  /** The exit code, or the signal that ended the process. */
  status: number | string;
  stdout: string;
  stderr: string;
}

/** Runs an ES module's text in a new process, from the package's root, with `gc()` exposed. */
export function runScript(source: string, env: Env = {}, timeout = 25_000): Promise<Outcome> {
  const args = ['--expose-gc', '--input-type=module', '--eval', source];
  const options = { cwd: root, env: { ...process.env, ...env }, timeout, killSignal: 'SIGKILL' as const };
  return new Promise((resolve) => {
    execFile(process.execPath, args, options, (error, stdout, stderr) => {
      resolve({ status: error?.signal ?? error?.code ?? 0, stdout, stderr });
    });
  });
}

/** Runs `fn(kit, args)` in a new process, which must then exit by itself. Arguments and result travel as JSON. */
export async function inChild<Args, Result>(
  fn: Task<Args, Result>,
  args?: Args,
  env?: Env,
  timeoutMs?: number,
): Promise<Awaited<Result>> {
  const { status, stdout, stderr } = await runScript(
    `import task from './test/support/task.js';
    const result = await task(${JSON.stringify({ source: sourceOf(fn), args })});
    console.log(JSON.stringify({ result }));`,
    env,
    timeoutMs,
  );
  if (status !== 0) throw new Error(`a child process ended with ${status}:\n${stderr}`);
  return JSON.parse(stdout).result;
}
