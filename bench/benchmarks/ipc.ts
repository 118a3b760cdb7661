// Loans between processes: their cost, and the memory that they save.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { createConnection } from 'node:net';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { UVec } from 'uvec';
import { connect, publish } from 'uvec/ipc';
import { save } from 'uvec/npy';
import { BATCHED, type Benchmark, COLD, type Contender, type Row, type Setting } from '../benchmark.js';
import { PYTORCH } from '../peers/peer.js';
import { type Program, startProgram } from '../peers/program.js';
import { local, since, type Trial, warmUp } from '../trial.js';

const pathOf = (relative: string): string => fileURLToPath(new URL(relative, import.meta.url));
const GIB = 2 ** 30;
const sizeOf = (bytes: number, { tiny }: Setting): number => (tiny ? 2 ** 12 : bytes);

/** Processes that are ended together, and have a socket of their own. */
class Group {
  /** In memory, so that no disk slows the npy file down. */
  readonly folder = mkdtempSync('/dev/shm/uvec-bench-');
  readonly path = join(this.folder, 'socket');
  readonly #programs: Program[] = [];

  constructor(readonly setting: Setting) {}

  start(
    command = process.execPath,
    args = [pathOf('../children/sharing.js'), this.path, this.setting.device],
  ): Program {
    return this.#programs[this.#programs.push(startProgram(command, args, 'this checkout')) - 1];
  }

  close(): void {
    for (const program of this.#programs) program.close();
    rmSync(this.folder, { recursive: true });
  }
}

async function withGroup<R>(setting: Setting, use: (group: Group) => Promise<R>): Promise<R> {
  const group = new Group(setting);
  return use(group).finally(() => group.close());
}

async function meanOf({ tiny }: Setting, once: () => Promise<unknown>): Promise<number> {
  const [started, calls] = [performance.now(), tiny ? 2 : 100];
  for (let call = 0; call < calls; call++) await once();
  return since(started) / calls;
}

async function* cycle(setting: Setting): AsyncIterable<Row> {
  const ROUND_TRIP = "a round trip through Node's net";
  const group = new Group(setting);
  try {
    const publisher = group.start();
    await publisher.ask(`publish ${sizeOf(GIB, setting)}`);
    const [peer, socket, message] = [
      await connect(group.path),
      createConnection(`${group.path}.echo`),
      Buffer.alloc(64),
    ];
    let onEcho: (data?: unknown) => void = () => {};
    socket.on('data', () => onEcho());
    const echo = (): Promise<unknown> =>
      new Promise((resolve) => {
        onEcho = resolve;
        socket.write(message);
      });
    const borrow = async (): Promise<void> =>
      (await peer.borrow('matrix', 'read', { device: setting.device })).release();
    const close = async (): Promise<void> => {
      await peer.close();
      assert.equal(await publisher.ask('copiedBytes'), '0');
    };
    yield {
      part: 'cycle',
      title: 'borrow and release a valid 1 GiB, already mapped',
      contenders: [
        local('uvec', () => ({ run: () => meanOf(setting, borrow), close })),
        local(ROUND_TRIP, () => ({ run: () => meanOf(setting, echo), close: () => void socket.destroy() })),
      ],
      pace: BATCHED,
      target: { kind: 'time', bound: 3, against: [ROUND_TRIP] },
    };
  } finally {
    group.close();
  }
}

function firstLoan(setting: Setting): Row {
  const run = (): Promise<number> =>
    withGroup(setting, async (group) => {
      const [publisher, borrower] = [group.start(), group.start()];
      await publisher.ask(`publish ${sizeOf(GIB, setting)}`);
      const time = Number(await borrower.ask('borrow'));
      assert.equal(await borrower.ask('last'), '1');
      return time;
    });
  return {
    part: 'first',
    title: 'the first loan of 1 GiB, between new processes whose GPU has started',
    contenders: [local('uvec', () => ({ run }))],
    pace: { ...COLD, rounds: 3 },
    target: { kind: 'median', bound: 5000 },
  };
}

async function* handover(setting: Setting): AsyncIterable<Row> {
  const [FILE, QUEUE] = ['an npy file', 'torch.multiprocessing'];
  const [{ device }, group] = [setting, new Group(setting)];
  const [v, file] = [UVec.zeros('float32', sizeOf(2 ** 26, setting) / 4, { device }), join(group.folder, 'v.npy')];
  const server = await publish(group.path, { v });
  try {
    const python = group.start('python3', [
      '-B',
      pathOf('../../../bench/peers/python/handover.py'),
      group.path,
      file,
      device,
    ]);
    /** Its sums are exact. */
    const valueIn = (run: number): number => 2 ** (run % 16);
    const by = (way: string, prepare?: () => Promise<void>): Trial => ({
      async run(run) {
        const started = performance.now();
        v.fill(valueIn(run));
        await prepare?.();
        assert.equal(Number(await python.ask(way)), valueIn(run) * v.length);
        return since(started);
      },
    });
    const queue: Trial = {
      async run(run) {
        const [time, total] = (await python.ask(`queue ${valueIn(run)}`)).split(' ').map(Number);
        assert.equal(total, valueIn(run) * v.length);
        return time;
      },
    };
    /** The two quick ways are warmed up as in a service that has run for a while. */
    const warm = (name: string, trial: Trial): Contender => ({
      name,
      open: (pace) => warmUp(trial, { ...pace, warmUps: setting.tiny ? 1 : 500 }),
    });
    yield {
      part: 'pytorch',
      title: 'Node writes 64 MiB on the GPU, and PyTorch sums it',
      contenders: [warm('uvec', by('loan')), local(FILE, () => by('file', () => save(file, v))), warm(QUEUE, queue)],
      pace: { warmUps: 10, skipped: 2, kept: 5, rounds: 5 },
      target: { kind: 'speed', bound: 20, against: [FILE] },
      furtherTargets: { queue: { kind: 'speed', bound: 1, against: [QUEUE] } },
    };
  } finally {
    await server.close({ force: true });
    group.close();
    v.dispose();
  }
}

function memory(setting: Setting): Row {
  const [IDEAL, bytes] = ['one matrix and four idle contexts', sizeOf(4 * GIB, setting)];
  const query = ['--query-gpu=memory.used', '--format=csv,noheader,nounits', `--id=${setting.device.split(':')[1]}`];
  const used = (): number => Number(execFileSync('nvidia-smi', query, { encoding: 'utf8' })) * 2 ** 20;
  /** Processes that have just ended give their memory back a little later. */
  const usedOnceSettled = async (last = used()): Promise<number> => {
    await delay(1000);
    const now = used();
    return now === last ? now : usedOnceSettled(now);
  };
  const growth = (work: (programs: Program[]) => Promise<unknown>): Promise<number> =>
    withGroup(setting, async (group) => {
      const before = await usedOnceSettled();
      await work(Array.from({ length: 4 }, () => group.start()));
      return used() - before;
    });
  const search = async ([publisher, ...borrowers]: Program[]): Promise<void> => {
    await publisher.ask(`publish ${bytes}`);
    await Promise.all(borrowers.map((borrower) => borrower.ask('borrow')));
    for (const program of [publisher, ...borrowers]) assert.equal(await program.ask('search'), '0');
  };
  const idle = (programs: Program[]): Promise<unknown> => Promise.all(programs.map((program) => program.ask('start')));
  return {
    part: 'memory',
    title: "four processes search one matrix of 4 GiB: the GPU's memory",
    contenders: [
      local('uvec', () => ({ run: () => growth(search) })),
      local(IDEAL, () => ({ run: async () => bytes + (await growth(idle)) })),
    ],
    pace: { ...COLD, rounds: 1 },
    unit: 'bytes',
    target: { kind: 'time', bound: 1.1, against: [IDEAL] },
  };
}

export const betweenProcesses: Benchmark = {
  id: 'ipc',
  needs: 'peers',
  async *rows(setting, peers) {
    yield* cycle(setting);
    yield firstLoan(setting);
    if (peers.some(({ name }) => name === PYTORCH)) yield* handover(setting);
    if (setting.device.startsWith('cuda')) yield memory(setting);
  },
};
