// Which tile of which matrices a block has.
import { bytesOf, type Description, isListed, type OperandType, type SumType } from './description.js';
import { type Operand, type Ptx, type Register, range } from './ptx.js';

/** Neighbouring blocks go down so many tiles before they go across, so that their operands stay in the cache. */
const BAND = 16;

export class Block {
  readonly code: Ptx;
  readonly thread: Register;
  /** The address of its shared memory. */
  readonly shared: Register;
  /** m and n, in 64 bits. */
  readonly sizes: readonly Register[];
  /** Along m and along n: its first place, in 64 bits, and how many of the tile's are in the matrices. */
  readonly corner: readonly Register[];
  readonly extents: readonly Register[];
  /** The length of its part of k. */
  readonly length: Register;
  readonly #batchPlace: Register[];
  readonly #threads: number;

  /** Writes the code of `body` for the block's tile, or with a list for each of its tiles in turn. */
  static forEach(code: Ptx, description: Description, body: (block: Block) => void): void {
    const n = isListed(description) ? code.long('ld.global.u64', `[${code.argument('listed')}]`) : code.argument('n');
    const [sizes, tile, id] = [
      [code.argument('m'), n],
      [description.m, description.n],
      code.word('mov.u32', '%ctaid.x'),
    ];
    const counts = sizes.map((size, axis) =>
      code.word('cvt.u32.u64', code.long('shr.u64', code.long('add.s64', size, tile[axis] - 1), Math.log2(tile[axis]))),
    );
    const visit = (number: Register): void => body(new Block(code, description, sizes, counts, number));
    if (!isListed(description)) {
      visit(id);
      return;
    }
    code.loop(id, code.word('mul.lo.u32', ...counts), code.word('mov.u32', '%nctaid.x'), true, (number) => {
      visit(number);
      code.emit('bar.sync', 0); // the next tile's operands take the place of this one's sums
    });
  }

  private constructor(
    code: Ptx,
    { m, n, threads, batchRank }: Description,
    sizes: readonly Register[],
    [down, across]: readonly Register[],
    id: Register,
  ) {
    this.sizes = sizes;
    this.#threads = threads;
    this.code = code;
    this.thread = code.word('mov.u32', '%tid.x');
    this.shared = code.word('mov.u32', 'tiles');
    const tile = [m, n];
    const low = (value: Register): Register => code.word('cvt.u32.u64', value);
    const divide = (value: Register, by: Register): Register[] => {
      const quotient = code.word('div.u32', value, by);
      return [quotient, code.word('sub.s32', value, code.word('mul.lo.u32', quotient, by))];
    };

    let [rest, own] = batchRank > 0 ? divide(id, code.word('mul.lo.u32', down, across)) : [id, id];
    this.#batchPlace = range(batchRank).map((axis) => {
      const [quotient, place] = divide(rest, low(code.argument(`batch.${axis}`)));
      rest = quotient;
      return code.widen(place);
    });
    const [band, inBand] = divide(own, code.word('mul.lo.u32', code.word('min.u32', down, BAND), across));
    const [column, row] = divide(inBand, code.word('min.u32', code.word('mad.lo.s32', band, -BAND, down), BAND));
    this.corner = [code.word('mad.lo.u32', band, BAND, row), column].map((at, axis) =>
      code.long('mul.wide.u32', at, tile[axis]),
    );
    this.extents = sizes.map((size, axis) =>
      low(code.long('min.u64', code.long('sub.s64', size, this.corner[axis]), tile[axis])),
    );
    const partLength = code.argument('partLength');
    const before = code.long('mul.lo.u64', this.#batchPlace[0] ?? 0, partLength);
    this.length = low(code.long('min.u64', partLength, code.long('sub.s64', code.argument('k'), before)));
  }

  /** A barrier for the threads that multiply. */
  sync(): void {
    this.code.emit('bar.sync', 1, this.#threads);
  }

  /** The address of the element of one of the arguments' matrices at these places, which have 64 bits. */
  addressIn(matrix: string, type: OperandType | SumType, places: readonly Operand[]): Register {
    const { code } = this;
    const terms = [
      ...places.map((place, axis) => [place, ['outerStride', 'innerStride'][axis]]),
      ...this.#batchPlace.map((place, axis) => [place, `batchStrides.${axis}`]),
    ];
    const element = terms.reduce(
      (sum, [place, stride]) => code.long('mad.lo.s64', place, code.argument(`${matrix}.${stride}`), sum),
      code.argument(`${matrix}.origin`),
    );
    return code.long('mad.lo.s64', element, bytesOf(type), code.argument(`${matrix}.elements`));
  }
}
