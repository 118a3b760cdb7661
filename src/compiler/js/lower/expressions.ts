// Lowers the expressions of one function, in JavaScript's order of evaluation.
import type * as Syntax from 'acorn';
import type { ElementType } from '../../ir/ir.js';
import { type Location, refuse } from '../../refusal.js';
import type { Node, Relation } from '../graph.js';
import { ARRAY_CLASSES, isForDebugging, USE_LOCAL_ARRAY } from '../syntax.js';
import type { Builder, Path } from './builder.js';
import { elementOf } from './members.js';
import { isNode, type Operand, primitiveOf, refuseAs, type Variable } from './operands.js';
import { binary, numberIn, truthOf, unary } from './operators.js';
import { keyOf, References } from './references.js';
import type { Lowering, Scope } from './scope.js';

export interface Outcomes {
  readonly yes: Path[];
  readonly no: Path[];
}

const MIRRORED: Record<string, Relation | undefined> = { '<': '>', '<=': '>=', '>': '<', '>=': '<=' };
const isNull = (node: Syntax.AnyNode): boolean => node.type === 'Literal' && node.raw === 'null';

/** Several analyses walk along a variable's refinements, so their number is bounded. */
const MOST_REFINEMENTS = 8;

function mayRefine(node: Node): boolean {
  let count = 0;
  for (let inner = node; inner.op === 'refine'; inner = inner.inputs[0]) count++;
  return node.op !== 'constant' && count < MOST_REFINEMENTS;
}

export class Expressions {
  readonly references: References;
  readonly #lowering: Lowering;
  readonly #builder: Builder;
  readonly #scope: Scope;

  constructor(lowering: Lowering, scope: Scope) {
    this.references = new References(lowering, scope, (node) => this.evaluate(node));
    this.#lowering = lowering;
    this.#builder = lowering.builder;
    this.#scope = scope;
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
        return builder.constant(isNull(node) ? undefined : (node.value as number | bigint | boolean));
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
        return this.#logical(node);
      case 'ConditionalExpression':
        return this.#choose(
          this.test(node.test),
          () => this.evaluate(node.consequent),
          () => this.evaluate(node.alternate),
        );
      case 'UpdateExpression': {
        const [target, at] = [this.references.to(node.argument), this.#at(node.argument)];
        const old = primitiveOf({ value: target.get(), at });
        const before = old.isBig ? old : builder.apply('toNumber', old);
        const after = binary(builder, node.operator[0], before, builder.constant(old.isBig ? 1n : 1));
        target.set(after, at);
        return node.prefix ? after : before;
      }
      case 'AssignmentExpression':
        return this.#assignment(node);
      case 'CallExpression': {
        if (isForDebugging(node)) return builder.constant(undefined);
        const [callee, at] = [this.evaluate(node.callee), this.#at(node)];
        if (callee.op !== 'callable')
          refuseAs('a function', callee, at, 'Call a helper, an inner function or a function of Math');
        const args = node.arguments.map((each) => ({ value: this.evaluate(each), at: this.#at(each) }));
        return callee.call(args, at);
      }
      case 'NewExpression':
        return this.#newArray(node);
      case 'FunctionExpression':
      case 'ArrowFunctionExpression':
        return this.#lowering.closure(node, this.#scope);
      case 'ArrayExpression': {
        const values = node.elements.map((each) => this.evaluate(each as Syntax.Expression));
        return this.#lowering.literals.make(values);
      }
      case 'ObjectExpression': {
        const properties = node.properties as Syntax.Property[];
        const values = properties.map(({ value }) => this.evaluate(value));
        return this.#lowering.literals.make(values, properties.map(keyOf));
      }
      default:
        return this.references.to(node).get();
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
    const condition = truthOf(builder, this.primitive(node));
    const [yes, no] = builder.fork(condition);
    if (node.type !== 'BinaryExpression' || !MIRRORED[node.operator] || condition.op === 'select')
      return { yes: [yes], no: [no] };
    return { yes: [this.#refine(yes, node, condition, true)], no: [this.#refine(no, node, condition, false)] };
  }

  #at(node: Syntax.AnyNode): Location {
    return this.#scope.unit.checked.locate(node);
  }

  /** Notes what a comparison has shown about the variables in it. That is what bounds a loop's counter. */
  #refine(path: Path, { left, right, operator }: Syntax.BinaryExpression, { inputs }: Node, holds: boolean): Path {
    const builder = this.#builder;
    builder.join([path]);
    for (const [side, operand] of [left, right].entries()) {
      const variable = this.references.variableOf(operand);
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

  /** A literal on the right needs no branch, so that `x[k] = (x[k] ?? 0) + 1` stays one update. */
  #logical({ operator, left, right }: Syntax.LogicalExpression): Operand {
    const first = this.primitive(left);
    if (right.type !== 'Literal' || typeof right.value !== 'number' || first.isBig || operator === '&&')
      return this.#shortCircuit(operator, first, () => this.evaluate(right));
    const [test, second] = [this.#testOf(operator, first), this.primitive(right)];
    return this.#builder.apply('select', test, ...(operator === '||' ? [first, second] : [second, first]));
  }

  #testOf(operator: string, left: Node): Node {
    const builder = this.#builder;
    return operator === '??' ? binary(builder, '===', left, builder.constant(undefined)) : truthOf(builder, left);
  }

  #shortCircuit(operator: string, left: Node, right: () => Operand): Operand {
    const [yes, no] = this.#builder.fork(this.#testOf(operator, left));
    return this.#choose(operator === '||' ? { yes: [no], no: [yes] } : { yes: [yes], no: [no] }, right, () => left);
  }

  #assignment({ left, operator, right }: Syntax.AssignmentExpression): Operand {
    if (left.type === 'ObjectPattern' || left.type === 'ArrayPattern') {
      const value = this.evaluate(right);
      this.references.bind(left, value);
      return value;
    }
    const kind = operator.slice(0, -1);
    return this.references.assign(left, (target) => {
      const assign = (value: Operand): Operand => {
        target.set(value, this.#at(right));
        return value;
      };
      if (kind === '') return assign(this.evaluate(right));
      const before = primitiveOf({ value: target.get(), at: this.#at(left) });
      if (['&&', '||', '??'].includes(kind))
        return this.#shortCircuit(kind, before, () => assign(this.evaluate(right)));
      return assign(binary(this.#builder, kind, before, this.primitive(right)));
    });
  }

  #newArray(node: Syntax.NewExpression): Node {
    const [{ arrays }, builder, at] = [this.#lowering, this.#builder, this.#at(node)];
    const [callee, [first, second]] = [node.callee as Syntax.Identifier, node.arguments];
    if (this.references.variableOf(callee)) refuse(at, `${callee.name} is a variable here`, 'Rename the variable');
    const given = first && !second ? this.evaluate(first) : undefined;
    const count = given && isNode(given) ? numberIn(given) : undefined;
    const length = count ?? (given && isNode(given) ? given.array?.length : given?.op === 'composite' && given.length);
    if (typeof length !== 'number' || !Number.isInteger(length) || length < 0)
      refuse(
        at,
        'the length of a local array must be a constant whole number',
        `List a constant in uses. ${USE_LOCAL_ARRAY}`,
      );
    const array = arrays.create(ARRAY_CLASSES.get(callee.name) as ElementType, length, at);
    for (let index = 0; count === undefined && index < length; index++) {
      const [to, from] = [array, given as Operand].map((each) => elementOf(arrays, each, builder.constant(index), at));
      to.set(from.get(), at);
    }
    return array;
  }
}
