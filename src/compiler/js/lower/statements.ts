// Lowers the body of one function, for one call of it.
import type * as Syntax from 'acorn';
import type { Location } from '../../refusal.js';
import type { Node } from '../graph.js';
import type { Builder, Loop, Path } from './builder.js';
import { Expressions } from './expressions.js';
import { elementOf, isArray, memberOf } from './members.js';
import { isNode, type Operand, refuseAs, type Variable } from './operands.js';
import { binary } from './operators.js';
import type { Lowering, Scope } from './scope.js';

type LoopStatement = Syntax.ForStatement | Syntax.WhileStatement | Syntax.DoWhileStatement;

/** A statement that `break` or `continue` can name, and the paths that have done so. */
interface JumpTarget {
  readonly kind: 'loop' | 'switch' | 'label';
  readonly labels: readonly string[];
  readonly breaks: Path[];
  readonly continues: Path[];
}

export class Body {
  readonly #lowering: Lowering;
  readonly #builder: Builder;
  readonly #function: Syntax.Function;
  #scope: Scope;
  #expressions: Expressions;
  readonly #targets: JumpTarget[] = [];
  readonly #returns: Path[] = [];
  readonly #result: Variable = { name: 'result' };

  /** `outer` is the scope in which the function was made. */
  constructor(lowering: Lowering, fn: Syntax.Function, outer: Scope) {
    this.#lowering = lowering;
    this.#builder = lowering.builder;
    this.#function = fn;
    this.#scope = outer.inner(fn as Syntax.AnyNode);
    this.#expressions = new Expressions(lowering, this.#scope);
  }

  /** Gives what the function returns. */
  lower(args: readonly Operand[]): Operand {
    const [builder, scope, { params, body }] = [this.#builder, this.#scope, this.#function];
    const nothing = builder.constant(undefined);
    for (const declared of scope.unit.checked.hoistedIn(this.#function))
      builder.bindings.set(scope.variableOf(declared), nothing);
    for (const [index, pattern] of params.entries()) this.#expressions.references.bind(pattern, args[index] ?? nothing);
    if (body.type === 'BlockStatement') this.#statement(body);
    this.#return(body.type === 'BlockStatement' ? undefined : body);
    builder.join(this.#returns);
    const result = builder.bindings.get(this.#result) as Operand;
    builder.bindings.delete(this.#result);
    scope.end(!isNode(result));
    return result;
  }

  #at(node: Syntax.AnyNode): Location {
    return this.#scope.unit.checked.locate(node);
  }

  #return(node: Syntax.Expression | null | undefined): void {
    const builder = this.#builder;
    const value = node ? this.#expressions.evaluate(node) : builder.constant(undefined);
    builder.bindings.set(this.#result, value);
    this.#returns.push(builder.leave());
  }

  /** `labels` are those that stand right before it. */
  #statement(node: Syntax.Statement, labels: readonly string[] = []): void {
    const [builder, expressions] = [this.#builder, this.#expressions];
    builder.at = this.#at(node);
    builder.count();
    switch (node.type) {
      case 'BlockStatement':
        for (const each of node.body)
          if (each.type === 'FunctionDeclaration')
            expressions.references.bind(each.id, this.#lowering.closure(each, this.#scope));
        for (const statement of node.body) this.#statement(statement);
        break;
      case 'ExpressionStatement':
        if (node.directive === undefined) expressions.evaluate(node.expression);
        break;
      case 'VariableDeclaration':
        for (const { id, init } of node.declarations) {
          if (init) expressions.references.bind(id, expressions.evaluate(init));
          else if (node.kind !== 'var') expressions.references.bind(id, builder.constant(undefined));
        }
        break;
      case 'IfStatement': {
        const { yes, no } = expressions.test(node.test);
        builder.join([this.#follow(yes, node.consequent), this.#follow(no, node.alternate)]);
        break;
      }
      case 'LabeledStatement': {
        const all = [...labels, node.label.name];
        this.#breakable('label', all, () => this.#statement(node.body, all));
        break;
      }
      case 'ForStatement':
      case 'WhileStatement':
      case 'DoWhileStatement':
        this.#breakable('loop', labels, (target) => this.#loop(node, target));
        break;
      case 'ForOfStatement':
        this.#breakable('loop', labels, (target) => this.#forOf(node, target));
        break;
      case 'SwitchStatement':
        this.#breakable('switch', [], (target) => this.#switch(node, target));
        break;
      case 'BreakStatement':
      case 'ContinueStatement':
        this.#jump(node);
        break;
      case 'ReturnStatement':
        this.#return(node.argument);
    }
  }

  #follow(paths: readonly Path[], node: Syntax.Statement | null | undefined): Path {
    this.#builder.join(paths);
    if (node) this.#statement(node);
    return this.#builder.leave();
  }

  #breakable(kind: JumpTarget['kind'], labels: readonly string[], lower: (target: JumpTarget) => void): void {
    const target: JumpTarget = { kind, labels, breaks: [], continues: [] };
    this.#targets.push(target);
    lower(target);
    this.#targets.pop();
    this.#builder.join([...target.breaks, this.#builder.leave()]);
  }

  #jump({ type, label }: Syntax.BreakStatement | Syntax.ContinueStatement): void {
    const isBreak = type === 'BreakStatement';
    const target = this.#targets.findLast(({ kind, labels }) =>
      label ? labels.includes(label.name) : kind === 'loop' || (isBreak && kind === 'switch'),
    ) as JumpTarget;
    (isBreak ? target.breaks : target.continues).push(this.#builder.leave());
  }

  #loop(node: LoopStatement, target: JumpTarget): void {
    const [builder, expressions] = [this.#builder, this.#expressions];
    const { init, update } = node as Syntax.ForStatement;
    const test = (): void => {
      if (!node.test) return;
      const { yes, no } = expressions.test(node.test);
      target.breaks.push(...no);
      builder.join(yes);
    };
    if (init?.type === 'VariableDeclaration') this.#statement(init);
    else if (init) expressions.evaluate(init);
    const loop = this.#openLoop(node);
    if (node.type !== 'DoWhileStatement') test();
    this.#statement(node.body);
    builder.join([...target.continues, builder.leave()]);
    if (update) expressions.evaluate(update);
    if (node.type === 'DoWhileStatement') test();
    builder.closeLoop(loop, this.#at(node));
  }

  #openLoop(node: Syntax.AnyNode, ...more: Variable[]): Loop {
    const [builder, scope] = [this.#builder, this.#scope];
    const assigned = [...scope.unit.checked.assignedIn(node)].map((declared) => scope.variableOf(declared));
    const hidden = [...builder.hidden].filter(({ isNested }) => isNested || !builder.isNested);
    return builder.openLoop([...more, ...assigned, ...hidden]);
  }

  #forOf(node: Syntax.ForOfStatement, target: JumpTarget): void {
    const [{ builder, arrays }, { left, right, body }] = [this.#lowering, node];
    const [array, at] = [this.#expressions.evaluate(right), this.#at(right)];
    if (!isArray(array)) refuseAs('an array', array, at, 'Count with for (let k = 0; k < n; k++)');
    const round = (index: Node): void => {
      const pattern = left.type === 'VariableDeclaration' ? left.declarations[0].id : left;
      this.#expressions.references.bind(pattern, elementOf(arrays, array, index, at).get());
      this.#statement(body);
      builder.join([...target.continues.splice(0), builder.leave()]);
    };
    // The elements of a literal may be anything, so each gets a copy of the body, with variables of its own.
    if (array.op === 'composite' && (array.isLiteral || !array.element)) {
      const [scope, expressions] = [this.#scope, this.#expressions];
      for (let index = 0; index < (array.length as number); index++) {
        this.#scope = scope.inner(node);
        this.#expressions = new Expressions(this.#lowering, this.#scope);
        round(builder.constant(index));
        this.#scope.end(true);
      }
      [this.#scope, this.#expressions] = [scope, expressions];
      return;
    }
    const [counter, length] = [{ name: 'counter' }, memberOf(arrays, array, 'length', at).get() as Node];
    builder.bindings.set(counter, builder.constant(0));
    const loop = this.#openLoop(node, counter);
    const [index, done] = builder.whileBelow(builder.bindings.get(counter) as Node, length);
    done.bindings.delete(counter);
    target.breaks.push(done);
    round(index);
    builder.bindings.set(counter, builder.apply('+', index, builder.constant(1)));
    builder.closeLoop(loop, at);
  }

  #switch({ discriminant, cases }: Syntax.SwitchStatement, target: JumpTarget): void {
    const [builder, expressions] = [this.#builder, this.#expressions];
    const value = expressions.primitive(discriminant);
    const matches = cases.map(({ test }) => {
      if (!test) return undefined;
      const [yes, no] = builder.fork(binary(builder, '===', value, expressions.primitive(test)));
      builder.join([no]);
      return yes;
    });
    const unmatched = builder.leave();
    if (!matches.includes(undefined)) target.breaks.push(unmatched);
    for (const [index, { consequent }] of cases.entries()) {
      builder.join([matches[index] ?? unmatched, builder.leave()]);
      for (const statement of consequent) this.#statement(statement);
    }
  }
}
