// Lowers the body of one function, for one call of it.
import type * as Syntax from 'acorn';
import type { CheckedFunction, Variable } from '../check.js';
import type { Arrays } from './arrays.js';
import type { Builder, Path } from './builder.js';
import { Expressions } from './expressions.js';
import type { Operand } from './operands.js';

type LoopStatement = Syntax.ForStatement | Syntax.WhileStatement | Syntax.DoWhileStatement;

/** A statement that `break` or `continue` can name, and the paths that have done so. */
interface JumpTarget {
  readonly kind: 'loop' | 'switch' | 'label';
  readonly labels: readonly string[];
  readonly breaks: Path[];
  readonly continues: Path[];
}

export class Body {
  readonly #function: CheckedFunction;
  readonly #builder: Builder;
  readonly #arrays: Arrays;
  readonly #expressions: Expressions;
  readonly #targets: JumpTarget[] = [];
  readonly #returns: Path[] = [];
  readonly #result: Variable = { name: 'result' };

  constructor(checked: CheckedFunction, builder: Builder, arrays: Arrays) {
    this.#function = checked;
    this.#builder = builder;
    this.#arrays = arrays;
    this.#expressions = new Expressions(checked, builder, arrays);
  }

  /** Gives what the function returns. */
  lower(args: readonly Operand[]): Operand {
    const builder = this.#builder;
    const { tree, hoisted, variables } = this.#function;
    const nothing = builder.constant(undefined);
    for (const variable of hoisted) builder.bindings.set(variable, nothing);
    for (const [index, pattern] of tree.params.entries()) this.#expressions.bind(pattern, args[index] ?? nothing);
    if (tree.body.type === 'BlockStatement') this.#statement(tree.body);
    this.#return(tree.body.type === 'BlockStatement' ? undefined : tree.body);
    builder.join(this.#returns);
    const result = builder.bindings.get(this.#result) as Operand;
    for (const variable of [this.#result, ...variables.values()]) builder.bindings.delete(variable);
    return result;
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
    builder.at = this.#function.locate(node);
    builder.count();
    switch (node.type) {
      case 'BlockStatement':
        for (const statement of node.body) this.#statement(statement);
        break;
      case 'ExpressionStatement':
        if (node.directive === undefined) expressions.evaluate(node.expression);
        break;
      case 'VariableDeclaration':
        for (const { id, init } of node.declarations) {
          if (init) expressions.bind(id, expressions.evaluate(init));
          else if (node.kind !== 'var') expressions.bind(id, builder.constant(undefined));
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
    const loop = builder.openLoop([...this.#function.assignedIn(node), ...this.#arrays.hiddenVariables]);
    if (node.type !== 'DoWhileStatement') test();
    this.#statement(node.body);
    builder.join([...target.continues, builder.leave()]);
    if (update) expressions.evaluate(update);
    if (node.type === 'DoWhileStatement') test();
    builder.closeLoop(loop, this.#function.locate(node));
  }

  #switch({ discriminant, cases }: Syntax.SwitchStatement, target: JumpTarget): void {
    const [builder, expressions] = [this.#builder, this.#expressions];
    const value = expressions.primitive(discriminant);
    const matches = cases.map(({ test }) => {
      if (!test) return undefined;
      const [yes, no] = builder.fork(builder.apply('===', value, expressions.primitive(test)));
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
