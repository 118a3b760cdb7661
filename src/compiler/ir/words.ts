// Integers of several words of 64 bits, the lowest first. They wrap at their last word.
import type { Builder } from './builder.js';
import type { Value } from './ir.js';

export type Words = readonly Value[];

export class WordMath {
  readonly code: Builder;
  readonly zero: Value;

  constructor(code: Builder) {
    this.code = code;
    this.zero = code.constant('i64', 0);
  }

  constant(value: bigint, count: number): Words {
    return Array.from({ length: count }, (_, at) => this.code.constant('i64', value >> BigInt(64 * at)));
  }

  /** The word that stands for all above the last. */
  fillOf(a: Words, isSigned: boolean): Value {
    return isSigned ? this.code.applyTo('shr', a[a.length - 1], 63) : this.zero;
  }

  /** Cuts it, or extends it. */
  resize(a: Words, count: number, isSigned = false): Words {
    return Array.from({ length: count }, (_, at) => a[at] ?? this.fillOf(a, isSigned));
  }

  /** 1 or 0. */
  bit(flag: Value): Value {
    return this.code.apply('select', flag, this.code.constant('i64', 1), this.zero);
  }

  select(flag: Value, yes: Words, no: Words): Words {
    return yes.map((word, at) => this.code.apply('select', flag, word, no[at]));
  }

  /** The result is as long as `a`. Words that `b` lacks are 0. */
  add(a: Words, b: Words): Words {
    const { code } = this;
    let carry = this.zero;
    return a.map((word, at) => {
      const sum = code.apply('add', word, b[at] ?? this.zero);
      const all = code.apply('add', sum, carry);
      const wraps = word === this.zero ? code.false : code.apply('ult', sum, word);
      carry = this.bit(code.or(wraps, code.apply('ult', all, sum)));
      return all;
    });
  }

  sub(a: Words, b: Words): Words {
    const { code } = this;
    let borrow = this.zero;
    return a.map((word, at) => {
      const difference = code.apply('sub', word, b[at] ?? this.zero);
      const all = code.apply('sub', difference, borrow);
      borrow = this.bit(code.or(code.apply('ult', word, b[at] ?? this.zero), code.apply('ult', difference, borrow)));
      return all;
    });
  }

  negateIf(flag: Value, a: Words): Words {
    return flag === this.code.false ? a : this.select(flag, this.sub(this.constant(0n, a.length), a), a);
  }

  /** The whole product of two words. */
  product(a: Value, b: Value): Words {
    return [this.code.apply('mul', a, b), this.code.apply('mulhi', a, b)];
  }

  mul(a: Words, b: Words): Words {
    let sum = this.constant(0n, a.length);
    for (const [i, left] of a.entries())
      for (const [j, right] of b.slice(0, a.length - i).entries())
        sum = [...sum.slice(0, i + j), ...this.add(sum.slice(i + j), this.product(left, right))];
    return sum;
  }

  isZero(a: Words): Value {
    const { code } = this;
    return code.apply(
      'eq',
      a.reduce((all, word) => code.apply('or', all, word), this.zero),
      this.zero,
    );
  }

  isBelow(a: Words, b: Words, isSigned = false): Value {
    const { code } = this;
    return a.reduce((below, word, at) => {
      const less = code.apply(isSigned && at === a.length - 1 ? 'lt' : 'ult', word, b[at]);
      return code.or(less, code.and(code.apply('eq', word, b[at]), below));
    }, code.false);
  }

  /** `count` is unsigned, and at most `most`. */
  shiftLeft(a: Words, count: Value, most: number): Words {
    const wordAt = (at: number): Value => a[at] ?? this.zero;
    return this.#shift(a.length, count, most, this.zero, (at, words, bits) =>
      this.#funnel('shl', wordAt(at - words), wordAt(at - words - 1), bits),
    );
  }

  /** It gives so many words. */
  shiftRight(a: Words, count: Value, most: number, isSigned = false, length = a.length): Words {
    const fill = this.fillOf(a, isSigned);
    const wordAt = (at: number): Value => a[at] ?? fill;
    return this.#shift(Math.max(a.length, length), count, most, fill, (at, words, bits) =>
      this.#funnel('ushr', wordAt(at + words), wordAt(at + words + 1), bits),
    ).slice(0, length);
  }

  /** Shifts a word, and takes the bits that come in from its neighbour. */
  #funnel(op: 'shl' | 'ushr', word: Value, neighbour: Value, bits: Value): Value {
    const [{ code }, back] = [this, op === 'shl' ? 'ushr' : 'shl'] as const;
    if (bits === this.zero) return word;
    const rest =
      bits.op === 'constant'
        ? code.applyTo(back, neighbour, 64 - (bits.number as number))
        : code.apply(back, code.applyTo(back, neighbour, 1), code.apply('sub', code.constant('i64', 63), bits));
    return code.apply('or', code.apply(op, word, bits), rest);
  }

  #shift(
    length: number,
    count: Value,
    most: number,
    fill: Value,
    find: (at: number, words: number, bits: Value) => Value,
  ): Words {
    const { code } = this;
    const [words, bits] = [code.applyTo('ushr', count, 6), code.applyTo('and', count, 63)];
    return Array.from({ length }, (_, at) => {
      if (most < 64) return find(at, 0, bits);
      let word = fill;
      for (let by = 0; by < length && 64 * by <= most; by++)
        word = code.apply('select', code.applyTo('eq', words, by), find(at, by, bits), word);
      return word;
    });
  }
}
