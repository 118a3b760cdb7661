// The two 16-bit floats: a sign, then the exponent, then the fraction.

export class SmallFloat {
  readonly #unit: number; // the fraction's steps from one power of two to the next
  readonly #minExponent: number;
  readonly #infinity: number;

  constructor(fractionBits: number) {
    this.#unit = 2 ** fractionBits;
    this.#minExponent = 2 - 2 ** (14 - fractionBits);
    this.#infinity = 0x8000 - this.#unit;
  }

  /** Rounds once, to the nearest and ties to even. */
  toBits(value: number): number {
    if (Number.isNaN(value)) return this.#infinity + this.#unit / 2;
    const sign = value < 0 || Object.is(value, -0) ? 0x8000 : 0;
    const magnitude = Math.abs(value);
    if (magnitude === Infinity) return sign | this.#infinity;
    // If log2 rounds up to the next exponent, the value rounds up to that power of two as well.
    const exponent = Math.max(Math.floor(Math.log2(magnitude)), this.#minExponent);
    const exact = (magnitude / 2 ** exponent) * this.#unit;
    let steps = Math.round(exact);
    if (steps - exact === 0.5 && steps % 2 === 1) steps--;
    return sign | Math.min((exponent - this.#minExponent) * this.#unit + steps, this.#infinity);
  }

  fromBits(bits: number): number {
    const sign = bits & 0x8000 ? -1 : 1;
    const magnitude = bits & 0x7fff;
    if (magnitude >= this.#infinity) return magnitude === this.#infinity ? sign * Infinity : NaN;
    const binades = Math.max(Math.floor(magnitude / this.#unit) - 1, 0);
    return (sign * (magnitude - binades * this.#unit) * 2 ** (binades + this.#minExponent)) / this.#unit;
  }
}
