// Emits the program once, under one set of assumptions.
import type { Assumptions } from '../infer/assumptions.js';
import { infer, type TypeOf } from '../infer/infer.js';
import { isNever, NEVER, type ValueType } from '../infer/value-type.js';
import type { ArrayInfo, Block, Node, Program } from '../ir.js';
import { Arithmetic } from './arithmetic.js';
import type { Assembly, Flag, RegisterType } from './assembly.js';
import { emitBitwise, fromHalf, isBitwise, toHalf } from './bits.js';
import { emitTest, isTest } from './comparisons.js';
import type { MathLibrary } from './math-library.js';
import {
  type ArrayValue,
  arrayArgument,
  atomic,
  clamped,
  load,
  loadArgument,
  loadFromRun,
  localArray,
  locateRun,
  store,
} from './memory.js';
import { asFloat, constantValue, convert, FLAGS, isTruthy, newValue, registerFor, type Value } from './values.js';

export interface Context {
  readonly code: Assembly;
  readonly library: MathLibrary;
  /** The name of each local array's variable. */
  readonly locals: ReadonlyMap<Node, string>;
}

type Move = readonly [type: RegisterType, target: Flag, source: Flag];

export class Version {
  readonly #context: Context;
  readonly #code: Assembly;
  readonly #count: ValueType;
  readonly #typeOf: TypeOf;
  readonly #arithmetic: Arithmetic;
  readonly #blocks: readonly Block[];
  readonly #values = new Map<Node, Value>();
  readonly #arrays = new Map<Node, ArrayValue>();
  /** The address of each run's first element. */
  readonly #runs = new Map<Node, string>();
  readonly #value = (node: Node): Value => this.#values.get(node) as Value;
  readonly #array = (node: Node): ArrayValue => this.#arrays.get(node) as ArrayValue;

  constructor(context: Context, program: Program, assumptions: Assumptions) {
    this.#context = context;
    this.#code = context.code;
    this.#blocks = program.blocks;
    this.#count = assumptions.count;
    this.#typeOf = infer(program, assumptions);
    this.#arithmetic = new Arithmetic(context.code, context.library, program.precision, this.#value);
  }

  /** `index` holds the number of the call, in the register of a length. When the call returns, the thread goes on at `end`. */
  emit(index: string, end: string): void {
    const code = this.#code;
    const labels = new Map(this.#blocks.map((block) => [block, code.newLabel()]));
    for (const { nodes } of this.#blocks) for (const node of nodes) if (node.op === 'phi') this.#declarePhi(node);
    for (const block of this.#blocks) {
      code.place(labels.get(block) as string);
      for (const node of block.nodes) if (node.op !== 'phi') this.#emitNode(node, index);
      const { exit } = block;
      if (exit.kind === 'branch')
        code.effect(`bra ${labels.get(exit.yes)}`, isTruthy(code, this.#value(exit.condition)));
      if (exit.kind === 'jump') this.#setPhis(exit.to, exit.to.predecessors.indexOf(block));
      code.effect(`bra ${exit.kind === 'return' ? end : labels.get(exit.kind === 'jump' ? exit.to : exit.no)}`);
    }
  }

  #variable(type: ValueType): Value {
    const code = this.#code;
    const flags = Object.fromEntries(FLAGS.map((flag) => [flag, code.register('pred')]));
    return newValue(type, registerFor(type), code.register(registerFor(type)), flags);
  }

  #declarePhi(phi: Node): void {
    if (!phi.array) this.#values.set(phi, this.#variable(this.#typeOf(phi)));
    else
      this.#arrays.set(phi, {
        info: phi.array,
        address: this.#code.register('s64'),
        length: this.#variable(this.#count),
      });
  }

  #movesTo(target: Value, value: Value): Move[] {
    const source = convert(this.#code, value, target.type);
    return [
      [target.held, target.operand, source.operand],
      ...FLAGS.map((flag): Move => ['pred', target[flag], source[flag]]),
    ].filter(([, register]) => typeof register === 'string') as Move[];
  }

  /** All sources are read before any phi is set, since one phi may be the source of another. */
  #setPhis({ nodes }: Block, predecessor: number): void {
    const code = this.#code;
    const moves = nodes.flatMap((phi): Move[] => {
      if (phi.op !== 'phi') return [];
      if (!phi.array) return this.#movesTo(this.#value(phi), this.#value(phi.inputs[predecessor]));
      const [target, source] = [phi, phi.inputs[predecessor]].map(this.#array);
      return [['s64', target.address, source.address], ...this.#movesTo(target.length, source.length)];
    });
    const copies = moves.map(([type, , source]) => code.copy(type, source));
    for (const [index, [type, target]] of moves.entries()) code.move(type, target as string, copies[index]);
  }

  #emitNode(node: Node, index: string): void {
    const code = this.#code;
    if (node.op === 'store') {
      const [array, position, value] = node.inputs;
      store(code, this.#array(array), this.#value(position), this.#asElement(value, array.array as ArrayInfo));
    } else if (node.op === 'argument' && node.array) {
      this.#arrays.set(node, arrayArgument(code, node.array, node.place, this.#count));
    } else if (node.array) {
      this.#arrays.set(node, localArray(code, node.array, this.#context.locals.get(node) as string));
    } else {
      const type = this.#typeOf(node);
      if (isNever(type)) this.#values.set(node, constantValue(NEVER, 0));
      else if (node.op === 'constant') this.#values.set(node, constantValue(type, node.value));
      else this.#values.set(node, convert(code, this.#compute(node, type, index), type));
    }
  }

  #asElement(node: Node, { element }: ArrayInfo): string {
    if (element === 'float32') return this.#arithmetic.asSingle(node);
    if (element === 'float64') return asFloat(this.#code, this.#value(node), 'f64');
    return element === 'clamped' ? clamped(this.#code, this.#value(node)) : this.#arithmetic.asInt32(node);
  }

  #select(condition: Value, yes: Value, no: Value, type: ValueType): Value {
    const code = this.#code;
    if (condition.type.max === 0) return no;
    const [result, flag] = [this.#variable(type), isTruthy(code, condition)];
    const [whenYes, whenNo] = [yes, no].map((value) => this.#movesTo(result, value));
    for (const [index, [held, target, source]] of whenNo.entries()) {
      code.move(held, target as string, source);
      code.set(target as string, `mov.${held} ${target}, ${code.copy(held, whenYes[index][2])}`, flag);
    }
    return result;
  }

  #compute(node: Node, type: ValueType, index: string): Value {
    const code = this.#code;
    const { op, inputs } = node;
    const [a, b, c] = inputs.map(this.#value);
    const asInt32 = (input: Node): string => this.#arithmetic.asInt32(input);
    if (isTest(op)) return newValue(type, 'pred', emitTest(code, op, inputs.map(this.#value)));
    if (isBitwise(op)) return emitBitwise(code, op, inputs.map(asInt32), b?.type, type);
    switch (node.op) {
      case 'index':
        return newValue(type, registerFor(this.#count), index);
      case 'argument':
        return loadArgument(code, node.place, node.element);
      case 'length':
        return this.#array(inputs[0]).length;
      case 'load':
        return load(code, this.#array(inputs[0]), b, type);
      case 'run': {
        const { address, isInBounds } = locateRun(
          code,
          this.#array(inputs[0]),
          inputs.slice(1).map(this.#value),
          node.span,
        );
        this.#runs.set(node, address);
        return newValue(type, 'pred', isInBounds);
      }
      case 'loadFromRun':
        return loadFromRun(code, this.#array(inputs[0]), this.#runs.get(inputs[1]) as string, node.offset);
      case 'atomic':
        return atomic(code, node, this.#array(inputs[0]), b, inputs.slice(2).map(asInt32));
      case 'refine':
      case 'toNumber':
        return a;
      case 'select':
        return this.#select(a, b, c, type);
      case 'fromFloat16':
      case 'fromBfloat16':
        return fromHalf(code, op === 'fromBfloat16', asInt32(inputs[0]));
      case 'toFloat16':
      case 'toBfloat16':
        return toHalf(code, this.#context.library, op === 'toBfloat16', a);
      default:
        return this.#arithmetic.emit(node, type);
    }
  }
}
