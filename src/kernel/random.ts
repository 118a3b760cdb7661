// Random numbers as pure functions, by Philox4x32-10 (Salmon et al., "Parallel random numbers: as easy as 1, 2, 3").
// src/compiler/js/translate/random.ts takes the same steps.

/** The high half of a product of two unsigned 32-bit integers. */
const highProduct = (a: number, b: number): number =>
  Math.floor(((a >>> 16) * b + Math.floor(((a & 0xffff) * b) / 2 ** 16)) / 2 ** 16);

/** Gives four unsigned words for a counter of four and a key of two. */
export function philox([a, b, c, d]: readonly number[], [low, high]: readonly number[]): number[] {
  for (let round = 0; round < 10; round++) {
    [a, b, c, d] = [
      highProduct(c, 0xcd9e8d57) ^ b ^ low,
      Math.imul(c, 0xcd9e8d57),
      highProduct(a, 0xd2511f53) ^ d ^ high,
      Math.imul(a, 0xd2511f53),
    ];
    [low, high] = [(low + 0x9e3779b9) | 0, (high + 0xbb67ae85) | 0];
  }
  return [a >>> 0, b >>> 0, c >>> 0, d >>> 0];
}

const halvesOf = (value: number): number[] => [value | 0, Math.floor(Math.floor(value) / 2 ** 32) | 0];

/** Two whole numbers below 2⁵³. The seed is the key, and `n` the first half of the counter. */
function draw(seed: number, n: number): number[] {
  const [a, b, c, d] = philox([...halvesOf(n), 0, 0], halvesOf(seed));
  return [a * 2 ** 21 + (b >>> 11), c * 2 ** 21 + (d >>> 11)];
}

/** Number `n` of the sequence of that seed, uniform from 0 up to 1. Both are whole numbers below 2⁵³. */
export function random(seed: number, n: number): number {
  return draw(seed, n)[0] * 2 ** -53;
}

/** As `random`, from the standard normal distribution. It is made of the same bits as `random(seed, n)`. */
export function normal(seed: number, n: number): number {
  const [radius, angle] = draw(seed, n);
  return Math.sqrt(Math.log((radius + 1) * 2 ** -53) * -2) * Math.cos(angle * (2 * Math.PI * 2 ** -53));
}
