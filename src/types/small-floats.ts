// The two 16-bit floats: a sign, then the exponent, then the fraction.

const double = new Float64Array(1);
const words = new Int32Array(double.buffer);
/** The bits of the fraction in a double's upper word. */
const UPPER_FRACTION_BITS = 20;

export class SmallFloat {
  /** The largest finite value. */
  readonly largest: number;
  readonly #unit: number; // the fraction's steps from one power of two to the next
  readonly #minExponent: number;
  readonly #infinity: number;
  readonly #droppedBits: number;
  readonly #leastNormal: number;
  /** The value of a step, for each exponent. */
  readonly #steps: Float64Array;

  constructor(fractionBits: number) {
    this.#unit = 2 ** fractionBits;
    this.#minExponent = 2 - 2 ** (14 - fractionBits);
    this.#infinity = 0x8000 - this.#unit;
    this.#droppedBits = UPPER_FRACTION_BITS - fractionBits;
    this.#leastNormal = 2 ** this.#minExponent;
    this.#steps = new Float64Array(0x8000 / this.#unit).map((_, at) => (this.#leastNormal * 2 ** at) / this.#unit);
    this.largest = this.fromBits(this.#infinity - 1);
  }

  /** Rounds once, to the nearest and ties to even. */
  toBits(value: number): number {
    if (Number.isNaN(value)) return this.#infinity + this.#unit / 2;
    double[0] = value;
    const [sign, magnitude] = [(words[1] >>> 16) & 0x8000, Math.abs(value)];
    // The sum has no bits after the point, so adding rounds.
    if (magnitude < this.#leastNormal) return sign | (magnitude / this.#steps[0] + 2 ** 52 - 2 ** 52);
    // Of the lower word it only matters whether it is zero, since that decides a tie.
    const upper =
      ((words[1] & 0x7fffffff) | (words[0] === 0 ? 0 : 1)) - ((1022 + this.#minExponent) << UPPER_FRACTION_BITS);
    const dropped = this.#droppedBits;
    return sign | Math.min((upper + (1 << (dropped - 1)) - 1 + ((upper >>> dropped) & 1)) >>> dropped, this.#infinity);
  }

  fromBits(bits: number): number {
    const sign = bits & 0x8000 ? -1 : 1;
    const magnitude = bits & 0x7fff;
    if (magnitude >= this.#infinity) return magnitude === this.#infinity ? sign * Infinity : NaN;
    const binades = Math.max(Math.floor(magnitude / this.#unit) - 1, 0);
    return sign * (magnitude - binades * this.#unit) * this.#steps[binades];
  }
}

export const FLOAT16: SmallFloat = new SmallFloat(10);
export const BFLOAT16: SmallFloat = new SmallFloat(7);
