// Publishers and borrowers for the tests of uvec/ipc.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readdirSync, readFileSync, readlinkSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { connect, publish } from 'uvec/ipc';
import { onTestFinished } from 'vitest';
import { sourceOf } from './start-worker.js';

export function socketPath(): string {
  const folder = mkdtempSync(join(tmpdir(), 'uvec-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return join(folder, 's');
}

/** It is closed when the test ends. */
export async function published(values, path = socketPath()) {
  const server = await publish(path, values);
  onTestFinished(() => server.close({ force: true }));
  return server;
}

/** A borrower in this process, which goes through the socket and maps the memory like any other. */
export async function connected({ path }) {
  const peer = await connect(path);
  onTestFinished(() => peer.close().catch(() => {}));
  return peer;
}

/** `run(fn, args)` calls `fn(kit, args, state)` there. The process is killed when the test ends. */
export function startProcess(env = {}, mostDescriptors?: number) {
  const program = mostDescriptors
    ? { execPath: '/bin/sh', execArgv: ['-c', `ulimit -n ${mostDescriptors} && exec "$0" "$@"`, process.execPath] }
    : { execArgv: [] };
  const child = fork(new URL('./process.js', import.meta.url), { ...program, env: { ...process.env, ...env } });
  const exited = once(child, 'exit');
  const waiting = new Map();
  child.on('message', ({ id, ...answer }) => waiting.get(id)(answer));
  const kill = async () => {
    child.kill('SIGKILL');
    await exited;
  };
  onTestFinished(kill);
  const run = async (fn, args?) => {
    const id = waiting.size;
    const answered = new Promise((resolve) => waiting.set(id, resolve));
    child.send({ id, source: sourceOf(fn), args });
    const { value, error } = await Promise.race([
      answered,
      exited.then(() => ({ error: { message: 'it has ended' } })),
    ]);
    if (error) throw Object.assign(new Error(error.message), error);
    return value;
  };
  return { pid: child.pid, run, kill };
}

/** A process that has `state.peer`. */
export async function startBorrower({ path }, env = {}) {
  const borrower = startProcess(env);
  await borrower.run(async ({ ipc }, path, state) => {
    state.peer = await ipc.connect(path);
  }, path);
  return borrower;
}

/** Has it keep `state.loan`, and in `state.array` an array over that, if JavaScript can reach the memory. */
export function borrowIn(borrower, name, mode, options = {}) {
  return borrower.run(
    async (_, { name, mode, options }, state) => {
      state.loan = await state.peer.borrow(name, mode, options);
      if (state.loan.device !== 'cpu') return;
      const lease = state.loan.vector.lease(mode);
      state.array = lease.array;
      lease.release();
    },
    { name, mode, options },
  );
}

/** What the process's descriptors are of. */
export function descriptorsOf(pid): string[] {
  return readdirSync(`/proc/${pid}/fd`).flatMap((number) => {
    try {
      return readlinkSync(`/proc/${pid}/fd/${number}`);
    } catch {
      return [];
    }
  });
}

/** How many descriptors and mappings of the host's and the emulator's shared memory the process has. */
export function sharedMemoryIn(pid): number {
  const mappings = readFileSync(`/proc/${pid}/maps`, 'utf8').split('\n');
  return [...descriptorsOf(pid), ...mappings].filter((text) => text.includes('memfd:uvec')).length;
}
