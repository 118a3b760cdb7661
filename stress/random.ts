/** A seeded generator (xorshift32). Each `stream` of one seed is a sequence of its own. */
export class Random {
  #state: number;

  constructor(seed: number, stream: number) {
    const mixed = Math.imul(seed ^ Math.imul(stream + 1, 0x9e3779b9), 0x85ebca6b);
    this.#state = Math.imul(mixed ^ (mixed >>> 15), 0xc2b2ae35) || 1;
  }

  /** A whole number from 0 up to `bound`, which is left out. */
  below(bound: number): number {
    let state = this.#state;
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    this.#state = state;
    return (state >>> 2) % bound;
  }

  oneIn(count: number): boolean {
    return this.below(count) === 0;
  }

  chance(probability: number): boolean {
    return this.below(2 ** 30) < probability * 2 ** 30;
  }

  pick<T>(choices: ArrayLike<T>): T {
    return choices[this.below(choices.length)];
  }
}
