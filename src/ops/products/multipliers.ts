// The ways to multiply the tiles of one step, and to add that to the sums in a thread's registers: plain
// multiply-adds on any GPU and for every `matmul` of `float32`, a warp's tensor cores from `sm_80`, and `wgmma` on Hopper.
import { DIRECT_KEY } from '../../native/generated/kernels.js';
import { type Description, LINE, sumTypeOf } from './description.js';
import { load, multiplyAdd, SUFFIXES, unpack, zeroOf } from './elements.js';
import type { OperandTile } from './operand-tile.js';
import { group, type Ptx, type Register, range } from './ptx.js';

export interface Multiplier {
  /** A thread's first place in the tile, along m and along n. */
  readonly origin: readonly Register[];
  /** Its sums, with their places counted from there. */
  readonly sums: readonly { readonly register: Register; readonly place: readonly number[] }[];
  /** `stage` is the address of the tiles, and `left` is what is left of k. */
  step(stage: Register, left: Register): void;
}

type Tiles = readonly OperandTile[];
type Make = (code: Ptx, description: Description, tiles: Tiles, thread: Register) => Multiplier;

/** Each thread has a small grid of sums, and loads a few elements of k for each of its rows and columns at a time. */
const plain: Make = (code, { m, n, threads, along, type, ending }, tiles, thread) => {
  const [sumType, spread, depth] = [sumTypeOf(type), [along, threads / along], type === 'float64' ? 2 : 4];
  const sides = tiles.map((tile, side) => {
    const count = [m, n][side] / spread[side];
    // Neighbours in shared memory go to one thread.
    const run = tile.isAlongK ? 1 : Math.min(depth, count);
    // Shared memory serves half a warp at once if neighbouring lanes, or every other, load the same 16 bytes.
    const origin =
      side === 0
        ? code.add(code.digit(thread, 1, 2, run), code.digit(thread, 2 * spread[1], spread[0] / 2, 2 * run))
        : code.digit(thread, 2, spread[1], run);
    const places = range(count).map((at) => (at % run) + (at - (at % run)) * spread[side]);
    return { tile, run, origin, places, offset: tile.offsetOf(origin, 0) };
  });
  const sums = sides[0].places.flatMap((row) =>
    sides[1].places.map((column) => ({ register: zeroOf(code, sumType), place: [row, column] })),
  );
  /** By the row, and then by k. */
  const valuesOf = (
    { tile, run, places, offset }: (typeof sides)[number],
    stage: Register,
    k: Register,
  ): Register[][] => {
    const address = code.add(stage, code.word('xor.b32', offset, tile.offsetOf(0, k)));
    const read = (row: number, at: number, count: number): Register[] =>
      unpack(code, type, load(code, 'shared', tile.at(address, row, at), count * tile.size, tile.size), count);
    if (tile.isAlongK) return places.map((row) => read(row, 0, depth));
    const byK = range(depth).map((at) => places.flatMap((row, which) => (which % run === 0 ? read(row, at, run) : [])));
    return places.map((_, which) => byK.map((values) => values[which]));
  };
  const isDirect = ending.kind === 'bound' && ending.keyForm === DIRECT_KEY;
  return {
    origin: sides.map(({ origin }) => origin),
    sums,
    step(stage, left) {
      code.loop(0, code.word('min.s32', left, tiles[0].depth), depth, true, (k) => {
        const [a, b] = sides.map((side) => valuesOf(side, stage, k));
        for (const [row, xs] of a.entries()) {
          for (const [at, x] of xs.entries()) {
            for (const [column, ys] of b.entries()) {
              const { register } = sums[row * b.length + column];
              const difference =
                isDirect && code.make(type === 'float64' ? 'd' : 'r', `sub.${SUFFIXES[sumType]}`, x, ys[at]);
              code.emit(multiplyAdd(sumType), register, difference || x, difference || ys[at], register);
            }
          }
        }
      });
    },
  };
};

/** Tensor cores give a warp blocks of 16 by 8 sums, of which each thread has four. These are by the row of blocks. */
function blocksOfSums(code: Ptx, { type }: Description, rows: number, columns: number): Multiplier['sums'][][] {
  return range(rows / 16).map((row) =>
    range(columns / 8).map((column) =>
      range(4).map((at) => ({
        register: zeroOf(code, sumTypeOf(type)),
        place: [16 * row + 8 * (at >> 1), 8 * column + (at & 1)],
      })),
    ),
  );
}

const originInWarp = (code: Ptx, thread: Register, corner: readonly Register[]): Register[] => [
  code.add(corner[0], code.digit(thread, 4, 8)),
  code.add(corner[1], code.digit(thread, 1, 4, 2)),
];

const registersOf = (sums: Multiplier['sums']): string => group(sums.map(({ register }) => register));

/** Singles are multiplied with 11 bits, which only the keys of `nearest` can afford. */
const TENSOR_TYPES = {
  int8: 's8',
  uint8: 'u8',
  float16: 'f16',
  bfloat16: 'bf16',
  float32: 'tf32',
  float64: 'f64',
} as const;

const byWarp: Make = (code, description, tiles, thread) => {
  const { m, n, threads, along, type, architecture } = description;
  const [extents, { size }] = [[m / along, n / (threads / 32 / along)], tiles[0]];
  const corner = [
    code.digit(thread, 32, along, extents[0]),
    code.digit(thread, 32 * along, threads / 32 / along, extents[1]),
  ];
  const [blocks, chunk] = [blocksOfSums(code, description, extents[0], extents[1]), 16 / size];
  const [from, to] = [TENSOR_TYPES[type], SUFFIXES[sumTypeOf(type)]];

  // Each lane names one line of the four squares that `ldmatrix` loads. Those of `a` go along m first, and of `b` along k.
  const offsets = tiles.map((tile, side) => {
    if (size === 8) return tile.offsetOf(code.add(corner[side], code.digit(thread, 4, 8)), code.digit(thread, 1, 4, 4));
    const [row, k] = [
      code.add(corner[side], code.digit(thread, side ? 16 : 8, 2, 8)),
      code.digit(thread, side ? 8 : 16, 2, chunk),
    ];
    const line = code.digit(thread, 1, 8);
    return tile.isAlongK ? tile.offsetOf(code.add(row, line), k) : tile.offsetOf(row, code.add(k, line));
  });
  const multiply = (shape: string, sums: Multiplier['sums'], a: readonly Register[], b: readonly Register[]): void =>
    code.emit(
      `mma.sync.aligned.${shape}.row.col.${to}.${from}.${from}.${to}`,
      registersOf(sums),
      group(a),
      group(b),
      registersOf(sums),
    );

  function narrowStep(addresses: Register[], k: number): void {
    const [a, b] = tiles.map((tile, side) =>
      range(extents[side] / 16).map((block) => {
        const squares = range(4).map(() => code.register('r'));
        code.emit(
          `ldmatrix.sync.aligned.m8n8.x4${tile.isAlongK ? '' : '.trans'}.shared.b16`,
          group(squares),
          tile.at(addresses[side], 16 * block, k),
        );
        return squares;
      }),
    );
    for (const [row, inRow] of blocks.entries())
      for (const [column, sums] of inRow.entries())
        multiply(`m16n8k${2 * chunk}`, sums, a[row], b[column >> 1].slice(2 * (column & 1), 2 * (column & 1) + 2));
  }

  // The order of k is free, as long as both sides agree. So a thread takes two neighbours at once.
  function wideStep(addresses: Register[], k: number): void {
    const [a, b] = tiles.map((tile, side) =>
      range(extents[side] / 8).map((block) =>
        (tile.isAlongK ? [k] : [k, k + 1]).flatMap((at) =>
          load(code, 'shared', tile.at(addresses[side], 8 * block, at), tile.isAlongK ? 16 : 8, 8),
        ),
      ),
    );
    for (const at of [0, 1]) {
      for (const [row, inRow] of blocks.entries()) {
        for (const [column, sums] of inRow.entries()) {
          const [own, other] = [[a[2 * row][at], a[2 * row + 1][at]], [b[column][at]]];
          if (architecture >= 90) multiply('m16n8k4', sums, own, other);
          else for (const half of [0, 1]) multiply('m8n8k4', sums.slice(2 * half, 2 * half + 2), [own[half]], other);
        }
      }
    }
  }

  return {
    origin: originInWarp(code, thread, corner),
    sums: blocks.flat(2),
    step(stage) {
      const addresses = offsets.map((offset) => code.add(stage, offset));
      if (size === 8) for (const k of [0, 2]) wideStep(addresses, k);
      else for (const part of range(4)) narrowStep(addresses, 2 * chunk * part);
    },
  };
};

/** Four warps take 64 rows of the tile, straight from shared memory. The kernel has to wait for them. */
const byFourWarps: Make = (code, description, tiles, thread) => {
  const [{ n, threads, type }, { size }] = [description, tiles[0]];
  const [sums, from] = [blocksOfSums(code, description, 16, n).flat(2), TENSOR_TYPES[type]];
  const opcode = `wgmma.mma_async.sync.aligned.m64n${n}k${32 / size}.${SUFFIXES[sumTypeOf(type)]}.${from}.${from}`;
  const options = size === 1 ? [] : size === 4 ? [1, 1] : [1, 1, ...tiles.map(({ isAlongK }) => Number(!isAlongK))];
  const ownRows = code.uniform(code.digit(thread, 128, threads / 128, 64 * LINE));
  // A descriptor has, in units of 16 bytes, an address, the distance between squares, and that between groups of 8 lines.
  const layout = (1n << 62n) | (BigInt((8 * LINE) / 16) << 32n) | (BigInt((64 * LINE) / 16) << 16n);
  return {
    origin: originInWarp(code, thread, [code.digit(thread, 32, threads / 32, 16), code.word('mov.b32', 0)]),
    sums,
    step(stage) {
      const descriptors = [ownRows, tiles[1].start].map((start) =>
        code.long('or.b64', code.widen(code.digit(code.add(stage, start), 16, 2 ** 14)), String(layout)),
      );
      code.emit('wgmma.fence.sync.aligned');
      for (const part of range(4)) {
        const moved = descriptors.map((each, side) =>
          code.long('add.s64', each, (part * (tiles[side].isAlongK ? 32 : 16 * LINE)) / 16),
        );
        code.emit(opcode, registersOf(sums), ...moved, 1, ...options);
      }
      code.emit('wgmma.commit_group.sync.aligned');
    },
  };
};

export const MULTIPLIERS = { fma: plain, mma: byWarp, wgmma: byFourWarps };
