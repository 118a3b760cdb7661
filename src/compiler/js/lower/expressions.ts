// Lowers the expressions of one function, in JavaScript's order of evaluation.
import type * as Syntax from 'acorn';
import type { ElementType } from '../../ir/ir.js';
import { type Location, refuse } from '../../refusal.js';
import type { CheckedFunction, Variable } from '../check.js';
import type { Node, Relation } from '../graph.js';
import { ARRAY_CLASSES, isForDebugging, USE_LOCAL_ARRAY } from '../syntax.js';
import { type Arrays, checkWritable } from './arrays.js';
import type { Builder, Path } from './builder.js';
import { lowerGlobal } from './globals.js';
import { isNode, type Operand, primitiveOf, refuseAs } from './operands.js';
import { binary, numberIn, unary } from './operators.js';

/** Something that can be read, and perhaps assigned. Its object and its index have been evaluated. */
interface Reference {
  get(): Operand;
  set(value: Operand, at: Location): void;
}

export interface Outcomes {
  readonly yes: Path[];
  readonly no: Path[];
}

const MIRRORED: Record<string, Relation | undefined> = { '<': '>', '<=': '>=', '>': '<', '>=': '<=' };
const USUAL_FORM = 'The arguments come in one object, as in each(i, { x, y }, helpers)';
const isNull = (node: Syntax.AnyNode): boolean => node.type === 'Literal' && node.raw === 'null';

/** Several analyses walk along a variable's refinements, so their number is bounded. */
const MOST_REFINEMENTS = 8;

function mayRefine(node: Node): boolean {
  let count = 0;
  for (let inner = node; inner.op === 'refine'; inner = inner.inputs[0]) count++;
  return node.op !== 'constant' && count < MOST_REFINEMENTS;
}

export class Expressions {
  readonly #function: CheckedFunction;
  readonly #builder: Builder;
  readonly #arrays: Arrays;

  constructor(checked: CheckedFunction, builder: Builder, arrays: Arrays) {
    this.#function = checked;
    this.#builder = builder;
    this.#arrays = arrays;
  }

  primitive(node: Syntax.AnyNode): Node {
    return primitiveOf({ value: this.evaluate(node), at: this.#at(node) });
  }

  evaluate(node: Syntax.AnyNode): Operand {
    const builder = this.#builder;
    const outer = builder.at;
    builder.at = this.#at(node);
    builder.count();
    const value = this.#valueOf(node);
    builder.at = outer;
    return value;
  }

  #valueOf(node: Syntax.AnyNode): Operand {
    const builder = this.#builder;
    switch (node.type) {
      case 'Literal':
        return builder.constant(isNull(node) ? undefined : (node.value as number | boolean));
      case 'SequenceExpression':
        return node.expressions.map((each) => this.evaluate(each)).at(-1) as Operand;
      case 'UnaryExpression':
        if (node.operator !== 'void') return unary(builder, node.operator, this.primitive(node.argument));
        this.evaluate(node.argument);
        return builder.constant(undefined);
      case 'BinaryExpression': {
        const [a, b] = [this.primitive(node.left), this.primitive(node.right)];
        const isStrictWithNull = /^[=!]==$/.test(node.operator) && isNull(node.left) !== isNull(node.right);
        return isStrictWithNull ? builder.constant(node.operator === '!==') : binary(builder, node.operator, a, b);
      }
      case 'LogicalExpression':
        return this.#shortCircuit(node.operator, this.primitive(node.left), () => this.evaluate(node.right));
      case 'ConditionalExpression':
        return this.#choose(
          this.test(node.test),
          () => this.evaluate(node.consequent),
          () => this.evaluate(node.alternate),
        );
      case 'UpdateExpression': {
        const [target, at] = [this.#reference(node.argument), this.#at(node.argument)];
        const before = builder.apply('toNumber', primitiveOf({ value: target.get(), at }));
        const after = binary(builder, node.operator[0], before, builder.constant(1));
        target.set(after, at);
        return node.prefix ? after : before;
      }
      case 'AssignmentExpression':
        return this.#assignment(node);
      case 'CallExpression': {
        if (isForDebugging(node)) return builder.constant(undefined);
        const [callee, at] = [this.evaluate(node.callee), this.#at(node)];
        if (callee.op !== 'callable')
          refuseAs('a function', callee, at, 'Call a helper or a function of Math. For Number(v), write +v');
        const args = node.arguments.map((each) => ({ value: this.evaluate(each), at: this.#at(each) }));
        return callee.call(args, at);
      }
      case 'NewExpression':
        return this.#newArray(node);
      default:
        return this.#reference(node).get();
    }
  }

  /** Leaves the path for those on which the expression is truthy and falsy. */
  test(node: Syntax.AnyNode): Outcomes {
    const builder = this.#builder;
    if (node.type === 'UnaryExpression' && node.operator === '!') {
      const { yes, no } = this.test(node.argument);
      return { yes: no, no: yes };
    }
    if (node.type === 'LogicalExpression' && node.operator !== '??') {
      const left = this.test(node.left);
      const [goesOn, settled] = node.operator === '&&' ? (['yes', 'no'] as const) : (['no', 'yes'] as const);
      builder.join(left[goesOn]);
      const right = this.test(node.right);
      return { ...right, [settled]: [...left[settled], ...right[settled]] };
    }
    const condition = this.primitive(node);
    const [yes, no] = builder.fork(condition);
    if (node.type !== 'BinaryExpression' || !MIRRORED[node.operator]) return { yes: [yes], no: [no] };
    return { yes: [this.#refine(yes, node, condition, true)], no: [this.#refine(no, node, condition, false)] };
  }

  /** Gives the variables of a pattern their values. */
  bind(pattern: Syntax.Pattern, value: Operand): void {
    if (pattern.type !== 'ObjectPattern') {
      this.#reference(pattern).set(value, this.#at(pattern));
      return;
    }
    if (isNode(value) && !value.array) refuseAs('an object', value, this.#at(pattern), USUAL_FORM);
    for (const { key, value: inner } of pattern.properties as Syntax.AssignmentProperty[]) {
      const name = key.type === 'Identifier' ? key.name : String((key as Syntax.Literal).value);
      this.bind(inner, this.#member(value, name, this.#at(key)));
    }
  }

  #at(node: Syntax.AnyNode): Location {
    return this.#function.locate(node);
  }

  /** Notes what a comparison has shown about the variables in it. That is what bounds a loop's counter. */
  #refine(path: Path, { left, right, operator }: Syntax.BinaryExpression, { inputs }: Node, holds: boolean): Path {
    const builder = this.#builder;
    builder.join([path]);
    for (const [side, operand] of [left, right].entries()) {
      const variable = operand.type === 'Identifier' && this.#function.variables.get(operand);
      if (!variable || builder.bindings.get(variable) !== inputs[side] || !mayRefine(inputs[side])) continue;
      const relation = (side === 0 ? operator : MIRRORED[operator]) as Relation;
      builder.bindings.set(variable, builder.add({ op: 'refine', relation, holds }, [inputs[side], inputs[1 - side]]));
    }
    return builder.leave();
  }

  #choose({ yes, no }: Outcomes, whenYes: () => Operand, whenNo: () => Operand): Operand {
    const builder = this.#builder;
    const result: Variable = { name: 'result' };
    const follow = (paths: Path[], evaluate: () => Operand): Path => {
      builder.join(paths);
      const value = evaluate();
      builder.bindings.set(result, value);
      return builder.leave();
    };
    builder.join([follow(yes, whenYes), follow(no, whenNo)]);
    const value = builder.bindings.get(result) as Operand;
    builder.bindings.delete(result);
    return value;
  }

  #shortCircuit(operator: string, left: Node, right: () => Operand): Operand {
    const builder = this.#builder;
    const [yes, no] = builder.fork(operator === '??' ? builder.apply('===', left, builder.constant(undefined)) : left);
    return this.#choose(operator === '||' ? { yes: [no], no: [yes] } : { yes: [yes], no: [no] }, right, () => left);
  }

  #assignment({ left, operator, right }: Syntax.AssignmentExpression): Operand {
    if (left.type === 'ObjectPattern') {
      const value = this.evaluate(right);
      this.bind(left, value);
      return value;
    }
    const [target, kind] = [this.#reference(left), operator.slice(0, -1)];
    const assign = (value: Operand): Operand => {
      target.set(value, this.#at(right));
      return value;
    };
    if (kind === '') return assign(this.evaluate(right));
    const before = primitiveOf({ value: target.get(), at: this.#at(left) });
    if (['&&', '||', '??'].includes(kind)) return this.#shortCircuit(kind, before, () => assign(this.evaluate(right)));
    return assign(binary(this.#builder, kind, before, this.primitive(right)));
  }

  #reference(node: Syntax.AnyNode): Reference {
    const builder = this.#builder;
    if (node.type === 'MemberExpression') return this.#memberReference(node);
    const variable = this.#function.variables.get(node as Syntax.Identifier) as Variable;
    return {
      get: () =>
        variable
          ? (builder.bindings.get(variable) ?? builder.constant(undefined))
          : lowerGlobal(builder, (node as Syntax.Identifier).name),
      set: (value) => void builder.bindings.set(variable, value),
    };
  }

  #memberReference(node: Syntax.MemberExpression): Reference {
    const { property } = node;
    const [object, at] = [this.evaluate(node.object), this.#at(node)];
    let name = node.computed ? undefined : (property as Syntax.Identifier).name;
    if (property.type === 'Literal' && typeof property.value === 'string') name = property.value;
    if (name === undefined) {
      const index = this.primitive(property);
      if (isNode(object) && object.array) {
        const { array } = object;
        return {
          get: () => this.#arrays.load(object, index),
          set: (value, where) => {
            checkWritable(array, at);
            this.#arrays.store(object, index, primitiveOf({ value, at: where }));
          },
        };
      }
      if (object.op !== 'namespace') refuseAs('an array', object, at, 'Pass a vector, as in { read: … }');
      const problem = 'only vectors and arrays of numbers take an index that varies';
      name = String(
        numberIn(index) ??
          refuse(this.#at(property), problem, `For structs use an array for each member. ${USUAL_FORM}`),
      );
    }
    const value = this.#member(object, name, this.#at(property));
    return {
      get: () => value,
      set: () => refuse(at, 'only variables and elements can be assigned', 'Copy it to a variable'),
    };
  }

  #member(object: Operand, name: string, at: Location): Operand {
    if (object.op === 'namespace') return object.member(name, at);
    if (!isNode(object) || !object.array) refuseAs('an object', object, at, 'Use operators and the functions of Math');
    if (name !== 'length') refuse(at, `in a kernel an array has no ${name}`, 'Use x[k] and x.length, in a loop');
    return this.#arrays.lengthOf(object);
  }

  #newArray(node: Syntax.NewExpression): Node {
    const [callee, [first, second], at] = [node.callee as Syntax.Identifier, node.arguments, this.#at(node)];
    if (this.#function.variables.has(callee)) refuse(at, `${callee.name} is a variable here`, 'Rename the variable');
    const values =
      first?.type === 'ArrayExpression'
        ? first.elements.map((each) => this.primitive(each as Syntax.Expression))
        : undefined;
    const given = values || !first || second ? undefined : this.evaluate(first);
    const length = second ? undefined : (values?.length ?? (given && isNode(given) ? numberIn(given) : undefined));
    if (length === undefined || !Number.isInteger(length) || length < 0)
      refuse(
        at,
        'the length of a local array must be a constant whole number, made of literals and operators',
        USE_LOCAL_ARRAY,
      );
    const array = this.#arrays.create(ARRAY_CLASSES.get(callee.name) as ElementType, length, at);
    for (const [index, value] of values?.entries() ?? [])
      this.#arrays.store(array, this.#builder.constant(index), value);
    return array;
  }
}
