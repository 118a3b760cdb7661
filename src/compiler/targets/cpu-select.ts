// Chooses the CPU's instructions for a kernel. native/kernels/each/ has what each of them does.
//
// The calls of a batch go through the code together, and a mask says which of them are there. A jump takes calls out of
// the mask and leaves them waiting at its label. Code that no call is in is skipped, up to the next label.
import {
  flatten,
  inputsOf,
  isFloat,
  type Jump,
  type Kernel,
  type Label,
  type Loop,
  type Memory,
  type Statement,
  sizeOf,
  type Type,
  type Value,
  type Work,
} from '../ir/ir.js';

/** A place in the code. */
export class Point {
  at = 0;
}

export type Operand = Value | Memory | Point | number;

export interface Instruction {
  readonly name: string;
  readonly operands: Operand[];
  /** Its first operand, if it does nothing but set that. */
  readonly result?: Value | undefined;
}

/** The bounds of a loop, or of the code of a call, which is a loop over batches. */
export type Line = Instruction | Point | { readonly opens: number } | { readonly closes: number };

/** Each takes room in the cache for the whole launch. */
const MOST_IN_SETUP = 8;

const sizeName = (type: Type): string => (type === 'bool' ? type : type.slice(1));

const updateName = ({ name = '' }: Value, { stored }: Memory): string =>
  name.endsWith('Unsigned') ? name.replace('Unsigned', '.in.u32') : `${name}.in.${stored}`;

class Selection {
  readonly lines: Line[] = [];
  readonly #varying: Set<Value>;
  readonly #uses = new Map<Value, number>();
  /** Loads of singles that are only used as doubles, with their conversions. */
  readonly #widened = new Map<Value, Value>();
  /** For each label: where it is, and the mask of the calls that wait there. */
  readonly #labels = new Map<Label, { point: Point; waiting: Value }>();
  /** Values of the setup that are needed in every lane, with their copies. */
  readonly #inSetup = new Map<Value, Value>();
  readonly #zero = this.#temporary('i32', 0, false, 'constant');
  readonly #all = { ...this.#temporary('bool', 0, false, 'constant'), number: 1 };

  constructor(varying: Set<Value>) {
    this.#varying = varying;
  }

  *run({ setup, body }: Kernel): Work<void> {
    const all = flatten(body, flatten(setup));
    for (const statement of all) {
      for (const input of inputsOf(statement)) this.#uses.set(input, (this.#uses.get(input) ?? 0) + 1);
      if (statement.kind === 'label')
        this.#labels.set(statement, { point: new Point(), waiting: this.#temporary('bool', 0, false) });
      yield;
    }
    for (const each of all) {
      const load = each.kind === 'value' && each.op === 'convert' && each.type === 'f64' && each.inputs[0];
      if (load && load.op === 'load' && load.type === 'f32' && this.#uses.get(load) === 1)
        this.#widened.set(load, each);
    }
    const end = new Point();
    yield* this.#statements(setup, end, 0);
    const afterSetup = this.lines.length;
    this.#add('end');
    this.lines.push({ opens: 1 });
    yield* this.#statements(body, end, 1);
    this.lines.push(end, { closes: 1 });
    this.#add('end');
    for (const [value, result] of this.#inSetup)
      this.lines.splice(afterSetup, 0, { name: `move.${sizeName(value.type)}`, operands: [result, value], result });
  }

  #temporary(type: Type, depth: number, isVarying: boolean, op: Value['op'] = 'parameter'): Value {
    const value: Value = { kind: 'value', id: -1, op, type, inputs: [], depth, number: 0 };
    if (isVarying) this.#varying.add(value);
    return value;
  }

  #add(name: string, ...operands: Operand[]): void {
    this.lines.push({ name, operands });
  }

  #set(name: string, result: Value, ...operands: Operand[]): Value {
    this.lines.push({ name, operands: [result, ...operands], result });
    return result;
  }

  #copy(value: Value, depth: number, isVarying: boolean): Value {
    return this.#set(`move.${sizeName(value.type)}`, this.#temporary(value.type, depth, isVarying), value);
  }

  #asVector(value: Value, depth: number): Value {
    if (this.#varying.has(value)) return value;
    if (value.depth > 0 || this.#inSetup.size === MOST_IN_SETUP) return this.#copy(value, depth, true);
    if (!this.#inSetup.has(value)) this.#inSetup.set(value, this.#temporary(value.type, 0, true));
    return this.#inSetup.get(value) as Value;
  }

  /** `after` is where the code goes on once no call is left in these statements. */
  *#statements(statements: readonly Statement[], after: Point, depth: number): Work<void> {
    const points = statements.flatMap((each) =>
      each.kind === 'label' ? [this.#labels.get(each)?.point as Point] : [],
    );
    let labels = 0;
    for (const [at, statement] of statements.entries()) {
      if (statement.kind === 'label') labels++;
      const next = points[labels] ?? after;
      if (statement.kind === 'label') {
        this.lines.push(points[labels - 1]);
        this.#add('label', this.#labels.get(statement)?.waiting as Value, next);
      } else if (statement.kind === 'loop') yield* this.#loop(statement, next, depth + 1);
      else if (statement.kind === 'value') this.#instruction(statement);
      else if (statement.to.kind === 'label') this.#jump(statement, next, statement.to === statements[at + 1]);
      yield;
    }
  }

  /** Calls that have left a loop no longer need its parameters, so those are set without a mask. */
  *#loop(loop: Loop, after: Point, depth: number): Work<void> {
    const pass = (args: readonly Value[], name: string): void => {
      for (const [at, parameter] of loop.parameters.entries())
        this.#add(`${name}.${sizeName(parameter.type)}`, parameter, args[at]);
    };
    const [start, last] = [new Point(), loop.body.at(-1) as Jump];
    pass(loop.args, 'move');
    this.lines.push({ opens: depth }, start);
    yield* this.#statements(loop.body, after, depth);
    if (last.to === loop) {
      // One parameter may be the source of another.
      pass(
        last.args.map((arg) =>
          arg.op === 'parameter' && arg.depth === depth ? this.#copy(arg, depth, this.#varying.has(arg)) : arg,
        ),
        'carry',
      );
      this.#add('repeat', start);
    }
    this.lines.push({ closes: depth });
  }

  /** A label takes up the calls that come to it without a jump too. */
  #jump({ to, args, when = this.#all }: Jump, next: Point, isToNext: boolean): void {
    const { waiting } = this.#labels.get(to as Label) as { waiting: Value };
    const skip = new Point();
    const [condition, unless] = when.op === 'not' ? [when.inputs[0], 'Unless'] : [when, ''];
    if (when !== this.#all && args.length === 0) {
      this.#add(`branch${unless}`, condition, waiting, next);
      return;
    }
    if (when !== this.#all) this.#add(`take${unless}`, condition, skip);
    for (const [at, parameter] of to.parameters.entries())
      this.#add(`${this.#varying.has(parameter) ? 'blend' : 'move'}.${sizeName(parameter.type)}`, parameter, args[at]);
    if (!isToNext) this.#add(when === this.#all ? 'jump' : 'leave', waiting, next);
    this.lines.push(skip);
  }

  #instruction(value: Value): void {
    const { op, type, inputs, memory, name } = value;
    if (['first', 'lanes', 'source', 'fence', 'barrier'].includes(op) || this.#widened.has(inputs[0])) return;
    if (op === 'copy') this.#copyRuns(value);
    else if (op === 'clear') this.#add(op, memory as Memory);
    else if (op === 'argument') this.#set(`load.${memory?.stored}`, value, memory as Memory, this.#zero, this.#all, 0);
    else if (memory) this.#access(value, memory);
    else if (op === 'bitcast' || op === 'width') this.#set(`move.${sizeName(type)}`, value, ...inputs);
    else if (['lt', 'le', 'ult'].includes(op) && this.#compareRamp(value)) return;
    else if (op === 'select') this.#set(`select.${sizeName(type)}`, value, ...inputs);
    else if (op === 'add' && isFloat(type) && this.#addProduct(value)) return;
    else if (op === 'across') this.#set(`${name}.across.${type}`, value, this.#asVector(inputs[0], value.depth));
    else if (op === 'prefix') this.#set(`prefix.${type}`, value, this.#asVector(inputs[0], value.depth));
    else if (op === 'call')
      this.#set(
        `${name}.${inputs[0].type}`,
        value,
        ...inputs.map((each) => (this.#varying.has(value) ? this.#asVector(each, value.depth) : each)),
      );
    else this.#set(`${op}.${inputs[0].type}${op.endsWith('convert') ? `.${type}` : ''}`, value, ...inputs);
  }

  #compareRamp(test: Value): boolean {
    const side = test.inputs.findIndex(({ op }) => op === 'ramp');
    if (side < 0 || this.#varying.has(test.inputs[1 - side]) || (side === 1 && test.op === 'ult')) return false;
    const name = `ramp${side === 0 ? 'Below' : 'Above'}${{ ult: 'Unsigned', le: 'OrAt' }[test.op as string] ?? ''}.${test.inputs[0].type}`;
    this.#set(name, test, ...test.inputs[side].inputs, test.inputs[1 - side]);
    return true;
  }

  /** One pass over the batch for both, with both roundings. */
  #addProduct(sum: Value): boolean {
    const side = sum.inputs.findIndex(
      (each) => each.op === 'mul' && each.depth === sum.depth && this.#uses.get(each) === 1 && this.#varying.has(each),
    );
    if (side >= 0) this.#set(`addProduct.${sum.type}`, sum, ...sum.inputs[side].inputs, sum.inputs[1 - side]);
    return side >= 0;
  }

  #copyRuns({ memory, inputs, depth, number }: Value): void {
    const [[index, guard, source, from, isRead, count], target] = [inputs, memory as Memory];
    const to = [target, this.#asVector(index, depth), guard, number as number];
    this.#add(
      `copy.${sizeOf(target.stored)}`,
      ...to,
      source.memory as Memory,
      this.#asVector(from, depth),
      isRead,
      count,
    );
  }

  #access(value: Value, memory: Memory): void {
    const { op, depth, inputs } = value;
    const [index, guard, ...given] = inputs;
    const isNarrowed =
      op === 'store' && given[0].op === 'convert' && given[0].inputs[0].type === 'f64' && memory.stored === 'f32';
    const result = this.#widened.get(value) ?? value;
    const kind = op === 'store' && !isFloat(memory.stored) ? memory.stored.replace('u', 's') : memory.stored;
    const name = `${op}.${kind}${isNarrowed || result !== value ? '.f64' : ''}`;
    const operands = isNarrowed ? given[0].inputs : given;
    const rest = [memory, ...this.#placeOf(value), guard, value.number as number];
    const wide = index.type === 'i64' && !this.#varying.has(value) ? '.wide' : '';
    const vectors = operands.map((each) => (this.#varying.has(value) ? this.#asVector(each, depth) : each));
    if (op === 'load') this.#set(name + wide, result, ...rest);
    else if (op === 'store') this.#add(name + wide, ...rest, vectors[0]);
    else this.#add(updateName(value, memory), value, ...rest, vectors[0], vectors.at(-1) as Value);
  }

  /** An index is a shared one, a ramp's first value and its stride, or one for each call and a shared term. */
  #placeOf(access: Value): readonly Value[] {
    const [index] = access.inputs;
    const isVarying = (each: Value): boolean => this.#varying.has(each);
    if (!isVarying(access)) return [index];
    if (index.type === 'i32' && access.op !== 'update' && (index.op === 'ramp' || !isVarying(index)))
      return index.op === 'ramp' ? index.inputs : [index, this.#zero];
    if (index.op === 'add' && isVarying(index.inputs[0]) && !isVarying(index.inputs[1])) return index.inputs;
    return [this.#asVector(index, access.depth), this.#zero];
  }
}

/** Some of the instructions set a result that nothing uses. It adds the temporaries that vary to `varying`. */
export function* select(kernel: Kernel, varying: Set<Value>): Work<Line[]> {
  const selection = new Selection(varying);
  yield* selection.run(kernel);
  return selection.lines;
}
