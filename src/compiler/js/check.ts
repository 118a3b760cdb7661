// Refuses syntax that is outside the language, and finds the variable that each name stands for.

import type { AnyNode, Function as FunctionNode, Identifier, SwitchCase } from 'acorn';
import { MOST_LEVELS } from '../limits.js';
import { refuse } from '../refusal.js';
import type { Role } from './definition.js';
import type { ParsedFunction } from './parse.js';
import {
  COVERAGE_COUNTER,
  GLOBALS,
  isForDebugging,
  isFunction,
  objectionTo,
  RECURSION,
  remedyForName,
  SPLIT_UP,
  unwrapName,
} from './syntax.js';
import { type Listed, nameOf, type Path, pathOf, remedyForUses } from './uses.js';

export interface Declared {
  readonly name: string;
  /** The function, block, loop or switch that it belongs to. */
  readonly block: AnyNode;
  readonly isConstant: boolean;
  /** Whether an inner function uses it, and whether one assigns it. */
  isCaptured?: true;
  isAssignedWithin?: true;
}

export interface CheckedFunction extends ParsedFunction {
  /** A name that is missing here is in the function's `uses`, or is one of `GLOBALS`. */
  readonly variables: ReadonlyMap<Identifier, Declared>;
  /** Whether it has `debugger` or `console.log` in it. */
  readonly isBeingDebugged: boolean;
  /** Those that are `undefined` when it or an inner function begins: the parameters and the `var`s. */
  hoistedIn(fn: FunctionNode): readonly Declared[];
  assignedIn(loop: AnyNode): ReadonlySet<Declared>;
}

interface Entry extends Declared {
  readonly owner: FunctionNode;
  /** False where JavaScript might throw because its `let` or `const` has not run. */
  isReady: boolean;
}

type Scope = Map<string, Entry>;

/** Returns the children in the order of the text, without labels and members' names, which are no variables. */
function childrenOf(node: AnyNode): AnyNode[] {
  if (node.type === 'MemberExpression' && !node.computed) return [node.object];
  if (node.type === 'Property' && !node.computed) return [node.value];
  const children: AnyNode[] = Object.entries(node).flatMap(([key, child]) => (key === 'label' ? [] : child));
  return children.filter((child) => typeof child?.type === 'string').sort((a, b) => a.start - b.start);
}

/** The names and the members that a pattern sets. */
function targetsIn(pattern: AnyNode): AnyNode[] {
  const isPattern = ['ObjectPattern', 'ArrayPattern', 'Property'].includes(pattern.type);
  return isPattern ? childrenOf(pattern).flatMap(targetsIn) : [pattern];
}

const namesIn = (pattern: AnyNode): Identifier[] => targetsIn(pattern) as Identifier[];

class Checker {
  readonly variables = new Map<Identifier, Declared>();
  /** In the order of the text. A loop has a range of them. */
  readonly assignments: Declared[] = [];
  readonly loops = new Map<AnyNode, [begin: number, end: number]>();
  readonly hoisted = new Map<FunctionNode, Scope>();
  /** The names from outside that are not listed, each with its first use. */
  readonly missing = new Map<string, { node: Identifier; path: Path }>();
  isBeingDebugged = false;
  readonly #scopes: Scope[] = [];
  readonly #parsed: ParsedFunction;
  readonly #listed: ReadonlySet<string>;
  #function: FunctionNode;

  constructor(parsed: ParsedFunction, listed: readonly Listed[]) {
    this.#parsed = parsed;
    this.#listed = new Set(listed.map(({ path }) => path[0]));
    this.#function = parsed.tree;
    this.#checkFunction(parsed.tree, 0);
    this.#resolveFunction(parsed.tree);
  }

  #refuse(node: AnyNode, problem: string, remedy: string): never {
    return refuse(this.#parsed.locate(node), problem, remedy);
  }

  #hoist(pattern: AnyNode, owner: FunctionNode): void {
    for (const { name } of namesIn(pattern))
      this.hoisted.get(owner)?.set(name, { name, block: owner as AnyNode, owner, isConstant: false, isReady: true });
  }

  #checkFunction(fn: FunctionNode, level: number): void {
    if (fn.async || fn.generator)
      this.#refuse(fn as AnyNode, 'async functions and generators cannot run on a GPU', 'Write a plain function');
    this.hoisted.set(fn, new Map());
    for (const node of [...fn.params, fn.body]) this.#checkSyntax(node, fn as AnyNode, fn, level + 1);
    for (const pattern of fn.params) this.#hoist(pattern, fn);
  }

  #checkSyntax(node: AnyNode, parent: AnyNode, owner: FunctionNode, level: number): void {
    if (level > MOST_LEVELS) this.#refuse(node, `this is nested more than ${MOST_LEVELS} levels deep`, SPLIT_UP);
    unwrapName(node);
    if (isForDebugging(node)) {
      this.isBeingDebugged = true;
      this.#checkLogged(node);
      return;
    }
    const objection = objectionTo(node, parent);
    if (objection) this.#refuse(node, ...objection);
    if (isFunction(node)) this.#checkFunction(node, level);
    else for (const child of childrenOf(node)) this.#checkSyntax(child, node, owner, level + 1);
    if (node.type === 'VariableDeclaration' && node.kind === 'var')
      for (const { id } of node.declarations) this.#hoist(id, owner);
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

  #inScope(block: AnyNode, statements: readonly (AnyNode | null | undefined)[], body: (scope: Scope) => void): void {
    const scope: Scope = new Map();
    const declare = ({ name }: Identifier, isConstant: boolean, isReady: boolean): unknown =>
      scope.set(name, { name, block, owner: this.#function, isConstant, isReady });
    for (const statement of statements) {
      if (statement?.type === 'FunctionDeclaration') declare(statement.id as Identifier, true, true);
      if (statement?.type !== 'VariableDeclaration' || statement.kind === 'var') continue;
      for (const name of statement.declarations.flatMap(({ id }) => namesIn(id)))
        declare(name, statement.kind === 'const', false);
    }
    this.#scopes.push(scope);
    body(scope);
    this.#scopes.pop();
  }

  #lookUp(node: Identifier): Entry | undefined {
    const variable = this.#scopes.findLast((scope) => scope.has(node.name))?.get(node.name);
    if (variable) this.variables.set(node, variable);
    return variable;
  }

  /** Whether a variable of an outer function is ready shows only when the inner one is called. */
  #use(node: Identifier, path: Path = [node.name]): Entry | undefined {
    const { name } = node;
    const variable = this.#lookUp(node);
    if (variable && variable.owner !== this.#function) variable.isCaptured = true;
    else if (variable && !variable.isReady)
      this.#refuse(node, `${name} may be used before its declaration has run`, 'Declare it earlier, outside any case');
    if (variable || this.#listed.has(name) || GLOBALS.has(name)) return variable;
    if (COVERAGE_COUNTER.test(name)) {
      const remedy =
        'Put /* istanbul ignore next -- @preserve */ before the statement that calls kernel(), and before each helper that ' +
        "is declared elsewhere. Or use V8's coverage, which rewrites nothing";
      this.#refuse(node, 'a coverage tool has rewritten this function', remedy);
    }
    if (name === this.#function.id?.name) this.#refuse(node, ...RECURSION);
    const remedy = remedyForName(name);
    if (remedy) this.#refuse(node, `${name} is a variable from outside the function`, remedy);
    if (!this.missing.has(nameOf(path))) this.missing.set(nameOf(path), { node, path });
    return undefined;
  }

  #bind(pattern: AnyNode): void {
    for (const name of namesIn(pattern)) {
      const variable = this.#lookUp(name) as Entry;
      variable.isReady = true;
      this.assignments.push(variable);
    }
  }

  #assign(pattern: AnyNode): void {
    for (const target of targetsIn(pattern)) {
      if (target.type !== 'Identifier') {
        this.#resolve(target);
        continue;
      }
      const variable = this.#use(target);
      if (!variable && !GLOBALS.has(target.name))
        this.#refuse(
          target,
          `${target.name} is from outside the function, and cannot be assigned`,
          'Store in a vector',
        );
      if (!variable || variable.isConstant)
        this.#refuse(target, `${target.name} is a constant`, 'Declare a variable with let');
      if (variable.owner !== this.#function) variable.isAssignedWithin = true;
      this.assignments.push(variable);
    }
  }

  #resolveFunction(fn: FunctionNode): void {
    const outer = this.#function;
    this.#function = fn;
    this.#scopes.push(this.hoisted.get(fn) as Scope);
    for (const pattern of fn.params) this.#bind(pattern);
    this.#resolve(fn.body);
    this.#scopes.pop();
    this.#function = outer;
  }

  #resolveCases(node: AnyNode, cases: readonly SwitchCase[]): void {
    const statements = cases.flatMap(({ consequent }) => consequent);
    this.#inScope(node, statements, (scope) => {
      for (const each of cases) {
        this.#resolveChildren(each);
        for (const variable of scope.values()) variable.isReady = false; // a jump to the next case passes it
      }
    });
  }

  #resolveChildren(node: AnyNode): void {
    for (const child of childrenOf(node)) this.#resolve(child);
  }

  /** `first` runs once, before the loop. `head` is the declaration in its parentheses, or what `for…of` assigns. */
  #resolveLoop(loop: AnyNode, first?: AnyNode | null, head: AnyNode | null | undefined = first): void {
    this.#inScope(loop, [head], () => {
      if (first) this.#resolve(first);
      const begin = this.assignments.length;
      for (const child of childrenOf(loop)) {
        if (child === first) continue;
        if (child === head && child.type !== 'VariableDeclaration') this.#assign(child);
        else this.#resolve(child);
      }
      this.loops.set(loop, [begin, this.assignments.length]);
    });
  }

  #resolve(node: AnyNode): void {
    switch (node.type) {
      case 'Identifier':
        this.#use(node);
        break;
      case 'MemberExpression':
        if (node.object.type === 'Identifier') this.#use(node.object, pathOf(node));
        else this.#resolve(node.object);
        if (node.computed) this.#resolve(node.property);
        break;
      case 'ForStatement':
        this.#resolveLoop(node, node.init);
        break;
      case 'ForOfStatement':
        this.#resolveLoop(node, node.right, node.left);
        break;
      case 'WhileStatement':
      case 'DoWhileStatement':
        this.#resolveLoop(node);
        break;
      case 'BlockStatement':
        this.#inScope(node, node.body, () => this.#resolveChildren(node));
        break;
      case 'SwitchStatement':
        this.#resolve(node.discriminant);
        this.#resolveCases(node, node.cases);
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
        if (node.type === 'FunctionDeclaration') this.#lookUp(node.id as Identifier);
        if (isFunction(node)) this.#resolveFunction(node);
        else if (!isForDebugging(node)) this.#resolveChildren(node);
    }
  }
}

/** `listed` is what its `uses` has. */
export function check(parsed: ParsedFunction, listed: readonly Listed[] = [], role: Role = 'each'): CheckedFunction {
  const { variables, assignments, loops, hoisted, missing, isBeingDebugged } = new Checker(parsed, listed);
  for (const [name, { node }] of missing) {
    const paths = [...missing.values()].map(({ path }) => path);
    refuse(parsed.locate(node), `${name} is a variable from outside the function`, remedyForUses(listed, paths, role));
  }
  return {
    ...parsed,
    variables,
    isBeingDebugged,
    hoistedIn: (fn) => [...(hoisted.get(fn) as Scope).values()],
    assignedIn: (loop) => new Set(assignments.slice(...(loops.get(loop) ?? []))),
  };
}
