// Prints a kernel as a PTX module. Of the user's text only numbers get into it, as hexadecimal bits or decimal
// integers, and the name of the entry, which the caller has checked.
import {
  contentsOf,
  flatten,
  isCollective,
  type Jump,
  type Kernel,
  type Label,
  type Loop,
  type Memory,
  sharedBytesOf,
  sizeOf,
  type Type,
  type Value,
  type Work,
} from '../ir/ir.js';
import { WARP } from '../limits.js';
import { instructionsOf, literal, SIGNED } from './ptx-instructions.js';
import { MathLibrary } from './ptx-math.js';
import { type Writer, writeAccess, writeCollective } from './ptx-memory.js';

const PREFIXES = { bool: '%p', i32: '%r', i64: '%l', f32: '%f', f64: '%d' };
const DECLARED_AS = { bool: 'pred', i32: 'b32', i64: 'b64', f32: 'f32', f64: 'f64' };
const SPECIAL_REGISTERS: Partial<Record<Value['op'], string>> = {
  thread: '%tid.x',
  threads: '%ntid.x',
  privateBytes: '%dynamic_smem_size',
};

export interface Entry {
  readonly name: string;
  /** The number of calls follows them. */
  readonly parameters: readonly { readonly offset: number; readonly size: number; readonly alignment: number }[];
  /** The type of `i`. */
  readonly width: 'i32' | 'i64';
  /** So many threads make each call together. With more than one, the `threads` of a block are fixed. */
  readonly groupSize: number;
  readonly threads: number | undefined;
  /** Gives generated/math.ptx. */
  readMathPtx(): string;
}

class Printer implements Writer {
  readonly lines: string[] = [];
  readonly counts = { bool: 0, i32: 0, i64: 0, f32: 0, f64: 0 };
  readonly math: MathLibrary;
  readonly #entry: Entry;
  readonly #registers = new Map<Value, string>();
  readonly #packs = new Map<Value, string[]>();
  readonly #labels = new Map<Label | Loop, string>();
  readonly #addresses = new Map<Memory, string>();
  /** The shared memory of one group. */
  readonly #groupBytes: number;
  #skips = 0;
  #hasTables = false;

  constructor(entry: Entry, groupBytes: number) {
    this.#groupBytes = groupBytes;
    this.#entry = entry;
    this.math = new MathLibrary(entry.readMathPtx);
  }

  readonly of = (value: Value): string => {
    if (value.op === 'constant') return value.bits?.toString() ?? literal(value.type, value.number as number);
    if (!this.#registers.has(value)) this.#registers.set(value, this.fresh(value.type));
    return this.#registers.get(value) as string;
  };

  fresh(type: Type): string {
    return `${PREFIXES[type]}${this.counts[type]++}`;
  }

  packOf(load: Value, count: number): string[] {
    const registers = Array.from({ length: count }, () => this.fresh(load.type));
    this.#packs.set(load, registers);
    return registers;
  }

  /** Each thread or group strides over the calls, since a large launch has fewer of them than calls. */
  *print([kernel, before, after]: readonly Kernel[], accesses: readonly Value[]): Work<void> {
    const { width, groupSize } = this.#entry;
    this.#hasTables = before !== undefined;
    const [unsigned, multiply] = width === 'i32' ? ['u32', 'mul.lo.u32'] : ['u64', 'mul.wide.u32'];
    const [block, blocks] = ['%ctaid.x', '%nctaid.x'].map((name) => this.compute('i32', 'mov.u32', name));
    const [size, thread] = ['%ntid.x', '%tid.x'].map((name) => this.#inGroups(name));
    const calls = this.compute(width, `ld.param.${unsigned}`, '[calls]');
    const stride = this.compute(width, multiply, blocks, size);
    const index = this.compute(
      width,
      `add.${unsigned}`,
      this.compute(width, multiply, block, size),
      this.compute(width, `cvt.${unsigned}.u32`, thread),
    );
    for (const { memory } of accesses) this.locate(memory as Memory);
    if (before) yield* this.#statements([...before.setup, ...before.body], index);
    this.add('bra done', this.compute('bool', `setp.ge.${unsigned}`, index, calls));
    yield* this.#statements(kernel.setup, index);

    this.lines.push('next:');
    const next = this.compute(width, `add.${unsigned}`, index, stride);
    // The next call's elements are fetched while this one runs. A block with tables has few others beside it, so it looks further.
    const streamed = accesses.filter(
      ({ op, inputs, memory }) =>
        op === 'load' && inputs[0].op === 'index' && memory?.space === 'global' && groupSize === 1,
    );
    const ahead = before ? this.compute(width, `mad.lo.${unsigned}`, stride, 3, next) : next;
    for (const memory of new Set(streamed.map((each) => each.memory as Memory))) {
      const length = this.compute(width, `ld.param.${unsigned}`, this.#argumentAt(memory.place + 8));
      const address = this.compute(
        'i64',
        width === 'i32' ? 'mad.wide.u32' : 'mad.lo.s64',
        ahead,
        sizeOf(memory.stored),
        this.locate(memory),
      );
      this.add(`prefetch.global.L2 [${address}]`, this.compute('bool', `setp.lt.${unsigned}`, ahead, length));
    }
    yield* this.#statements(kernel.body, index);
    this.add(`mov.${unsigned} ${index}, ${next}`);
    this.add('bra next', this.compute('bool', `setp.lt.${unsigned}`, index, calls));
    this.lines.push('done:');
    if (after) yield* this.#statements([...after.setup, ...after.body], index);
    this.add('ret');
  }

  /** A number of threads, in groups. */
  #inGroups(register: string): string {
    return this.compute('i32', 'shr.u32', this.compute('i32', 'mov.u32', register), Math.log2(this.#entry.groupSize));
  }

  add(instruction: string, guard?: string): void {
    this.lines.push(`  ${guard ? `@${guard} ` : ''}${instruction}${instruction.startsWith('{') ? '' : ';'}`);
  }

  compute(type: Type, opcode: string, ...operands: (string | number)[]): string {
    const target = this.fresh(type);
    this.add(`${opcode} ${target}, ${operands.join(', ')}`);
    return target;
  }

  #labelOf(target: Label | Loop): string {
    if (!this.#labels.has(target)) this.#labels.set(target, `L${this.#labels.size}`);
    return this.#labels.get(target) as string;
  }

  #parameterAt(place: number): [name: string, offset: number] {
    const { parameters } = this.#entry;
    const at = parameters.findLastIndex(({ offset }) => offset <= place);
    return [`argument${at}`, place - parameters[at].offset];
  }

  #argumentAt(place: number): string {
    return `[${this.#parameterAt(place).join('+')}]`;
  }

  locate(memory: Memory): string {
    const { space, place } = memory;
    const find = (): string => {
      if (space === 'local' || space === 'constant') return this.compute('i64', 'mov.u64', `${space}${place}`);
      if (space === 'private') return this.compute('i64', 'mov.u64', 'tables');
      if (space === 'shared') {
        const start = this.compute('i64', 'add.s64', this.compute('i64', 'mov.u64', 'arrays'), place);
        const isAlone = this.#entry.threads === this.#entry.groupSize;
        return isAlone ? start : this.compute('i64', 'mad.wide.u32', this.#inGroups('%tid.x'), this.#groupBytes, start);
      }
      if (space === 'global')
        return this.compute('i64', 'cvta.to.global.u64', this.compute('i64', 'ld.param.u64', this.#argumentAt(place)));
      const [name, offset] = this.#parameterAt(place);
      return this.compute('i64', 'add.s64', this.compute('i64', 'mov.u64', name), offset);
    };
    if (!this.#addresses.has(memory)) this.#addresses.set(memory, find());
    return this.#addresses.get(memory) as string;
  }

  *#statements(statements: Kernel['body'], index: string): Work<void> {
    for (const statement of statements) {
      if (statement.kind === 'label') this.lines.push(`${this.#labelOf(statement)}:`);
      else if (statement.kind === 'jump') this.#jump(statement);
      else if (statement.kind === 'loop') {
        this.#pass(statement.parameters, statement.args.map(this.of));
        this.lines.push(`${this.#labelOf(statement)}:`);
        if (statement.style === 'cold') this.add('.pragma "nounroll"');
        yield* this.#statements(statement.body, index);
      } else if (statement.op === 'index') this.#registers.set(statement, index);
      else if (statement.op === 'part')
        this.#registers.set(statement, this.#packs.get(statement.inputs[0])?.[Number(statement.name)] as string);
      else this.#instruction(statement);
      yield;
    }
  }

  #pass(parameters: readonly Value[], sources: readonly string[]): void {
    for (const [at, parameter] of parameters.entries())
      this.add(`mov.${SIGNED[parameter.type]} ${this.of(parameter)}, ${sources[at]}`);
  }

  #jump({ to, args, when }: Jump): void {
    const skip = when && args.length > 0 && `S${this.#skips++}`;
    if (skip) this.add(`bra ${skip}`, `!${this.of(when)}`);
    // All sources are read before any parameter is set, since one parameter of a loop may be the source of another.
    const copyOf = (arg: Value): string =>
      arg.op === 'parameter' && to.kind === 'loop'
        ? this.compute(arg.type, `mov.${SIGNED[arg.type]}`, this.of(arg))
        : this.of(arg);
    this.#pass(to.parameters, args.map(copyOf));
    this.add(`bra ${this.#labelOf(to)}`, when && !skip ? this.of(when) : undefined);
    if (skip) this.lines.push(`${skip}:`);
  }

  #instruction(value: Value): void {
    const { op, memory } = value;
    // From sm_70 on, this is `fence.sc.gpu`, which older targets lack.
    if (op === 'fence') this.add('membar.gl');
    else if (op === 'barrier' || isCollective(value)) writeCollective(this, value);
    else if (SPECIAL_REGISTERS[op]) this.add(`mov.u32 ${this.of(value)}, ${SPECIAL_REGISTERS[op]}`);
    else if (!memory) for (const instruction of instructionsOf(value, this)) this.add(instruction);
    else if (op === 'argument')
      this.add(`ld.param.${memory.stored} ${this.of(value)}, ${this.#argumentAt(memory.place)}`);
    else if (op === 'clear') this.#clear(memory);
    else writeAccess(this, value, memory, this.#isStreamed(value));
  }

  /** What is touched once should not push out of the cache the elements that are being updated, or a row that is read again. */
  #isStreamed({ op, inputs }: Value): boolean {
    return op === 'load' ? this.#hasTables && inputs[0].op === 'index' : this.#entry.groupSize >= WARP;
  }

  #clear(memory: Memory): void {
    const [offset, again] = [this.compute('i64', 'mov.u64', 0), `S${this.#skips++}`];
    this.lines.push(`${again}:`);
    this.add(
      `st.local.u64 [${this.compute('i64', 'add.s64', this.locate(memory), offset)}], ${this.compute('i64', 'mov.u64', 0)}`,
    );
    this.add(`add.s64 ${offset}, ${offset}, 8`);
    this.add(`bra ${again}`, this.compute('bool', 'setp.lt.s64', offset, localBytes(memory)));
  }
}

/** In whole words of 8 bytes. */
const localBytes = ({ stored, length = 0 }: Memory): number =>
  8 * Math.max(Math.ceil((length * sizeOf(stored)) / 8), 1);

/** `parts` are the kernel, and perhaps what a block does before its first call and after its last. */
export function* printPtx(parts: readonly Kernel[], entry: Entry): Work<{ text: string; sharedBytes: number }> {
  const accesses = parts
    .flatMap(({ body }) => flatten(body))
    .filter((each): each is Value => each.kind === 'value' && each.memory !== undefined);
  const locals = new Map(
    accesses.flatMap(({ memory }) => (memory?.space === 'local' ? [[memory.place, memory] as const] : [])),
  );
  const groupBytes = accesses.reduce(
    (most, { memory }) =>
      memory?.space === 'shared' ? Math.max(most, memory.place + sharedBytesOf(localBytes(memory))) : most,
    0,
  );
  const sharedBytes = (groupBytes * (entry.threads ?? 0)) / entry.groupSize;
  const printer = new Printer(entry, groupBytes);
  yield* printer.print(parts, accesses);
  const addsDoubles = accesses.some(({ op, type }) => op === 'update' && type === 'f64');
  const text = [
    // As scripts/nvrtc.js makes the built-in kernels. Every driver from 525 on takes it.
    ...['.version 8.0', `.target sm_${addsDoubles ? 60 : 50}`, '.address_size 64'],
    ...(parts.length > 1 ? ['.extern .shared .align 8 .b8 tables[];'] : []),
    ...[...new Set(accesses.map(({ memory }) => memory as Memory))]
      .filter(({ values }) => values)
      .map((memory) => `.global .align 8 .b8 constant${memory.place}[] = {${contentsOf(memory).join(', ')}};`),
    ...printer.math.definitions,
    `.visible .entry ${entry.name}(`,
    ...entry.parameters.map(({ size, alignment }, at) => `  .param .align ${alignment} .b8 argument${at}[${size}],`),
    '  .param .u64 calls',
    entry.threads ? `) .maxntid ${entry.threads} {` : ') {',
    ...(sharedBytes > 0 ? [`  .shared .align 16 .b8 arrays[${sharedBytes}];`] : []),
    ...[...locals].map(([place, memory]) => `  .local .align 8 .b8 local${place}[${localBytes(memory)}];`),
    ...Object.entries(printer.counts).map(
      ([type, count]) => `  .reg .${DECLARED_AS[type as Type]} ${PREFIXES[type as Type]}<${count + 1}>;`,
    ),
    printer.lines.join('\n'),
    '}\n',
  ].join('\n');
  return { text, sharedBytes };
}
