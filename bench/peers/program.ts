// A peer in a process of its own, which answers each line with a line.
import { spawn } from 'node:child_process';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { createInterface } from 'node:readline';

export interface Program {
  ask(line: string): Promise<string>;
  close(): void;
  kill(): void;
  /** Stops all of its threads until it is next asked or closed. */
  pause(): void;
  /** Resolves when the process is gone. */
  ended: Promise<void>;
}

/** `needs` is for the error if it does not run. */
export function startProgram(
  command: string,
  args: string[],
  needs: string,
  variables: NodeJS.ProcessEnv = {},
): Program {
  const child = spawn(command, args, { stdio: ['pipe', 'pipe', 'inherit'], env: { ...process.env, ...variables } });
  // Either failure also ends its output, which `ask` reports.
  child.on('error', () => {});
  child.stdin.on('error', () => {});
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  let isPaused = false;
  function resume(): void {
    if (isPaused) child.kill('SIGCONT');
    isPaused = false;
  }
  return {
    async ask(line) {
      resume();
      child.stdin.write(`${line}\n`);
      const { done, value } = await lines.next();
      if (done) throw new Error(`the peer ${command} has ended. It needs ${needs}.`);
      return value;
    },
    close() {
      resume();
      child.stdin.end();
    },
    pause() {
      isPaused = child.kill('SIGSTOP');
    },
    ended: new Promise((resolve) => child.on('exit', () => resolve()).on('error', () => resolve())),
    kill: () => void child.kill('SIGKILL'),
  };
}

export function isOnPath(command: string): boolean {
  return (process.env.PATH ?? '').split(delimiter).some((directory) => existsSync(join(directory, command)));
}
