// One case among its sides: it gives them as contenders, and checks their results against each other.
import type { Contender } from '../benchmark.js';
import type { Server } from '../peers/server.js';
import { type Case, type Digest, difference, needsNewProcess, titleOf } from './case.js';
import type { Side } from './sides.js';

/** A side, with a process for each sample if the case needs new ones, and otherwise with one. */
export interface Entrant {
  side: Side;
  servers: Server[];
}

export interface Turns {
  warmUpMs: number;
  turnMs: number;
}

/** A peer that takes so long, and so many times as long as another peer, keeps the time of its warm-up. */
const HOPELESS = { microseconds: 5000, times: 4 };

export class Contest {
  /** Set if two builds turn out to do different work, so that their times cannot be compared. */
  unlike: string | undefined;
  readonly #task: Case;
  readonly #turns: Turns;
  /** Those that have neither failed nor finished, uvec first. */
  readonly #able = new Set<Entrant>();
  readonly #peerTimes = new Map<Entrant, number>();

  constructor(task: Case, turns: Turns) {
    this.#task = task;
    this.#turns = turns;
  }

  /** The first entrant is uvec. A side that cannot do the work is left out, and one that fails does so when opened. */
  async prepare(entrants: Entrant[]): Promise<Contender[]> {
    const outcomes = await Promise.allSettled(
      entrants.map(({ servers }) =>
        Promise.all(servers.map((each) => each.call<boolean>('prepare', { task: this.#task }))),
      ),
    );
    return entrants.flatMap((entrant, at): Contender[] => {
      const [outcome, { name }] = [outcomes[at], entrant.side];
      if (outcome.status === 'rejected') return [{ name, open: async () => this.#fail(outcome.reason) }];
      if (!outcome.value[0]) return [];
      this.#able.add(entrant);
      return [this.#contender(entrant, at > 0)];
    });
  }

  #contender(entrant: Entrant, isPeer: boolean): Contender {
    const { side, servers } = entrant;
    let turns = 0;
    const take = async (call: string, ms: number): Promise<number> => {
      const server = servers[turns++ % servers.length];
      const time = await server.call<number>(call, { microseconds: ms * 1000 }).catch((error) => {
        this.#able.delete(entrant);
        return this.#fail(error);
      });
      if (side.spins && !this.#task.device.startsWith('cuda')) server.pause();
      return time;
    };
    return {
      name: side.name,
      open: async () => {
        const time = needsNewProcess(this.#task) ? undefined : await take('warmUp', this.#turns.warmUpMs);
        if (isPeer && time !== undefined) this.#peerTimes.set(entrant, time);
        return {
          sample: () => this.#hopelessTime(entrant) ?? take('sample', this.#turns.turnMs),
          // The first to close checks them all.
          close: () => (this.#able.has(entrant) ? this.#check().catch((error) => this.#fail(error)) : undefined),
        };
      },
    };
  }

  #hopelessTime(entrant: Entrant): number | undefined {
    const [time = 0, best] = [this.#peerTimes.get(entrant), Math.min(...this.#peerTimes.values())];
    return time * this.#task.calls > HOPELESS.microseconds && time > HOPELESS.times * best ? time : undefined;
  }

  async #check(): Promise<void> {
    const servers = [...this.#able].map((entrant) => entrant.servers[0]);
    this.#able.clear();
    const finishing = servers.map((server) => server.call<Digest>('finish'));
    await Promise.allSettled(finishing);
    const [own, ...others] = await Promise.all(finishing);
    const differences = others.flatMap((other, at) => {
      const { name } = servers[at + 1];
      if (own.dtype && other.dtype && own.dtype !== other.dtype) {
        this.unlike = `it gives ${own.dtype}, and in ${name} ${other.dtype}`;
        return [];
      }
      const found = difference(own, other, this.#task.tolerance);
      return found === undefined ? [] : `the result differs from that of ${name}: ${found}`;
    });
    if (differences.length > 0) throw new Error(differences.join('; '));
  }

  #fail({ message }: Error): never {
    throw new Error(`${titleOf(this.#task)}: ${message}`);
  }
}
