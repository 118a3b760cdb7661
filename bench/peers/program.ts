// A peer in a process of its own, which answers each line with a line.
import { spawn } from 'node:child_process';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { createInterface } from 'node:readline';

export interface Program {
  ask(line: string): Promise<string>;
  close(): void;
  kill(): void;
}

/** `needs` is for the error if it does not run. */
export function startProgram(command: string, args: string[], needs: string): Program {
  const child = spawn(command, args, { stdio: ['pipe', 'pipe', 'inherit'] });
  // Either failure also ends its output, which `ask` reports.
  child.on('error', () => {});
  child.stdin.on('error', () => {});
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  return {
    async ask(line) {
      child.stdin.write(`${line}\n`);
      const { done, value } = await lines.next();
      if (done) throw new Error(`the peer ${command} has ended. It needs ${needs}.`);
      return value;
    },
    close: () => child.stdin.end(),
    kill: () => void child.kill('SIGKILL'),
  };
}

export function isOnPath(command: string): boolean {
  return (process.env.PATH ?? '').split(delimiter).some((directory) => existsSync(join(directory, command)));
}
