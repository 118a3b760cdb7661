// One operand's tile in shared memory, and the code that brings each step's elements there.
//
// The 16-byte chunks of a line are exchanged by the line's last three bits. That keeps eight neighbouring lines in
// different banks, and is the layout that Hopper's tensor cores read by themselves.
import { bytesOf, type Description, LINE, type Loading, type OperandType } from './description.js';
import { load, pack, store } from './elements.js';
import { type Operand, type Ptx, type Register, range } from './ptx.js';

/** In elements: a place along m or n, and one along k. */
type Place<T> = readonly [row: T, k: T];

export class OperandTile {
  readonly type: OperandType;
  readonly size: number;
  /** The elements of a line, which is also how much of k a step takes. */
  readonly depth: number;
  readonly isAlongK: boolean;
  /** Where it begins in a stage. */
  readonly start: number;
  readonly #code: Ptx;
  readonly #loading: Loading;
  /** Of a thread's units, counted from its first. */
  readonly #units: Place<number>[];
  readonly #own: Place<Register>;
  readonly #ownOffset: Register;
  /** In bytes of global memory. */
  readonly #strides: Place<Operand>;
  readonly #pointer: Register;
  readonly #rowsLeft: Register;
  readonly #isFull: Register;
  /** With a list: the matrix's row for each of the rows of `#units`. */
  readonly #listedRows: Map<number, Register> | undefined;

  /**
   * `pointer` is to its first element, and it has `rows` that are not beyond the matrix. With `list`, which is the address of
   * its rows' indices, the pointer is to the matrix's first element, and the tile must go along k.
   */
  constructor(
    code: Ptx,
    description: Description,
    name: 'a' | 'b',
    thread: Register,
    pointer: Register,
    rows: Register,
    list?: Register,
  ) {
    const [{ type }, loading, lines] = [description, description[name], name === 'a' ? description.m : description.n];
    const [{ unit, way, isAlongK }, size] = [loading, bytesOf(type)];
    const [depth, inLine, inUnit] = [LINE / size, LINE / unit, unit / size];
    const threads = description.loaders || description.threads;
    this.#code = code;
    this.#loading = loading;
    this.type = type;
    this.size = size;
    this.depth = depth;
    this.isAlongK = isAlongK;
    this.start = name === 'a' ? 0 : description.m * LINE;

    // The units are numbered along the lines or across them, and the block's threads take them in turn.
    const [perLine, perColumn] = way === 'across' ? [1, lines] : [inLine, 1];
    this.#units = range((lines * inLine) / threads).map((turn) => {
      const [line, column] = [
        Math.floor((turn * threads) / perLine) % lines,
        Math.floor((turn * threads) / perColumn) % inLine,
      ];
      return isAlongK ? [line, column * inUnit] : [line - (line % depth) + column * inUnit, line % depth];
    });
    const [line, column] = [code.digit(thread, perLine, lines), code.digit(thread, perColumn, inLine, inUnit)];
    this.#own = isAlongK
      ? [line, column]
      : [code.add(code.word('and.b32', line, -depth), column), code.digit(line, 1, depth)];
    this.#ownOffset = this.offsetOf(...this.#own);

    const strideOf = (field: string, isOfLine: boolean): Operand =>
      isOfLine && (way === 'async' || way === 'whole')
        ? size
        : code.long('mul.lo.s64', code.argument(`${name}.${field}`), size);
    this.#strides = [strideOf('outerStride', !isAlongK), strideOf('innerStride', isAlongK)];
    this.#pointer = code.long(
      'mov.b64',
      this.#moved(
        pointer,
        this.#own.map((each, axis) => (list && axis === 0 ? 0 : code.widen(each))),
      ),
    );
    this.#isFull = code.test('eq.u32', rows, lines);
    this.#rowsLeft = code.word('sub.s32', rows, this.#own[0]);
    if (!list) return;
    const entries = code.long('add.s64', list, code.long('mul.wide.u32', this.#own[0], 4));
    const indexOf = (row: number): Register =>
      load(code, 'global.nc', `[${entries}+${4 * row}]`, 4, 4, code.test('gt.s32', this.#rowsLeft, row))[0];
    this.#listedRows = new Map([...new Set(this.#units.map(([row]) => row))].map((row) => [row, indexOf(row)]));
  }

  /** Where an element is in the tile. */
  offsetOf(row: Operand, k: Operand): Register {
    const [code, { depth, size }] = [this.#code, this];
    const line = this.isAlongK ? code.word('mov.b32', row) : code.add(code.word('and.b32', row, -depth), k);
    const column = code.word('mul.lo.u32', this.isAlongK ? k : code.word('and.b32', row, depth - 1), size);
    return code.word('mad.lo.u32', line, LINE, code.word('xor.b32', column, code.digit(line, 1, 8, 16)));
  }

  /** The address of the element that lies so far from the one at `address`. The two places must have no bit in common. */
  at(address: Register, row: number, k: number): string {
    const { depth, size } = this;
    const [line, column] = this.isAlongK ? [row, k] : [row - (row % depth) + k, row % depth];
    const exchanged = (column * size) ^ ((line % 8) * 16);
    return `[${exchanged ? this.#code.word('xor.b32', address, exchanged) : address}+${this.start + line * LINE}]`;
  }

  /** Loads the next step into a stage, with zeros for what is beyond the matrix. `left` is what is left of k. */
  loadStep(stage: Register, left: Register): void {
    const code = this.#code;
    const [target, kLeft] = [code.add(stage, this.#ownOffset), code.word('sub.s32', left, this.#own[1])];
    // Most steps need no guards, which would take several times the instructions of the copies.
    code.either(
      code.test('ge.and.s32', left, this.depth, this.#isFull),
      () => this.#copy(target),
      () => this.#copy(target, kLeft),
    );
    code.emit('mov.b64', this.#pointer, this.#moved(this.#pointer, [0, this.depth]));
  }

  #copy(target: Register, kLeft?: Register): void {
    const [code, { size }, { unit, way }] = [this.#code, this, this.#loading];
    const isInside = ([row, k]: Place<number>): Register | undefined =>
      kLeft && code.test('gt.and.s32', kLeft, k, code.test('gt.s32', this.#rowsLeft, row));
    let [pointer, last]: [Register, Place<number>] = [this.#pointer, [0, 0]];
    const addressOf = (place: Place<number>): string => {
      const listed = this.#listedRows?.get(place[0]);
      if (listed) return `[${this.#moved(this.#pointer, [code.widen(listed), place[1]])}]`;
      [pointer, last] = [this.#moved(pointer, [place[0] - last[0], place[1] - last[1]]), place];
      return `[${pointer}]`;
    };
    const read = (place: Place<number>, bytes: number): Register[] =>
      load(code, 'global.nc', addressOf(place), bytes, size, isInside(place));
    const bytesAt = ([row, k]: Place<number>, guard: Register): Register => {
      const count = this.isAlongK ? code.add(kLeft as Register, -k) : code.add(this.#rowsLeft, -row);
      return code.word('selp.b32', code.word('mul.lo.s32', code.word('min.s32', count, unit / size), size), 0, guard);
    };
    if (way === 'async') {
      const opcode = `cp.async.${unit === 16 ? 'cg' : 'ca'}.shared.global.L2::256B`;
      for (const place of this.#units) {
        const guard = isInside(place);
        code.emit(opcode, this.at(target, ...place), addressOf(place), unit, ...(guard ? [bytesAt(place, guard)] : []));
      }
      return;
    }
    const loaded = this.#units.map(([row, k]) => {
      if (way === 'whole') return read([row, k], unit);
      return pack(
        code,
        range(unit / size).flatMap((at) => read(this.isAlongK ? [row, k + at] : [row + at, k], size)),
        size,
      );
    });
    for (const [at, words] of loaded.entries())
      store(code, 'shared', this.at(target, ...this.#units[at]), words, unit, size);
  }

  #moved(pointer: Register, by: readonly Operand[]): Register {
    return by.reduce<Register>(
      (sum, count, axis) => (count === 0 ? sum : this.#code.long('mad.lo.s64', this.#strides[axis], count, sum)),
      pointer,
    );
  }
}
