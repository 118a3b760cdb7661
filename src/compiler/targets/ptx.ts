// Prints a kernel as a PTX module. Of the user's text only numbers get into it, as hexadecimal bits or decimal
// integers, and the name of the entry, which the caller has checked.
import {
  flatten,
  type Jump,
  type Kernel,
  type Label,
  type Loop,
  type Memory,
  sizeOf,
  type Type,
  type Value,
  type Work,
} from '../ir/ir.js';
import { functionOf, instructionsOf, literal, type Registers, SIGNED } from './ptx-instructions.js';
import { definitionsOf } from './ptx-math.js';

/** As scripts/nvrtc.js makes the built-in kernels. Every driver from 525 on takes it. */
const HEADER = ['.version 8.0', '.target sm_50', '.address_size 64'];
const PREFIXES = { bool: '%p', i32: '%r', i64: '%l', f32: '%f', f64: '%d' };
const DECLARED_AS = { bool: 'pred', i32: 'b32', i64: 'b64', f32: 'f32', f64: 'f64' };
const ATOMICS: Record<string, string> = {
  add: 'add.u32',
  sub: 'add.u32',
  exchange: 'exch.b32',
  compareExchange: 'cas.b32',
};

export interface Entry {
  readonly name: string;
  /** The number of calls follows them. */
  readonly parameters: readonly { readonly offset: number; readonly size: number; readonly alignment: number }[];
  /** The type of `i`. */
  readonly width: 'i32' | 'i64';
  /** Gives generated/math.ptx. */
  readMathPtx(): string;
}

class Printer implements Registers {
  readonly lines: string[] = [];
  readonly counts = { bool: 0, i32: 0, i64: 0, f32: 0, f64: 0 };
  readonly called = new Set<string>();
  readonly #entry: Entry;
  readonly #registers = new Map<Value, string>();
  readonly #labels = new Map<Label | Loop, string>();
  readonly #addresses = new Map<Memory, string>();
  #skips = 0;

  constructor(entry: Entry) {
    this.#entry = entry;
  }

  readonly of = (value: Value): string => {
    if (value.op === 'constant') return literal(value.type, value.number as number);
    if (!this.#registers.has(value)) this.#registers.set(value, this.fresh(value.type));
    return this.#registers.get(value) as string;
  };

  fresh(type: Type): string {
    return `${PREFIXES[type]}${this.counts[type]++}`;
  }

  /** Each thread strides over the calls, since a large launch has fewer threads than calls. */
  *print({ setup, body }: Kernel, accesses: readonly Value[]): Work<void> {
    const { width } = this.#entry;
    const [unsigned, multiply] = width === 'i32' ? ['u32', 'mul.lo.u32'] : ['u64', 'mul.wide.u32'];
    const [block, blocks, size, thread] = ['%ctaid.x', '%nctaid.x', '%ntid.x', '%tid.x'].map((name) =>
      this.#compute('i32', 'mov.u32', name),
    );
    const calls = this.#compute(width, `ld.param.${unsigned}`, '[calls]');
    const stride = this.#compute(width, multiply, blocks, size);
    const index = this.#compute(
      width,
      `add.${unsigned}`,
      this.#compute(width, multiply, block, size),
      this.#compute(width, `cvt.${unsigned}.u32`, thread),
    );
    this.#add('ret', this.#compute('bool', `setp.ge.${unsigned}`, index, calls));
    for (const { memory } of accesses) this.#locate(memory as Memory);
    yield* this.#statements(setup, index);

    this.lines.push('next:');
    const next = this.#compute(width, `add.${unsigned}`, index, stride);
    // The next call's elements are fetched while this one runs.
    const streamed = accesses.filter(
      ({ op, inputs, memory }) => op === 'load' && inputs[0].op === 'index' && memory?.space === 'global',
    );
    for (const memory of new Set(streamed.map((each) => each.memory as Memory))) {
      const length = this.#compute(width, `ld.param.${unsigned}`, this.#argumentAt(memory.place + 8));
      const address = this.#compute(
        'i64',
        width === 'i32' ? 'mad.wide.u32' : 'mad.lo.s64',
        next,
        sizeOf(memory.stored),
        this.#locate(memory),
      );
      this.#add(`prefetch.global.L2 [${address}]`, this.#compute('bool', `setp.lt.${unsigned}`, next, length));
    }
    yield* this.#statements(body, index);
    this.#add(`mov.${unsigned} ${index}, ${next}`);
    this.#add('bra next', this.#compute('bool', `setp.lt.${unsigned}`, index, calls));
    this.#add('ret');
  }

  #add(instruction: string, guard?: string): void {
    this.lines.push(`  ${guard ? `@${guard} ` : ''}${instruction}${instruction.endsWith('}') ? '' : ';'}`);
  }

  #compute(type: Type, opcode: string, ...operands: (string | number)[]): string {
    const target = this.fresh(type);
    this.#add(`${opcode} ${target}, ${operands.join(', ')}`);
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

  /** Gives the register with the address of element 0. */
  #locate(memory: Memory): string {
    const { space, place } = memory;
    const find = (): string => {
      if (space === 'local') return this.#compute('i64', 'mov.u64', `local${place}`);
      if (space === 'global')
        return this.#compute(
          'i64',
          'cvta.to.global.u64',
          this.#compute('i64', 'ld.param.u64', this.#argumentAt(place)),
        );
      const [name, offset] = this.#parameterAt(place);
      return this.#compute('i64', 'add.s64', this.#compute('i64', 'mov.u64', name), offset);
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
        if (statement.isCold) this.#add('.pragma "nounroll"');
        yield* this.#statements(statement.body, index);
      } else if (statement.op === 'index') this.#registers.set(statement, index);
      else this.#instruction(statement);
      yield;
    }
  }

  #pass(parameters: readonly Value[], sources: readonly string[]): void {
    for (const [at, parameter] of parameters.entries())
      this.#add(`mov.${SIGNED[parameter.type]} ${this.of(parameter)}, ${sources[at]}`);
  }

  #jump({ to, args, when }: Jump): void {
    const skip = when && args.length > 0 && `S${this.#skips++}`;
    if (skip) this.#add(`bra ${skip}`, `!${this.of(when)}`);
    // All sources are read before any parameter is set, since one parameter of a loop may be the source of another.
    const copyOf = (arg: Value): string =>
      arg.op === 'parameter' && to.kind === 'loop'
        ? this.#compute(arg.type, `mov.${SIGNED[arg.type]}`, this.of(arg))
        : this.of(arg);
    this.#pass(to.parameters, args.map(copyOf));
    this.#add(`bra ${this.#labelOf(to)}`, when && !skip ? this.of(when) : undefined);
    if (skip) this.lines.push(`${skip}:`);
  }

  #instruction(value: Value): void {
    const { op, memory } = value;
    if (op === 'call') this.called.add(functionOf(value));
    // From sm_70 on, this is `fence.sc.gpu`, which older targets lack.
    if (op === 'fence') this.#add('membar.gl');
    else if (!memory) for (const instruction of instructionsOf(value, this)) this.#add(instruction);
    else if (op === 'argument')
      this.#add(`ld.param.${memory.stored} ${this.of(value)}, ${this.#argumentAt(memory.place)}`);
    else if (op === 'clear') this.#clear(memory);
    else this.#access(value, memory);
  }

  #clear(memory: Memory): void {
    const [offset, again] = [this.#compute('i64', 'mov.u64', 0), `S${this.#skips++}`];
    this.lines.push(`${again}:`);
    this.#add(
      `st.local.u64 [${this.#compute('i64', 'add.s64', this.#locate(memory), offset)}], ${this.#compute('i64', 'mov.u64', 0)}`,
    );
    this.#add(`add.s64 ${offset}, ${offset}, 8`);
    this.#add(`bra ${again}`, this.#compute('bool', 'setp.lt.s64', offset, localBytes(memory)));
  }

  #access(value: Value, memory: Memory): void {
    const { op, type, name = '', inputs } = value;
    const [{ space, stored }, [index, guard, ...operands]] = [memory, inputs];
    const scaling = index.type === 'i32' ? 'mul.wide.s32' : 'mul.lo.s64';
    const start = this.#compute(
      'i64',
      'add.s64',
      this.#locate(memory),
      this.#compute('i64', scaling, this.of(index), sizeOf(stored)),
    );
    const address = `[${start}+${(value.number as number) * sizeOf(stored)}]`;
    const when = guard.op === 'constant' ? undefined : this.of(guard);
    const given = operands.map((each) =>
      this.#compute(each.type, `${name === 'sub' ? 'neg' : 'mov'}.${SIGNED[each.type]}`, this.of(each)),
    );
    if (when && op !== 'store') this.#add(`mov.${SIGNED[type]} ${this.of(value)}, ${literal(type, NaN)}`);
    if (op === 'load') this.#add(`ld.${space}.${stored} ${this.of(value)}, ${address}`, when);
    else if (op === 'store') this.#add(`st.${space}.${stored} ${address}, ${given[0]}`, when);
    else
      this.#add(
        `atom.global.${ATOMICS[name] ?? `${name}.b32`} ${this.of(value)}, ${address}, ${given.join(', ')}`,
        when,
      );
  }
}

/** In whole words of 8 bytes. */
const localBytes = ({ stored, length = 0 }: Memory): number =>
  8 * Math.max(Math.ceil((length * sizeOf(stored)) / 8), 1);

export function* printPtx(kernel: Kernel, entry: Entry): Work<string> {
  const accesses = flatten(kernel.body).filter(
    (each): each is Value => each.kind === 'value' && each.memory !== undefined,
  );
  const locals = new Map(
    accesses.flatMap(({ memory }) => (memory?.space === 'local' ? [[memory.place, memory] as const] : [])),
  );
  const printer = new Printer(entry);
  yield* printer.print(kernel, accesses);
  return [
    ...HEADER,
    ...definitionsOf(printer.called, entry.readMathPtx),
    `.visible .entry ${entry.name}(`,
    ...entry.parameters.map(({ size, alignment }, at) => `  .param .align ${alignment} .b8 argument${at}[${size}],`),
    '  .param .u64 calls',
    ') {',
    ...[...locals].map(([place, memory]) => `  .local .align 8 .b8 local${place}[${localBytes(memory)}];`),
    ...Object.entries(printer.counts).map(
      ([type, count]) => `  .reg .${DECLARED_AS[type as Type]} ${PREFIXES[type as Type]}<${count + 1}>;`,
    ),
    printer.lines.join('\n'),
    '}\n',
  ].join('\n');
}
