// Elements in registers: loading them, and converting them to and from the type of their sums.
import { bytesOf, type OperandType, type SumType } from './description.js';
import { group, type Ptx, type Register, range } from './ptx.js';

export const SUFFIXES = { int32: 's32', float32: 'f32', float64: 'f64' } as const;

export const zeroOf = (code: Ptx, type: SumType): Register =>
  type === 'float64' ? code.long('mov.b64', 0) : code.word('mov.b32', 0);

export const multiplyAdd = (type: SumType): string => (type === 'int32' ? 'mad.lo.s32' : `fma.rn.${SUFFIXES[type]}`);

/** The type of an access of so many bytes, which go to words, or with `size` 8 to doubles. */
function accessOf(bytes: number, size: number): [suffix: string, count: number] {
  const [count, bits] = size === 8 ? [bytes / 8, 'b64'] : [Math.ceil(bytes / 4), bytes < 4 ? `u${8 * bytes}` : 'b32'];
  return [count > 1 ? `v${count}.${bits}` : bits, count];
}

/** It gives zeros where the `guard` is false. */
export function load(
  code: Ptx,
  space: string,
  address: string,
  bytes: number,
  size: number,
  guard?: Register,
): Register[] {
  const [suffix, count] = accessOf(bytes, size);
  const words = range(count).map(() =>
    guard ? zeroOf(code, size === 8 ? 'float64' : 'int32') : code.register(size === 8 ? 'd' : 'r'),
  );
  code.emit(`${guard ? `@${guard} ` : ''}ld.${space}.${suffix}`, count > 1 ? group(words) : words[0], address);
  return words;
}

export function store(
  code: Ptx,
  space: string,
  address: string,
  words: readonly Register[],
  bytes: number,
  size: number,
): void {
  code.emit(`st.${space}.${accessOf(bytes, size)[0]}`, address, words.length > 1 ? group(words) : words[0]);
}

/** Gives the first `count` elements in those words, in the type of their sums. */
export function unpack(code: Ptx, type: OperandType, words: readonly Register[], count: number): Register[] {
  const size = bytesOf(type);
  return range(count).map((at) => {
    if (size >= 4) return words[at];
    const [word, shift] = [words[Math.floor((at * size) / 4)], 8 * ((at * size) % 4)];
    if (size === 1) return code.word(type === 'int8' ? 'bfe.s32' : 'bfe.u32', word, shift, 8);
    if (type === 'bfloat16') return shift ? code.word('and.b32', word, 0xffff0000) : code.word('shl.b32', word, 16);
    const halves = [code.register('h'), code.register('h')];
    code.emit('mov.b32', group(halves), word);
    return code.word('cvt.f32.f16', halves[shift / 16]);
  });
}

/** Joins elements of `size` bytes, each in a register of its own, into words. */
export function pack(code: Ptx, elements: readonly Register[], size: number): Register[] {
  const inWord = Math.max(4 / size, 1);
  return range(Math.ceil(elements.length / inWord)).map((word) =>
    elements
      .slice(word * inWord, (word + 1) * inWord)
      .reduce((joined, element, at) => code.word('mad.lo.u32', element, 2 ** (8 * size * at), joined)),
  );
}

/** Rounds a single to the nearest 16-bit float, and gives its bits. */
export function narrow(code: Ptx, type: OperandType | SumType, value: Register, architecture: number): Register {
  if (type === 'float16' || architecture >= 80)
    return code.word('cvt.u32.u16', code.make('h', `cvt.rn.${type === 'float16' ? 'f16' : 'bf16'}.f32`, value));
  const rounded = code.word('shr.u32', code.add(code.add(value, 0x7fff), code.digit(value, 2 ** 16, 2)), 16);
  return code.word('selp.b32', 0x7fc0, rounded, code.test('nan.f32', value, value));
}
