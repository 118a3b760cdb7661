// Seeded cases for the operations: types, layouts, lengths on both sides of every kernel's thresholds, and edge values.
import { randomSource } from '../support/random.js';

export const ARRAYS = {
  int8: Int8Array,
  uint8: Uint8Array,
  int16: Int16Array,
  uint16: Uint16Array,
  int32: Int32Array,
  uint32: Uint32Array,
  int64: BigInt64Array,
  uint64: BigUint64Array,
  float16: Uint16Array,
  bfloat16: Uint16Array,
  float32: Float32Array,
  float64: Float64Array,
};
export const DTYPES = Object.keys(ARRAYS);

export interface Input {
  dtype: string;
  shape: number[];
  strides: number[];
  offset: number;
  isTensor: boolean;
  /** The operation gets it through a `lazy` that changes nothing. */
  isLazy?: boolean;
  elements?: ArrayBufferView;
}

const LENGTHS = [2, 3, 31, 32, 33, 100, 257, 1024, 1025, 2048, 2049, 4099, 8192, 16_385, 40_001, 70_003];
const FLOAT_EDGES = [0, -0, NaN, Infinity, -Infinity, 65519.99, 65520, 2 ** 31, 2 ** 63, 2 ** 64, 3e-8, 1e-40, 255.5];
const HALF_EDGES = [0, 0x8000, 0x7c00, 0xfc00, 0x7f80, 0xff80, 0x7fff, 0xffff, 1];
const WIDE_EDGES = [2n ** 63n, 2n ** 63n - 1n, -1n, 2n ** 62n + 2n ** 38n + 1n, -(2n ** 62n + 2n ** 54n + 1n)];

/** Beside `axis`. `k` and `to` stand for the second argument. */
const OPTIONS = {
  convert: ['to'],
  scan: ['exclusive', 'dtype'],
  sort: ['descending'],
  argSort: ['descending', 'indexType'],
  topK: ['k', 'largest', 'indexType'],
  argMin: ['indexType'],
  argMax: ['indexType'],
  nonzero: ['indexType'],
  variance: ['ddof'],
  unique: ['inverse', 'indexType'],
  searchSorted: ['side', 'indexType'],
};

const REDUCTIONS = /^(sum|mean|variance|min|max|argMin|argMax|softmax|normalize)$/;

/** Functions of `map` and `lazy`, each as JavaScript and as NumPy on doubles. `i` is the index. */
export const EXPRESSIONS = [
  ['a * b + k', 'a * b + k'],
  ['(a - b) ** 2 / (1 + Math.abs(c))', '(a - b) ** 2 / (1 + abs(c))'],
  ['a > b ? c : k', 'np.where(a > b, c, k)'],
  ['a <= b && c !== 0', '(a <= b) & (c != 0)'],
  ['Math.max(a, b) + (i % 7)', 'np.maximum(a, b) + i % 7'],
  ['Math.tanh(a) * Math.exp(-Math.abs(b)) + c', 'np.tanh(a) * np.exp(-abs(b)) + c'],
  ['{ let s = a; for (let j = 0; j < i % 4; j++) s += b; return s; }', 'a + i % 4 * b'],
];

/** The kinds of source that every operation gets for every type. */
export const KINDS = ['empty', 'one', 'view', 'view', 'rows', 'strided', 'strided'] as const;

/** `exact` numbers add up without rounding in any order, and `few` are such numbers with edge values among them. */
type Style = 'exact' | 'few' | 'any';

export class Cases {
  readonly #random;

  readonly #lengths: readonly number[];

  /** `longest` bounds the length of a row. */
  constructor(seed: number, longest = Infinity) {
    this.#lengths = LENGTHS.filter((length) => length <= longest);
    this.#random = randomSource(seed);
  }

  below = (count: number): number => Math.floor(this.#random() * count);
  pick = <T>(list: readonly T[]): T => list[this.below(list.length)];

  #elements(dtype: string, length: number, style: Style) {
    const elements = new ARRAYS[dtype](length);
    const [isHalf, isWide] = [dtype.endsWith('float16'), dtype.endsWith('int64')];
    const bits = new Uint8Array(elements.buffer);
    if (style === 'any' || (style === 'exact' && dtype.includes('int')))
      for (let at = 0; at < bits.length; at++) bits[at] = this.below(256);
    const small = isHalf
      ? dtype === 'float16'
        ? [0, 0x3c00, 0xbc00, 0x3800]
        : [0, 0x3f80, 0xbf80, 0x3f00]
      : [0, 1, -1, 2.5];
    const edges = isHalf ? HALF_EDGES : isWide ? WIDE_EDGES : FLOAT_EDGES;
    const hasEdges = style !== 'exact' && this.below(3) > 0;
    for (let at = 0; at < length; at++) {
      if (hasEdges && this.below(9) === 0) elements[at] = this.pick<unknown>(edges);
      else if (style === 'few' || (style === 'exact' && dtype.includes('float')))
        elements[at] = isWide ? BigInt(this.below(4) - 1) : this.pick(small);
      else if (!isHalf && dtype.includes('float') && (!hasEdges || at % 2))
        elements[at] = (this.#random() - 0.5) * 10 ** this.below(7);
    }
    return elements;
  }

  shape(kind: string): number[] {
    const length = this.pick(this.#lengths);
    const few = () => 1 + this.below(4);
    const most = this.#lengths.length < LENGTHS.length ? 2500 / length : length > 300 ? 12 : 600;
    if (kind === 'rows') return [length > 5000 ? few() : 1 + this.below(most), length];
    if (kind === 'strided') return [few(), few()].toSpliced(this.below(3), 0, Math.min(length, 16_385));
    return [{ empty: 0, one: 1, long: 1_000_003 }[kind] ?? length];
  }

  /** A strided one has its axes in another order, with gaps, and perhaps backwards. */
  input(
    dtype: string,
    shape: number[],
    kind: string,
    style = this.pick(['few', 'any', 'any'] as const) as Style,
  ): Input {
    const isStrided = kind === 'strided';
    const order = [...shape.keys()].reverse();
    if (isStrided) order.unshift(...order.splice(this.below(order.length), 1));
    const strides: number[] = [];
    let [span, offset] = [isStrided ? 1 + this.below(2) : 1, this.below(2)];
    const start = offset;
    for (const axis of order) {
      strides[axis] = isStrided && this.below(3) === 0 ? -span : span;
      if (strides[axis] < 0) offset += span * Math.max(shape[axis] - 1, 0);
      span *= shape[axis];
    }
    const isTensor = shape.length > 1 || isStrided;
    const isLazy = this.below(5) === 0;
    return {
      dtype,
      shape,
      strides,
      offset,
      isTensor,
      isLazy,
      elements: this.#elements(dtype, start + span + 1, style),
    };
  }

  #indices(count: number, limit: number, kind: string): Input {
    const dtype = this.pick(DTYPES.slice(0, 8));
    const input = this.input(dtype, [count], kind, 'few');
    const bound = Math.min(limit, 2 ** (8 * ARRAYS[dtype].BYTES_PER_ELEMENT - 1));
    const elements = input.elements as Uint8Array;
    return {
      ...input,
      elements: elements.map(() => (dtype.endsWith('64') ? BigInt : Number)(this.below(bound)) as number),
    };
  }

  /** Inputs of any types that broadcast. For `lazy` the result is reduced along the last axis. */
  #mapping(op: string, dtype: string, kind: string) {
    const [shape, expression] = [this.shape(kind), this.pick(EXPRESSIONS)];
    const broadcast = () => shape.slice(this.below(shape.length)).map((size) => (this.below(3) === 0 ? 1 : size));
    const inputs = [shape, this.pick([shape, broadcast()]), broadcast()].map((own, at) => {
      const type = at === 0 || this.below(2) === 0 ? dtype : this.pick(DTYPES);
      const input = this.input(type, own, at === 0 ? kind : this.pick([kind, 'view', 'strided']), 'exact');
      // Products of large integers would be rounded.
      const small = (input.elements as Int8Array).map((each) =>
        type.endsWith('int64') ? each % (9n as never) : each % 9,
      );
      return type.includes('int') ? { ...input, elements: small } : input;
    });
    return {
      op,
      kind,
      inputs,
      options: {
        expression,
        k: this.pick([0, 2, -0.75]),
        dtype: this.pick([undefined, undefined, 'float64', 'float32']),
      },
    };
  }

  /** Sometimes several. */
  #axes(rank: number, axis: number | undefined) {
    return rank > 1 && this.below(3) === 0 ? [...Array(rank).keys()].filter(() => this.below(3) > 0) : axis;
  }

  make(op: string, given: string, kind: string) {
    const isRescaling = op === 'softmax' || op === 'normalize';
    const dtype = isRescaling && given.includes('int') ? this.pick(DTYPES.slice(8)) : given;
    if (op === 'map' || op === 'lazy') return this.#mapping(op, dtype, kind);
    const shape = this.shape(kind === 'empty' && /min|max/i.test(op) ? 'one' : kind);
    const reduce = op === 'scatter' ? this.pick([undefined, undefined, 'add', 'add', 'min', 'max']) : undefined;
    const isExact = /sum|scan|mean/.test(op) || reduce === 'add';
    const source = this.input(dtype, shape, kind, isExact ? 'exact' : undefined);
    const flip = () => this.below(2) === 0;
    const axis =
      shape.length > 1 && this.below(4) > 0 && !/convert|select|nonzero|gather|scatter|unique|search/.test(op)
        ? flip()
          ? shape.indexOf(Math.max(...shape))
          : this.below(shape.length)
        : undefined;
    const length = axis === undefined ? shape.reduce((a, b) => a * b) : shape[axis];
    const k = Math.min(length, this.pick([1, 10, 10, 129, 1000, 2048, 2049]));
    const drawn = {
      indexType: this.pick(['uint32', 'uint32', 'uint64']),
      k,
      to: this.pick(DTYPES),
      exclusive: flip(),
      descending: flip(),
      largest: flip(),
      inverse: flip(),
      ddof: this.below(2),
      side: this.pick(['left', 'right']),
      // Random integers do not add up exactly as floats, and devices add in different orders.
      dtype: flip() ? this.pick(dtype.includes('int') ? DTYPES.slice(0, 8) : DTYPES) : undefined,
    };
    const options: Record<string, unknown> = { axis, reduce };
    if (REDUCTIONS.test(op)) options.axis = op.startsWith('arg') ? axis : this.#axes(shape.length, axis);
    if (REDUCTIONS.test(op) && !isRescaling) options.keepDims = this.below(4) === 0;
    for (const name of OPTIONS[op] ?? []) options[name] = drawn[name];
    const inputs = [source];
    const count = shape[0] && this.below(2 * shape[0] + 1);
    // Many indices into few rows.
    if (reduce && shape[0] > 40 && flip())
      inputs[0] = this.input(dtype, shape.with(0, 5), kind, isExact ? 'exact' : undefined);
    if (op === 'select') inputs.push(this.input(this.pick(DTYPES), [shape[0]], kind, 'few'));
    if (op === 'gather' || op === 'scatter') inputs.push(this.#indices(count, inputs[0].shape[0], kind));
    if (op === 'scatter' && this.below(4) === 0) options.k = 1;
    else if (op === 'scatter')
      inputs.push(this.input(dtype, shape.with(0, count), kind, isExact ? 'exact' : undefined));
    if (op === 'scatter') inputs[0].isLazy = false;
    // The test sorts this one.
    if (op === 'searchSorted')
      inputs.unshift(this.input(flip() ? dtype : this.pick(DTYPES), [Math.min(length, 200_000)], 'view'));
    return { op, kind, inputs, options };
  }
}
