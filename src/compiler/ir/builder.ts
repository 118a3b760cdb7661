// Builds a kernel. It folds constants, computes nothing twice, and hoists each instruction out of the loops that it
// does not depend on. Passes get all of that by building a kernel anew.
import { fold } from './fold.js';
import {
  type Attributes,
  isConstant,
  isFloat,
  type Jump,
  type Kernel,
  LARGEST_OFFSET,
  type Label,
  type Loop,
  type LoopStyle,
  type Memory,
  type Op,
  type Statement,
  type Stored,
  sizeOf,
  type Type,
  typeOfStored,
  type Value,
} from './ir.js';

/** A stretch of code. While it is open, every path to the end of the code so far has run it. */
interface Scope {
  /** The nearest one around it, or once it is closed any that was open then. */
  outer: Scope;
  readonly level: number;
  isOpen: boolean;
}

/** The setup, a call, or the body of a loop. */
interface Region {
  readonly statements: Statement[];
  readonly loop?: Loop;
  scope: Scope;
}

/** A label that is still to be placed. */
export class Target {
  readonly label: Label = { kind: 'label', parameters: [] };
  readonly jumps: [Jump, Scope][] = [];
}

const COMPARISONS = new Set<Op>(['lt', 'le', 'eq', 'ult', 'ule']);
const newScope = (outer: Scope): Scope => ({ outer, level: outer.level + 1, isOpen: true });

export class Builder {
  /** False after a jump without a condition, until a label that some jump goes to. Nothing may be added meanwhile. */
  isReachable = true;
  staysOnOneCore = false;
  readonly true: Value;
  readonly false: Value;
  readonly #regions: Region[];
  readonly #known = new Map<string, [Value, Scope]>();
  readonly #constants = new Map<string, Value>();
  readonly #memories = new Map<Memory, number>();
  /** A load may stand for an earlier one while the count for its space, and that of loops and barriers, are the same. */
  readonly #changes = { global: 0, local: 0, param: 0, shared: 0, private: 0, constant: 0, loops: 0 };
  #ids = 0;

  constructor() {
    const setup = { level: 0, isOpen: true } as Scope;
    this.#regions = [setup, newScope(setup)].map((scope) => ({ statements: [], scope }));
    [this.false, this.true] = [this.constant('bool', 0), this.constant('bool', 1)];
  }

  finish(): Kernel {
    const [setup, body] = this.#regions.map(({ statements }) => statements);
    return { setup, body, staysOnOneCore: this.staysOnOneCore };
  }

  constant(type: Type, given: number | bigint): Value {
    const bits = type === 'i64' ? BigInt.asIntN(64, BigInt(given || 0)) : undefined;
    const exact = Number(bits ?? (type === 'i32' && typeof given === 'bigint' ? BigInt.asIntN(32, given) : given));
    const number =
      type === 'i32' ? exact | 0 : type === 'f32' ? Math.fround(exact) : type === 'f64' ? exact : exact || 0;
    const key = `${type} ${bits ?? (Object.is(number, -0) ? '-0' : number)}`;
    if (!this.#constants.has(key)) this.#constants.set(key, this.#value('constant', type, [], 0, { number, bits }));
    return this.#constants.get(key) as Value;
  }

  /** An instruction that has no effect and loads nothing that may change. */
  make(op: Op, type: Type, inputs: readonly Value[], attributes?: Attributes): Value {
    const simpler = inputs.length > 0 && fold(this, op, type, inputs);
    if (simpler) return simpler;
    let depth = op === 'index' || op === 'first' ? 1 : 0;
    for (const input of inputs) depth = Math.max(depth, input.depth);
    return this.#once(op, type, inputs, depth, attributes, '');
  }

  /** As `make`, where the type follows from the inputs. */
  apply(op: Op, ...inputs: Value[]): Value {
    return this.make(op, COMPARISONS.has(op) ? 'bool' : inputs[inputs.length - 1].type, inputs);
  }

  /** As `apply`, with a constant of the same type as the second input. */
  applyTo(op: Op, value: Value, constant: number | bigint): Value {
    return this.apply(op, value, this.constant(value.type, constant));
  }

  convert(type: Type, value: Value): Value {
    return this.make('convert', type, [value]);
  }

  /** An integer with the same bits. */
  bitsOf(value: Value): Value {
    return isFloat(value.type) ? this.make('bitcast', value.type === 'f32' ? 'i32' : 'i64', [value]) : value;
  }

  /** The value that a load gives after this one has been stored. */
  narrowed(stored: Stored, value: Value): Value {
    const unused = 32 - 8 * sizeOf(stored);
    return unused <= 0
      ? value
      : this.applyTo(stored[0] === 's' ? 'shr' : 'ushr', this.applyTo('shl', value, unused), unused);
  }

  and(...flags: Value[]): Value {
    return flags.reduce((a, b) => this.apply('and', a, b), this.true);
  }

  or(...flags: Value[]): Value {
    return flags.reduce((a, b) => this.apply('or', a, b), this.false);
  }

  not(flag: Value): Value {
    return this.apply('not', flag);
  }

  /** A load, a store or an update. */
  access(op: Op, memory: Memory, given: readonly Value[], { number = 0, name }: Attributes = {}): Value {
    const [index, guard, operand] = given;
    const bits = sizeOf(memory.stored) === 8 && name !== 'position' ? 'i64' : 'i32';
    const type = op === 'load' ? typeOfStored(memory.stored) : (operand?.type ?? bits);
    if (guard === this.false) return this.constant(type, NaN);
    const term =
      guard === this.true && index.op === 'add' && index.inputs[1].op === 'constant'
        ? (index.inputs[1].number as number)
        : Infinity;
    const inputs = Math.abs(number + term) <= LARGEST_OFFSET ? [index.inputs[0], ...given.slice(1)] : given;
    const attributes = { memory, name, number: inputs === given ? number : number + term };
    if (op !== 'load') return this.effect(op, inputs, attributes, type);
    const changes = this.#changes;
    return this.#once(op, type, inputs, this.#depth, attributes, `${changes[memory.space]} ${changes.loops}`);
  }

  /** An instruction that stays where it is. */
  effect(op: Op, inputs: readonly Value[], attributes?: Attributes, type: Type = 'i32'): Value {
    if (attributes?.memory || op === 'fence' || op === 'barrier') this.#changes[attributes?.memory?.space ?? 'loops']++;
    const value = this.#value(op, type, inputs, this.#depth, attributes);
    this.#region.statements.push(value);
    return value;
  }

  jump(target: Target, args: readonly Value[], when: Value = this.true): void {
    if (isConstant(when, 0)) return;
    const region = this.#region;
    this.isReachable = when !== this.true;
    const jump: Jump = { kind: 'jump', to: target.label, args: [...args], when: this.isReachable ? when : undefined };
    region.statements.push(jump);
    target.jumps.push([jump, region.scope]);
    region.scope = newScope(region.scope);
  }

  /** The code so far must have ended in a jump. It gives what the jumps pass, or undefined if there are none. */
  place({ label, jumps }: Target): Value[] | undefined {
    if (jumps.length === 0) return undefined;
    const [region, depth] = [this.#region, this.#depth];
    const [[first]] = jumps;
    const differ = first.args.map((value, at) => value.depth > depth || jumps.some(([{ args }]) => args[at] !== value));
    const values = first.args.map((value, at) =>
      differ[at] ? this.#value('parameter', value.type, [], depth) : value,
    );
    label.parameters = values.filter((_, at) => differ[at]);
    let common = region.scope;
    for (const [jump, scope] of jumps) {
      jump.args = jump.args.filter((_, at) => differ[at]);
      while (scope.outer && !scope.isOpen && !scope.outer.isOpen) scope.outer = scope.outer.outer;
      const open = scope.isOpen ? scope : scope.outer;
      if (open.level < common.level) common = open;
    }
    this.#close(region.scope, common);
    region.scope = newScope(common);
    if (jumps.length === 1 && region.statements.at(-1) === first) region.statements.pop();
    else region.statements.push(label);
    this.isReachable = true;
    return values;
  }

  /** Builds `body` for where the condition holds, and gives what that gives, or elsewhere `otherwise`. */
  when(condition: Value, body: () => readonly Value[], otherwise: readonly Value[] = []): Value[] {
    if (condition.op === 'constant') return [...(condition.number ? body() : otherwise)];
    const after = new Target();
    this.jump(after, otherwise, this.not(condition));
    this.jump(after, body());
    return this.place(after) as Value[];
  }

  /** Builds a loop that counts from `first` in steps while it is below `end`. `body` gives the next of what it carries. */
  count(
    [first, end, step]: readonly [Value, Value, Value],
    body: (counter: Value, carried: Value[]) => readonly Value[],
    initial: readonly Value[] = [],
    style: LoopStyle = 'cold',
  ): Value[] {
    const [after, [counter, ...carried]] = [new Target(), this.openLoop([first, ...initial], style)];
    this.jump(after, carried, this.not(this.apply('lt', counter, end)));
    const next = body(counter, carried);
    this.closeLoop([this.apply('add', counter, step), ...next]);
    return this.place(after) as Value[];
  }

  /** Gives the loop's parameters. */
  openLoop(args: readonly Value[], style: LoopStyle): Value[] {
    const parameters = args.map(({ type }) => this.#value('parameter', type, [], this.#depth + 1));
    const loop: Loop = { kind: 'loop', parameters, args: [...args], body: [], style };
    this.#regions.push({ statements: loop.body, loop, scope: newScope(this.#region.scope) });
    this.#changes.loops++;
    return [...parameters];
  }

  /** If the end of the body can be reached, the loop repeats there with these arguments. */
  closeLoop(args: readonly Value[]): void {
    const { statements, loop, scope } = this.#regions.pop() as Required<Region>;
    if (this.isReachable) statements.push({ kind: 'jump', to: loop, args: [...args], when: undefined });
    this.isReachable = false;
    this.#close(scope, this.#region.scope);
    this.#region.statements.push(loop);
  }

  get #depth(): number {
    return this.#regions.length - 1;
  }

  get #region(): Region {
    return this.#regions[this.#regions.length - 1];
  }

  #close(inner: Scope, outer: Scope): void {
    for (let scope = inner; scope !== outer; scope = scope.outer) scope.isOpen = false;
  }

  #value(
    op: Op,
    type: Type,
    inputs: readonly Value[],
    depth: number,
    { number, bits, name, memory }: Attributes = {},
  ): Value {
    return { kind: 'value', id: this.#ids++, op, type, inputs, depth, number, bits, name, memory };
  }

  #once(
    op: Op,
    type: Type,
    inputs: readonly Value[],
    depth: number,
    attributes: Attributes | undefined,
    state: string,
  ): Value {
    const { number, name, memory } = attributes ?? {};
    if (memory && !this.#memories.has(memory)) this.#memories.set(memory, this.#memories.size);
    let key = `${op} ${type} ${name ?? ''} ${memory ? `${this.#memories.get(memory)} ${number} ${state}` : ''}`;
    for (const { id } of inputs) key += ` ${id}`;
    const known = this.#known.get(key);
    if (known?.[1].isOpen) return known[0];
    const [value, { statements, scope }] = [this.#value(op, type, inputs, depth, attributes), this.#regions[depth]];
    statements.push(value);
    this.#known.set(key, [value, scope]);
    return value;
  }
}
