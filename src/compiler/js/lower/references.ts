// What can be assigned: variables, members and elements, alone or in patterns.
import type * as Syntax from 'acorn';
import { type Location, refuse } from '../../refusal.js';
import type { Node } from '../graph.js';
import { toNumber } from './bigints.js';
import { elementOf, isArray, memberOf, USUAL_FORM } from './members.js';
import {
  type Composite,
  fixed,
  isNode,
  type Operand,
  primitiveOf,
  type Reference,
  refuseAs,
  type Variable,
} from './operands.js';
import type { Lowering, Scope } from './scope.js';

export const keyOf = ({ key }: Syntax.Property | Syntax.AssignmentProperty): string =>
  key.type === 'Identifier' ? key.name : String((key as Syntax.Literal).value);

export class References {
  readonly #lowering: Lowering;
  readonly #scope: Scope;
  readonly #evaluate: (node: Syntax.AnyNode) => Operand;
  /** That of the assignment whose value is being evaluated. */
  #target: { text: string; reference: Reference; hasChanged(): boolean } | undefined;

  constructor(lowering: Lowering, scope: Scope, evaluate: (node: Syntax.AnyNode) => Operand) {
    this.#lowering = lowering;
    this.#scope = scope;
    this.#evaluate = evaluate;
  }

  /** The variable that a node names, if it does. */
  variableOf(node: Syntax.AnyNode): Variable | undefined {
    const declared = this.#scope.unit.checked.variables.get(node as Syntax.Identifier);
    return declared && this.#scope.variableOf(declared);
  }

  /** For a name or a member expression. */
  to(node: Syntax.AnyNode): Reference {
    if (node.type === 'MemberExpression') {
      const target = this.#target;
      const isRepeated = target?.text === this.#textOf(node) && !target.hasChanged();
      return isRepeated ? target.reference : this.#toMember(node);
    }
    const [{ builder }, variable, at] = [this.#lowering, this.variableOf(node), this.#at(node)];
    if (!variable) return fixed(this.#scope.unit.outside((node as Syntax.Identifier).name, at));
    const problem = `${variable.name} is used before its declaration has run, or after its function has returned`;
    return {
      get: () => builder.bindings.get(variable) ?? refuse(at, problem, 'Declare it before the function that uses it'),
      set: (value) => builder.assign(variable, value, at),
    };
  }

  /**
   * Evaluates the target of an assignment, and then its `value`. Where that repeats the target word for word, as in
   * `x[k] = Math.max(x[k], v)`, it gets the same reference, which is what shows an update whatever the index is.
   */
  assign(node: Syntax.AnyNode, value: (target: Reference) => Operand): Operand {
    const [outer, hasChanged, reference] = [this.#target, this.#lowering.builder.watch(), this.to(node)];
    if (node.type === 'MemberExpression') this.#target = { text: this.#textOf(node), reference, hasChanged };
    const result = value(reference);
    this.#target = outer;
    return result;
  }

  #textOf(node: Syntax.AnyNode): string {
    const { source, offset } = this.#at(node);
    return source.text
      .slice(offset, offset + node.end - node.start)
      .replace(/\s*([()[\].,])\s*/g, '$1')
      .replace(/\s+/g, ' ');
  }

  /** Gives the targets of a pattern their values. */
  bind(pattern: Syntax.AnyNode, value: Operand): void {
    const [{ arrays, builder }, at] = [this.#lowering, this.#at(pattern)];
    if (pattern.type === 'ObjectPattern') {
      if (isNode(value) && !value.array) refuseAs('an object', value, at, USUAL_FORM);
      for (const property of pattern.properties as Syntax.AssignmentProperty[])
        this.#bindTo(property.value, () => memberOf(arrays, value, keyOf(property), this.#at(property.key)));
    } else if (pattern.type === 'ArrayPattern') {
      if (!isArray(value)) refuseAs('an array', value, at, 'Assign each variable by itself');
      const sourceOf = (index: number): Reference => elementOf(arrays, value, builder.constant(index), at);
      const copies = pattern.elements.filter(
        (element, index) =>
          element?.type === 'MemberExpression' &&
          value.op === 'composite' &&
          (sourceOf(index).get() as Composite).isRecord,
      );
      if (copies.length > 1)
        refuse(
          at,
          "a record is no copy, so the first assignment might overwrite the next one's source",
          'Swap them member by member, as in [p.x, q.x] = [q.x, p.x]',
        );
      for (const [index, element] of pattern.elements.entries())
        if (element) this.#bindTo(element, () => sourceOf(index));
    } else this.to(pattern).set(value, at);
  }

  /** JavaScript evaluates a target before it reads the value for it. */
  #bindTo(target: Syntax.AnyNode, source: () => Reference): void {
    if (target.type === 'MemberExpression') this.to(target).set(source().get(), this.#at(target));
    else this.bind(target, source().get());
  }

  #at(node: Syntax.AnyNode): Location {
    return this.#scope.unit.checked.locate(node);
  }

  #toMember(node: Syntax.MemberExpression): Reference {
    const [{ arrays, builder }, { property, computed }] = [this.#lowering, node];
    const [object, at] = [this.#evaluate(node.object), this.#at(property)];
    if (!computed) return memberOf(arrays, object, (property as Syntax.Identifier).name, at);
    if (property.type === 'Literal' && typeof property.value === 'string')
      return memberOf(arrays, object, property.value, at);
    const index: Node = primitiveOf({ value: this.#evaluate(property), at });
    return elementOf(arrays, object, index.isBig ? toNumber(builder, index) : index, this.#at(node));
  }
}
