// Writes the PTX of a tile kernel. Registers have only a width, and each instruction gives them a meaning.
import type { Struct } from '../../native/struct.js';

export type Register = string;
export type Operand = Register | number;

const WIDTHS = { p: 'pred', h: 'b16', r: 'b32', d: 'b64' } as const;
export type Width = keyof typeof WIDTHS;

export const range = (count: number): number[] => Array.from({ length: count }, (_, at) => at);
export const group = (registers: readonly Operand[]): string => `{${registers.join(', ')}}`;

/** As an operand. */
export const single = (value: number): string =>
  `0f${new Uint32Array(Float32Array.of(value).buffer)[0].toString(16).padStart(8, '0')}`;

export class Ptx {
  readonly #lines: string[] = [];
  readonly #counts = { p: 0, h: 0, r: 0, d: 0 };
  readonly #arguments: Struct<unknown>;
  #labels = 0;

  constructor(args: Struct<unknown>) {
    this.#arguments = args;
  }

  register(width: Width): Register {
    return `%${width}${this.#counts[width]++}`;
  }

  emit(opcode: string, ...operands: readonly Operand[]): void {
    this.#lines.push(`${opcode} ${operands.join(', ')};`);
  }

  make(width: Width, opcode: string, ...operands: readonly Operand[]): Register {
    const result = this.register(width);
    this.emit(opcode, result, ...operands);
    return result;
  }

  /** An instruction with a result of 32 bits. */
  word(opcode: string, ...operands: readonly Operand[]): Register {
    return this.make('r', opcode, ...operands);
  }

  /** One with a result of 64 bits. */
  long(opcode: string, ...operands: readonly Operand[]): Register {
    return this.make('d', opcode, ...operands);
  }

  test(comparison: string, ...operands: readonly Operand[]): Register {
    return this.make('p', `setp.${comparison}`, ...operands);
  }

  /** `(value / divisor) % count * scale`, where the first two are powers of two. */
  digit(value: Register, divisor: number, count: number, scale = 1): Register {
    return this.word(
      'mul.lo.u32',
      this.word('and.b32', this.word('shr.u32', value, Math.log2(divisor)), count - 1),
      scale,
    );
  }

  add(a: Operand, b: Operand): Register {
    return this.word('add.s32', a, b);
  }

  widen(value: Register): Register {
    return this.long('cvt.u64.u32', value);
  }

  /** The eight bytes of a field of the arguments, such as `a.origin` or `batch.2`. Of a span that is its address. */
  argument(path: string): Register {
    let [offset, struct, stride] = [0, this.#arguments, 0];
    for (const name of path.split('.')) {
      const field = struct.fields.get(name);
      offset += field ? field.offset : Number(name) * stride;
      stride = field?.stride ?? 0;
      if (typeof field?.kind === 'object') struct = field.kind;
    }
    return this.long('ld.param.u64', `[first+${offset}]`);
  }

  when(condition: Register, body: () => void): void {
    const end = `L${this.#labels++}`;
    this.emit(`@!${condition} bra`, end);
    body();
    this.#lines.push(`${end}:`);
  }

  /** The first lane's value, which tells the assembler that the warp has only one. */
  uniform(value: Register): Register {
    return this.word('shfl.sync.idx.b32', value, 0, 31, -1);
  }

  either(condition: Register, body: () => void, otherwise: () => void): void {
    const end = `L${this.#labels++}`;
    this.when(condition, () => {
      body();
      this.emit('bra', end);
    });
    otherwise();
    this.#lines.push(`${end}:`);
  }

  until(attempt: () => Register): void {
    const top = `L${this.#labels++}`;
    this.#lines.push(`${top}:`);
    this.emit(`@!${attempt()} bra`, top);
  }

  /** With `isRolled`, the assembler does not unroll it. */
  loop(begin: Operand, end: Operand, step: Operand, isRolled: boolean, body: (counter: Register) => void): void {
    const [counter, top] = [this.word('mov.b32', begin), `L${this.#labels++}`];
    this.when(this.test('lt.s32', counter, end), () => {
      this.#lines.push(`${top}:`);
      if (isRolled) this.emit('.pragma "nounroll"');
      body(counter);
      this.emit('add.s32', counter, counter, step);
      this.emit(`@${this.test('lt.s32', counter, end)} bra`, top);
    });
  }

  /** The last eight bytes of the arguments are a parameter of their own, as for every generated kernel. */
  finish(name: string, target: string, threads: number, blocksAtOnce: number): string {
    const registers = Object.entries(WIDTHS).map(
      ([name, type]) => `.reg .${type} %${name}<${this.#counts[name as Width] + 1}>;`,
    );
    return `.version 8.0
.target ${target}
.address_size 64
.extern .shared .align 1024 .b8 tiles[];
.visible .entry ${name}(.param .align 8 .b8 first[${this.#arguments.bytes - 8}], .param .u64 last)
.maxntid ${threads}, 1, 1 .minnctapersm ${blocksAtOnce} {
${[...registers, ...this.#lines].join('\n')}
ret;
}
`;
  }
}
