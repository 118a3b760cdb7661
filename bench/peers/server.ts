// A program that answers requests. It is started when it is first needed, and again after it has ended.
import { type Program, startProgram } from './program.js';
import { request } from './request.js';

export interface Command {
  name: string;
  command: string;
  args: string[];
  variables?: NodeJS.ProcessEnv;
}

const EXIT_PATIENCE_MS = 10_000;

export class Server {
  readonly name: string;
  readonly #command: Command;
  readonly #patienceMs: () => number;
  #program: Program | undefined;

  /** A request that takes longer than `patienceMs` ends the process. */
  constructor(command: Command, patienceMs: () => number) {
    this.name = command.name;
    this.#command = command;
    this.#patienceMs = patienceMs;
  }

  /** After a failure the program has to `release` what it holds. If it cannot, as after a GPU's fault, it is ended. */
  async call<Result = void>(call: string, message: object = {}): Promise<Result> {
    const { name, command, args, variables } = this.#command;
    this.#program ??= startProgram(command, args, `${name}, and to answer in time`, variables);
    const program = this.#program;
    try {
      return await request<Result>(program, { call, ...message }, this.#patienceMs());
    } catch (error) {
      await request(program, { call: 'release' }, this.#patienceMs()).catch(() => this.kill());
      throw error;
    }
  }

  pause(): void {
    this.#program?.pause();
  }

  kill(): void {
    this.#program?.kill();
    this.#program = undefined;
  }

  /** Waits for the end of the process, which would otherwise free its memory during another's turn. */
  async close(): Promise<void> {
    const timer = setTimeout(() => this.kill(), EXIT_PATIENCE_MS);
    this.#program?.close();
    await this.#program?.ended;
    clearTimeout(timer);
    this.#program = undefined;
  }
}

export async function closeAll(servers: Server[]): Promise<void> {
  await Promise.all(servers.map((server) => server.close()));
}
