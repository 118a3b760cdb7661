// What becomes of a tile's sums, once they are in shared memory: `matmul` stores them, and `nearest` keeps only bounds.
import * as kernels from '../../native/generated/kernels.js';
import type { Block } from './block.js';
import { type Bounding, bytesOf, type Description, type Storing, sumsLayout, sumTypeOf } from './description.js';
import { load, multiplyAdd, narrow, pack, SUFFIXES, store, unpack, zeroOf } from './elements.js';
import type { OperandTile } from './operand-tile.js';
import { type Operand, type Register, range, single } from './ptx.js';

export interface Ending {
  /** It sees each step's tiles. */
  step?(stage: Register): void;
  /** This comes before the barrier after which all sums are in shared memory, and `finish` after it. */
  prepare?(): void;
  finish(): void;
}

export function storing(
  block: Block,
  description: Description,
  { targetType, biasType, isTransposed, width }: Storing,
): Ending {
  const [{ code }, { pitch, size }, sumType] = [block, sumsLayout(description), sumTypeOf(description.type)];
  const [outer, inner] = isTransposed ? [1, 0] : [0, 1];
  const inLine = [description.m, description.n][inner] / width;

  function storeRun(line: Register, first: Register): void {
    const addressIn = (matrix: string, type: Storing['targetType'], next: number): string => {
      const places = (isTransposed ? [code.add(first, next), line] : [line, code.add(first, next)]).map((place, axis) =>
        code.long('add.s64', block.corner[axis], code.widen(place)),
      );
      return `[${block.addressIn(matrix, type, places)}]`;
    };
    const [address, bytes] = [
      code.word('mad.lo.u32', line, pitch, code.word('mad.lo.u32', first, size, block.shared)),
      Math.min(width * size, 16),
    ];
    const sums = range((width * size) / bytes).flatMap((part) =>
      load(code, 'shared', `[${address}+${part * bytes}]`, bytes, size),
    );
    const values = sums.map((sum, at) => {
      if (!biasType) return sum;
      const [bias] = unpack(
        code,
        biasType,
        load(code, 'global.nc', addressIn('bias', biasType, at), bytesOf(biasType), size),
        1,
      );
      return code.make(size === 8 ? 'd' : 'r', `add.${SUFFIXES[sumType]}`, sum, bias);
    });
    const words =
      targetType === sumType
        ? values
        : pack(
            code,
            values.map((value) => narrow(code, targetType, value, description.architecture)),
            2,
          );
    store(code, 'global', addressIn('target', targetType, 0), words, width * bytesOf(targetType), size);
  }

  return {
    finish() {
      // A thread keeps to one place in the lines, or to a few, so its bias is usually the same throughout.
      const [{ threads }, linesAtOnce] = [description, Math.max(description.threads / inLine, 1)];
      code.loop(code.digit(block.thread, 1, inLine, width), block.extents[inner], threads * width, true, (first) =>
        code.loop(
          code.digit(block.thread, inLine, linesAtOnce),
          block.extents[outer],
          linesAtOnce,
          width === 1 || biasType !== undefined,
          (line) => storeRun(line, first),
        ),
      );
    },
  };
}

const [NO_KEY, TINY_SQUARES] = [single(kernels.NO_KEY), single(kernels.TINY_NORM ** 2)];

/** The rows of `b` lie along k. Each thread adds up the squares of its share of one, step by step. */
export function bounding(
  block: Block,
  description: Description,
  { keyForm, groupRows: planned, hasList }: Bounding,
  rows: OperandTile,
): Ending {
  const [{ code, thread, shared, corner, extents }, { m, n, threads, type, architecture }] = [block, description];
  const [{ pitch }, sumType, shares, isCosine] = [
    sumsLayout(description),
    sumTypeOf(type),
    threads / n,
    keyForm === kernels.COSINE_KEY,
  ];
  const [squares, bits] = [
    range(2).map(() => zeroOf(code, sumType)),
    zeroOf(code, type === 'float64' ? type : 'int32'),
  ];
  const own = rows.offsetOf(code.digit(thread, 1, n), code.digit(thread, n, shares, rows.depth / shares));
  // After the sums, shared memory has each thread's squares, and then each row's scale, offset and norm.
  const [partials, scales, offsets, norms] = [0, threads, threads + n, threads + 2 * n].map(
    (words) => m * pitch + 4 * words,
  );
  const wordAt = (index: Register): Register => code.word('mad.lo.u32', index, 4, shared);
  // As `groupRowsOfList` in native/kernels/ops/products.h has it.
  const leastBits = Math.log2(kernels.LEAST_GROUP_ROWS);
  const addBit = (sum: Operand, at: number): Operand => {
    const most = code.long('shl.b64', code.argument('listGroups'), leastBits + at);
    return code.add(sum, code.word('selp.b32', 1, 0, code.test('gt.u64', block.sizes[1], most)));
  };
  const groupBits = hasList ? range(Math.log2(planned) - leastBits).reduce(addBit, leastBits) : Math.log2(planned);
  const rowsOf = (groups: Operand): Register => code.word('shl.b32', groups, groupBits);
  const groupRows = rowsOf(1);
  const groupAt = (first: Register): Register =>
    code.long('shr.u64', code.long('add.s64', corner[1], code.widen(first)), groupBits);

  /** A row's key is its sum times its scale, plus its offset. */
  function describeRow(): void {
    const address = wordAt(thread);
    const total = range(shares)
      .map((share) => code.word('ld.shared.f32', `[${address}+${partials + 4 * n * share}]`))
      .reduce((a, b) => code.word('add.f32', a, b));
    const counts = code.test('lt.u32', thread, extents[1]);
    let [scale, norm] = [
      single(keyForm === kernels.EXPANDED_KEY ? 2 : keyForm === kernels.DIRECT_KEY ? -1 : 1),
      code.word('sqrt.approx.f32', total),
    ];
    if (isCosine) {
      const isTiny = code.test('lt.f32', total, TINY_SQUARES);
      scale = code.word('selp.f32', single(0), code.word('rsqrt.approx.f32', total), isTiny);
      norm = code.word('selp.f32', single(Infinity), norm, code.test('gt.and.f32', total, single(0), isTiny));
    }
    const offset = keyForm === kernels.EXPANDED_KEY ? code.word('neg.f32', total) : single(0);
    for (const [place, value, otherwise] of [
      [scales, scale, single(0)],
      [offsets, offset, NO_KEY],
      [norms, norm, single(0)],
    ])
      code.emit('st.shared.f32', `[${address}+${place}]`, code.word('selp.f32', value, otherwise, counts));
  }

  function storeReach(first: Register): void {
    const [reach, sign] = [zeroOf(code, 'int32'), zeroOf(code, 'int32')];
    code.loop(first, code.add(first, groupRows), 4, true, (row) => {
      for (const norm of load(code, 'shared', `[${wordAt(row)}+${norms}]`, 16, 4)) {
        code.emit('max.f32', reach, reach, norm);
        code.emit('selp.b32', sign, 0x80000000, sign, code.test('nan.f32', norm, norm));
      }
    });
    code.emit(
      'st.global.b32',
      `[${code.long('mad.lo.u64', groupAt(first), 4, code.argument('reaches'))}]`,
      code.word('or.b32', reach, sign),
    );
  }

  /** With `isPlain`, the keys are the sums themselves. */
  function storeBest(query: Register, first: Register, isPlain: boolean): void {
    const [best, second] = [NO_KEY, NO_KEY].map((key) => code.word('mov.b32', key));
    const takeFour = (row: Operand): void => {
      const address = wordAt(code.add(first, row));
      const line = code.word('mad.lo.u32', query, pitch, address);
      const read = (base: Register, place: number): Register[] => load(code, 'shared', `[${base}+${place}]`, 16, 4);
      const [scale, offset] = [scales, offsets].map((place) => (isPlain ? [] : read(address, place)));
      for (const [at, sum] of read(line, 0).entries()) {
        const plain = isPlain ? sum : code.word('fma.rn.f32', sum, scale[at], offset[at]);
        const key = code.word('or.b32', code.word('and.b32', plain, -kernels.MOST_GROUP_ROWS), code.add(row, at));
        code.emit('max.f32', second, code.word('min.f32', key, best), second);
        code.emit('max.f32', best, key, best);
      }
    };
    if (hasList) code.loop(0, groupRows, 4, true, takeFour);
    else for (const run of range(planned / 4)) takeFour(4 * run);
    const groups = code.long(
      'shr.u64',
      code.long('add.s64', block.sizes[1], code.widen(code.add(groupRows, -1))),
      groupBits,
    );
    const entry = code.long('mad.lo.u64', code.long('add.s64', corner[0], code.widen(query)), groups, groupAt(first));
    store(code, 'global', `[${code.long('mad.lo.u64', entry, 8, code.argument('bests'))}]`, [best, second], 8, 4);
  }

  function addSquares(stage: Register): void {
    const [address, inChunk] = [code.add(stage, own), 16 / rows.size];
    for (const chunk of range(8 / shares)) {
      const words = load(code, 'shared', rows.at(address, 0, chunk * inChunk), 16, rows.size);
      const [isPacked, signs] = [sumType === 'int32' && architecture >= 80, type === 'int8' ? 's32.s32' : 'u32.u32'];
      for (const [at, value] of (isPacked ? words : unpack(code, type, words, inChunk)).entries())
        code.emit(isPacked ? `dp4a.${signs}` : multiplyAdd(sumType), squares[at % 2], value, value, squares[at % 2]);
      if (isCosine) for (const word of words) code.emit(`or.b${type === 'float64' ? 64 : 32}`, bits, bits, word);
    }
  }

  const wantsReach = code.test('ne.and.u64', code.argument('reaches'), 0, code.test('eq.u64', corner[0], 0));
  const keysNeedNorms = isCosine || keyForm === kernels.EXPANDED_KEY;
  return {
    step: (stage) => (keysNeedNorms ? addSquares(stage) : code.when(wantsReach, () => addSquares(stage))),
    prepare() {
      const [a, b] = squares.map((each) =>
        sumType === 'float32' ? each : code.word(`cvt.rn.f32.${SUFFIXES[sumType]}`, each),
      );
      // Squares that have vanished must not pass for a row of zeros.
      const least = code.word(
        'selp.f32',
        single(1e-37),
        single(0),
        code.test(`ne.u${type === 'float64' ? 64 : 32}`, bits, 0),
      );
      code.emit(
        'st.shared.f32',
        `[${wordAt(thread)}+${partials}]`,
        code.word('add.f32', code.word('add.f32', a, b), least),
      );
    },
    finish() {
      code.when(code.test('lt.u32', thread, n), describeRow);
      block.sync();
      const query = code.digit(thread, 1, m);
      const storeAll = (isPlain: boolean) => (): void =>
        code.loop(rowsOf(code.digit(thread, m, threads / m)), extents[1], rowsOf(threads / m), true, (first) =>
          storeBest(query, first, isPlain),
        );
      code.when(code.test('lt.u32', query, extents[0]), () =>
        keyForm === kernels.DOT_KEY
          ? code.either(code.test('eq.u32', extents[1], n), storeAll(true), storeAll(false))
          : storeAll(false)(),
      );
      const first = rowsOf(code.word('sub.s32', threads - 1, thread));
      code.when(code.test('lt.and.u32', first, extents[1], wantsReach), () => storeReach(first));
    },
  };
}
