// Refuses syntax that is outside the language, and finds the variable that each name stands for.
import type { AnyNode, Identifier, Pattern, Statement, SwitchCase, VariableDeclaration } from 'acorn';
import { MOST_LEVELS } from '../limits.js';
import { refuse } from '../refusal.js';
import type { ParsedFunction } from './parse.js';
import { COVERAGE_COUNTER, GLOBALS, isForDebugging, objectionTo, remedyForName, SPLIT_UP } from './syntax.js';

export interface Variable {
  readonly name: string;
}

export interface CheckedFunction extends ParsedFunction {
  /** A name that is missing here is one of `GLOBALS`. */
  readonly variables: ReadonlyMap<Identifier, Variable>;
  /** Those that are `undefined` when the function begins: its parameters and its `var`s. */
  readonly hoisted: readonly Variable[];
  /** Whether it has `debugger` or `console.log` in it. */
  readonly isBeingDebugged: boolean;
  assignedIn(loop: AnyNode): ReadonlySet<Variable>;
}

interface Declared extends Variable {
  readonly isConstant: boolean;
  /** False where JavaScript might throw because its `let` or `const` has not run. */
  isReady: boolean;
}

type Scope = Map<string, Declared>;

/** Returns the children in the order of the text, without labels and members' names, which are no variables. */
function childrenOf(node: AnyNode): AnyNode[] {
  if (node.type === 'MemberExpression' && !node.computed) return [node.object];
  const children: AnyNode[] = Object.entries(node).flatMap(([key, child]) => (key === 'label' ? [] : child));
  return children.filter((child) => typeof child?.type === 'string').sort((a, b) => a.start - b.start);
}

function namesIn(pattern: Pattern): Identifier[] {
  if (pattern.type !== 'ObjectPattern') return [pattern as Identifier];
  return pattern.properties.flatMap((property) => (property.type === 'Property' ? namesIn(property.value) : []));
}

function declaredBy({ declarations }: VariableDeclaration): Identifier[] {
  return declarations.flatMap(({ id }) => namesIn(id));
}

class Checker {
  readonly variables = new Map<Identifier, Variable>();
  /** In the order of the text. A loop has a range of them. */
  readonly assignments: Variable[] = [];
  readonly loops = new Map<AnyNode, [begin: number, end: number]>();
  isBeingDebugged = false;
  readonly functionScope: Scope = new Map();
  readonly #scopes: Scope[] = [this.functionScope];
  readonly #parsed: ParsedFunction;

  constructor(parsed: ParsedFunction) {
    this.#parsed = parsed;
    const { tree } = parsed;
    if (tree.async || tree.generator)
      this.#refuse(tree as AnyNode, 'async functions and generators cannot run on a GPU', 'Write a plain function');
    for (const node of [...tree.params, tree.body]) this.#checkSyntax(node, tree as AnyNode, 1);
    for (const { name } of tree.params.flatMap(namesIn)) this.#hoist(name);
    for (const pattern of tree.params) this.#bind(pattern);
    this.#resolve(tree.body);
  }

  #refuse(node: AnyNode, problem: string, remedy: string): never {
    return refuse(this.#parsed.locate(node), problem, remedy);
  }

  #hoist(name: string): void {
    if (!this.functionScope.has(name)) this.functionScope.set(name, { name, isConstant: false, isReady: true });
  }

  #checkSyntax(node: AnyNode, parent: AnyNode, level: number): void {
    if (level > MOST_LEVELS) this.#refuse(node, `this is nested more than ${MOST_LEVELS} levels deep`, SPLIT_UP);
    if (isForDebugging(node)) {
      this.isBeingDebugged = true;
      this.#checkLogged(node);
      return;
    }
    const objection = objectionTo(node, parent);
    if (objection) this.#refuse(node, ...objection);
    for (const child of childrenOf(node)) this.#checkSyntax(child, node, level + 1);
    if (node.type === 'VariableDeclaration' && node.kind === 'var')
      for (const { name } of declaredBy(node)) this.#hoist(name);
  }

  /** The arguments of `console.log` may be anything that changes nothing, since a GPU leaves them out. */
  #checkLogged(call: AnyNode): void {
    const all = [call];
    for (const node of all) {
      if (node.type === 'AssignmentExpression' || node.type === 'UpdateExpression')
        this.#refuse(node, 'a GPU leaves out console.log with its arguments', 'Assign it in a statement of its own');
      for (const child of childrenOf(node)) all.push(child);
    }
  }

  #inScope(statements: readonly (AnyNode | null | undefined)[], body: (scope: Scope) => void): void {
    const scope: Scope = new Map();
    for (const statement of statements) {
      if (statement?.type !== 'VariableDeclaration' || statement.kind === 'var') continue;
      for (const { name } of declaredBy(statement))
        scope.set(name, { name, isConstant: statement.kind === 'const', isReady: false });
    }
    this.#scopes.push(scope);
    body(scope);
    this.#scopes.pop();
  }

  #lookUp(node: Identifier): Declared | undefined {
    const variable = this.#scopes.findLast((scope) => scope.has(node.name))?.get(node.name);
    if (variable) this.variables.set(node, variable);
    return variable;
  }

  #use(node: Identifier): Declared | undefined {
    const { name } = node;
    const variable = this.#lookUp(node);
    if (variable && !variable.isReady)
      this.#refuse(node, `${name} may be used before its declaration has run`, 'Declare it earlier, outside any case');
    if (variable || GLOBALS.has(name)) return variable;
    if (COVERAGE_COUNTER.test(name)) {
      const remedy =
        'Put /* istanbul ignore next -- @preserve */ before the statement that calls kernel(), and before each helper that ' +
        "is declared elsewhere. Or use V8's coverage, which rewrites nothing";
      this.#refuse(node, 'a coverage tool has rewritten this function', remedy);
    }
    return this.#refuse(node, `${name} is a variable from outside the function`, remedyForName(name));
  }

  #bind(pattern: Pattern): void {
    for (const name of namesIn(pattern)) {
      const variable = this.#lookUp(name) as Declared;
      variable.isReady = true;
      this.assignments.push(variable);
    }
  }

  #assign(target: AnyNode): void {
    if (target.type === 'MemberExpression') {
      this.#resolve(target);
      return;
    }
    for (const name of namesIn(target as Pattern)) {
      if (name.type !== 'Identifier') this.#refuse(name, 'a pattern can only set variables', 'Assign it by itself');
      const variable = this.#use(name);
      if (!variable || variable.isConstant)
        this.#refuse(name, `${name.name} is a constant`, 'Declare a variable with let');
      this.assignments.push(variable);
    }
  }

  #resolveCases(cases: readonly SwitchCase[]): void {
    const statements = cases.flatMap(({ consequent }): Statement[] => consequent);
    this.#inScope(statements, (scope) => {
      for (const each of cases) {
        this.#resolveChildren(each);
        for (const variable of scope.values()) variable.isReady = false; // a jump to the next case passes it
      }
    });
  }

  #resolveChildren(node: AnyNode): void {
    for (const child of childrenOf(node)) this.#resolve(child);
  }

  #resolveLoop(loop: AnyNode): void {
    const init = loop.type === 'ForStatement' ? loop.init : undefined;
    this.#inScope([init], () => {
      if (init) this.#resolve(init);
      const begin = this.assignments.length;
      for (const child of childrenOf(loop)) if (child !== init) this.#resolve(child);
      this.loops.set(loop, [begin, this.assignments.length]);
    });
  }

  #resolve(node: AnyNode): void {
    switch (node.type) {
      case 'Identifier':
        this.#use(node);
        break;
      case 'ForStatement':
      case 'WhileStatement':
      case 'DoWhileStatement':
        this.#resolveLoop(node);
        break;
      case 'BlockStatement':
        this.#inScope(node.body, () => this.#resolveChildren(node));
        break;
      case 'SwitchStatement':
        this.#resolve(node.discriminant);
        this.#resolveCases(node.cases);
        break;
      case 'VariableDeclarator':
        if (node.init) this.#resolve(node.init);
        this.#bind(node.id);
        break;
      case 'AssignmentExpression':
        this.#assign(node.left);
        this.#resolve(node.right);
        break;
      case 'UpdateExpression':
        this.#assign(node.argument);
        break;
      default:
        if (!isForDebugging(node)) this.#resolveChildren(node);
    }
  }
}

export function check(parsed: ParsedFunction): CheckedFunction {
  const { variables, assignments, loops, functionScope, isBeingDebugged } = new Checker(parsed);
  const assignedIn = (loop: AnyNode): Set<Variable> => new Set(assignments.slice(...(loops.get(loop) ?? [])));
  return { ...parsed, variables, assignedIn, isBeingDebugged, hoisted: [...functionScope.values()] };
}
