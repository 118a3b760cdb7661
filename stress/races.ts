// Rounds in which threads race to read a freshly stale, scattered vector, to see that each byte is copied once.
//
// The main thread, which is never killed, is the only writer, so it knows how much was stale. Each device has a
// vector that is read there only, so a straggler from an earlier round can make no copy that was not due.
import { setTimeout as delay } from 'node:timers/promises';
import { type Device, type Handle, type Lease, UVec } from 'uvec';
import type { Checker } from './checker.js';
import { despiteFaults, isInjected } from './errors.js';
import type { Vector } from './plan.js';
import { type Plan, sharedMemory } from './plan.js';
import type { Random } from './random.js';

export interface RaceTicket {
  buffer: SharedArrayBuffer;
  /** One for each of `placesOf(plan)`. */
  tracks: Handle<'uint32'>[];
}

const [ROUND, ARRIVED] = [0, 1];
const RANGES = 48;
const GATE_MS = 4;
const ROUND_MS = 100;

const placesOf = (plan: Plan): Device[] => ['cpu', ...plan.devices];

export class RaceStarter {
  readonly tracks: Vector[];
  readonly #words = new Int32Array(sharedMemory(8));
  /** On an element of each paged piece that no round writes, so that nothing is spilled and then copied a second time with cause. */
  readonly #pins: Lease<'uint32', 'read'>[];
  rounds = 0;

  constructor(
    readonly plan: Plan,
    readonly checker: Checker,
    readonly random: Random,
  ) {
    this.tracks = placesOf(plan).map((device) => UVec.zeros('uint32', 2 * RANGES, { device }));
    const length = plan.pieceBytes ? plan.pieceBytes / Uint32Array.BYTES_PER_ELEMENT : 2 * RANGES;
    this.#pins = placesOf(plan).flatMap((device, at) =>
      this.tracks[at].chunks(length).map((piece) => piece.view(1, 2).lease('read', { device })),
    );
  }

  unpin(): void {
    for (const pin of this.#pins) pin.release();
  }

  ticket(): RaceTicket {
    return { buffer: this.#words.buffer as SharedArrayBuffer, tracks: this.tracks.map((track) => track.share()) };
  }

  async runRound(): Promise<void> {
    const { plan } = this;
    const places = placesOf(plan);
    const round = this.rounds + 1;
    const [place, track] = [places[round % places.length], this.tracks[round % places.length]];
    const copied = (): number => track.transfers()[place === 'cpu' ? 'toHost' : 'toDevice'].bytes;
    const before = copied();
    const device = this.random.pick(places.filter((other) => other !== place));
    for (let range = 0; range < RANGES; range++) {
      await despiteFaults(plan, () => track.view(2 * range, 2 * range + 1).fillAsync(round, { device }));
    }
    Atomics.store(this.#words, ARRIVED, 0);
    Atomics.store(this.#words, ROUND, round);
    await delay(ROUND_MS);
    await despiteFaults(plan, () => track.prefetch(place));
    this.checker.checkCopies(place, RANGES * 4, copied() - before);
    this.rounds = round;
  }
}

export class Racer {
  readonly #words: Int32Array;
  readonly #tracks: Vector[];
  #round: number;

  constructor(
    readonly plan: Plan,
    ticket: RaceTicket,
  ) {
    this.#words = new Int32Array(ticket.buffer);
    this.#tracks = ticket.tracks.map((handle) => UVec.attach(handle));
    this.#round = Atomics.load(this.#words, ROUND);
  }

  /** Joins a round that has begun since the last call. */
  race(): void {
    const words = this.#words;
    const round = Atomics.load(words, ROUND);
    if (round === this.#round) return;
    this.#round = round;
    // The first to come spins until the second does, so that both are on a processor when they set off.
    if (Atomics.add(words, ARRIVED, 1) === 0) {
      const deadline = performance.now() + GATE_MS;
      while (Atomics.load(words, ARRIVED) === 1 && performance.now() < deadline);
    }
    const index = round % this.#tracks.length;
    try {
      this.#tracks[index].lease('read', { device: placesOf(this.plan)[index] }).release();
    } catch (error) {
      if (!isInjected(error, this.plan)) throw error;
    }
  }
}
