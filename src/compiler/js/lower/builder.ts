// Builds blocks in static single assignment from structured code. It knows what each variable holds at the point
// that has been reached, and makes phis where paths meet.

import { isBigElement } from '../../ir/ir.js';
import { MOST_OPERATIONS } from '../../limits.js';
import { type Location, refuse } from '../../refusal.js';
import {
  type ArrayInfo,
  arraysOf,
  type Block,
  type Node,
  type Operation,
  type Operator,
  type Primitive,
} from '../graph.js';
import {
  CONFLICT,
  isNode,
  type Merging,
  type Operand,
  refuseConflict,
  refuseReadOnly,
  type Variable,
} from './operands.js';

/** A path that has been left off, to be taken up by `join`. */
export interface Path {
  readonly block: Block;
  readonly bindings: Map<Variable, Operand>;
  /** Unreachable code is still checked, in blocks that are no part of the program. */
  readonly isReachable: boolean;
}

export interface Loop {
  readonly header: Block;
  /** What each variable that it may assign holds at its start. */
  readonly carried: ReadonlyMap<Variable, Operand>;
}

const mergingOf = (operand: Operand): Merging | undefined => (operand.op === 'composite' ? operand.merging : undefined);

function givesBigint(operation: Operation, inputs: readonly Node[]): boolean {
  const { op } = operation;
  if (op === 'constant') return typeof operation.value === 'bigint';
  if (op === 'argument') return isBigElement(operation.element);
  if (op === 'load' || op === 'atomic') return isBigElement(inputs[0].array?.element);
  if (op === 'phi' || op === 'refine' || op === 'select') return inputs[op === 'select' ? 1 : 0].isBig === true;
  return op === 'big';
}

function mayShareAPhi(a: Operand, b: Operand): boolean {
  if (!isNode(a) || !isNode(b)) return false;
  if (!a.array || !b.array) return !a.array && !b.array && a.isBig === b.isBig;
  return a.array.space === 'global' && b.array.space === 'global' && a.array.element === b.array.element;
}

/** The most refined node of which all of these are refinements, if there is one. */
function commonOrigin(operands: readonly Operand[]): Operand | undefined {
  const chain = [operands[0]];
  for (let last = chain[0]; last.op === 'refine'; last = last.inputs[0]) chain.push(last.inputs[0]);
  const depths = new Map(chain.map((operand, depth) => [operand, depth]));
  let deepest = 0;
  for (let operand of new Set(operands)) {
    while (!depths.has(operand) && operand.op === 'refine') operand = operand.inputs[0];
    deepest = Math.max(deepest, depths.get(operand) ?? Infinity);
  }
  return chain[deepest];
}

/** Each path has a copy of all bindings. This many of those count as one operation. */
const BINDINGS_PER_OPERATION = 50;
/** Likewise the phis that only take a value out of a loop. */
const PHIS_PER_OPERATION = 10;

export class Builder {
  /** The location of the code that is being lowered. */
  at: Location;
  /** Whether that is inside a nested loop. */
  isNested = false;
  /** The variables that any loop may assign, without naming them. */
  readonly hidden = new Set<Variable>();
  /** In the order in which code was last added to them, which keeps those of a loop together. */
  readonly #blocks = new Set<Block>();
  readonly #start: Block;
  #depth = 0;
  #path: Path;
  #operations = 0;
  #variables = 0;
  /** The serial of the variable of each assignment, and -1 for each store. */
  readonly #assigned: number[] = [];
  /** Phis to which the end of a loop brings something of another kind than its start did. */
  readonly #conflicts = new Map<Node, Location>();
  /** Phis to which the end of a loop brings a vector that is only read. */
  readonly #readOnlyLater = new Map<Node, Location>();

  constructor(at: Location) {
    this.at = at;
    this.#start = this.#newBlock([], true);
    this.#path = { block: this.#start, bindings: new Map(), isReachable: true };
  }

  get bindings(): Map<Variable, Operand> {
    return this.#path.bindings;
  }

  get depth(): number {
    return this.#depth;
  }

  newVariable(name: string, isNested = this.isNested): Variable {
    return { name, isNested, serial: this.#variables++ };
  }

  /** Gives a test of whether anything has been stored since, or a variable been assigned that exists by now. */
  watch(): () => boolean {
    const [from, variables] = [this.#assigned.length, this.#variables];
    return () => this.#assigned.slice(from).some((serial) => serial < variables);
  }

  /** A variable that any loop may assign. */
  newHidden(name: string, value: Operand): Variable {
    const variable = this.newVariable(name);
    this.hidden.add(variable);
    this.bindings.set(variable, value);
    return variable;
  }

  assign(variable: Variable, value: Operand, at: Location): void {
    if (this.isNested && !variable.isNested) {
      const remedy = 'Use parallelSum, parallelMin or parallelMax, or store in a typed array of the outer call';
      refuse(at, `a nested loop cannot assign ${variable.name}, which is from outside it`, remedy);
    }
    // A variable that has no value yet is only being declared.
    if (this.bindings.has(variable)) this.#assigned.push(variable.serial ?? -1);
    this.bindings.set(variable, value);
  }

  /** Counts work towards the limit. */
  count(operations = 1): void {
    this.#operations += operations;
    if (this.#operations <= MOST_OPERATIONS) return;
    const problem = `the kernel has more than ${MOST_OPERATIONS} operations, with a copy of a helper for each call`;
    refuse(this.at, problem, 'Use loops, or split it into several kernels');
  }

  add(operation: Operation, inputs: Node[] = [], array?: ArrayInfo): Node {
    return this.#addTo(this.#path.block, operation, inputs, array);
  }

  /** Adds a node to the first block, so that every path may use it. */
  addAtStart(operation: Operation, array?: ArrayInfo): Node {
    return this.#addTo(this.#start, operation, [], array);
  }

  apply(op: Operator, ...inputs: Node[]): Node {
    return this.add({ op }, inputs);
  }

  constant(value: Primitive): Node {
    return this.add({ op: 'constant', value });
  }

  /** What follows is unreachable, until the next `join`. */
  leave(): Path {
    const path = this.#path;
    this.count(path.bindings.size / BINDINGS_PER_OPERATION);
    this.#path = { block: this.#newBlock([], false), bindings: new Map(path.bindings), isReachable: false };
    return path;
  }

  /** Leaves the path for two, on which the condition is truthy and falsy. */
  fork(condition: Node): [yes: Path, no: Path] {
    const { block, bindings, isReachable } = this.leave();
    const [yes, no] = [0, 1].map(() => this.#newBlock([block], isReachable));
    block.exit = { kind: 'branch', condition, yes, no };
    return [
      { block: yes, bindings, isReachable },
      { block: no, bindings: new Map(bindings), isReachable },
    ];
  }

  /** At the start of a loop: gives its counter where that is below the bound, and the path on which it is not. */
  whileBelow(counter: Node, bound: Node): [index: Node, done: Path] {
    const [yes, no] = this.fork(this.apply('<', counter, bound));
    this.join([yes]);
    return [this.add({ op: 'refine', relation: '<', holds: true }, [counter, bound]), no];
  }

  /** Goes on where the paths meet. The present path must have been left. */
  join(all: readonly Path[]): void {
    const reachable = all.filter(({ isReachable }) => isReachable);
    const paths = reachable.length > 0 ? reachable : all;
    if (paths.length === 0) return;
    if (paths.length === 1 && paths[0].block.depth === this.#depth) {
      this.#path = paths[0];
      if (this.#blocks.delete(this.#path.block)) this.#blocks.add(this.#path.block);
      return;
    }
    this.#enter(paths, false);
    for (const variable of paths[0].bindings.keys()) {
      const operands = paths.map(({ bindings }) => bindings.get(variable));
      if (!operands.includes(undefined)) this.bindings.set(variable, this.#merge(operands as Operand[]));
    }
  }

  openLoop(assigned: Iterable<Variable>): Loop {
    const before = this.#path;
    this.#depth++;
    this.#enter([before], true);
    for (const [variable, operand] of before.bindings) this.bindings.set(variable, operand);
    const carried = new Map<Variable, Operand>();
    for (const variable of assigned) {
      const operand = before.bindings.get(variable);
      if (!operand || carried.has(variable)) continue;
      carried.set(variable, this.#carry(operand));
      this.bindings.set(variable, carried.get(variable) as Operand);
    }
    return { header: this.#path.block, carried };
  }

  /** Leaves the path for the start of the loop. */
  closeLoop({ header, carried }: Loop, at: Location): void {
    this.#depth--;
    const { block, bindings, isReachable } = this.leave();
    if (!isReachable) return;
    block.exit = { kind: 'jump', to: header };
    header.predecessors.push(block);
    for (const [variable, start] of carried) this.#passBack(start, bindings.get(variable) ?? CONFLICT, at);
  }

  /** Gives the blocks, without the nodes that nothing needs. */
  finish(): Block[] {
    const needed = new Set<Node>();
    for (const { nodes, exit } of this.#blocks) {
      for (const node of nodes) if (['store', 'atomic', 'barrier', 'result'].includes(node.op)) needed.add(node);
      if (exit.kind === 'branch') needed.add(exit.condition);
    }
    const written = new Set(
      [...needed].filter(({ op }) => op === 'store' || op === 'atomic').map(({ inputs }) => inputs[0]),
    );
    for (const array of written) for (const input of array.inputs) written.add(input);
    for (const [phi, at] of this.#readOnlyLater) if (written.has(phi)) refuseReadOnly(at);
    for (const node of needed) for (const input of node.inputs) needed.add(input);
    for (const [phi, at] of this.#conflicts) if (needed.has(phi)) refuseConflict(at);
    for (const block of this.#blocks) block.nodes = block.nodes.filter((node) => needed.has(node));
    // An access to a choice of vectors becomes one for each.
    for (const { op, inputs } of needed)
      if (op !== 'phi' && inputs[0]?.array && inputs[0].op === 'phi') this.count(arraysOf(inputs[0]).length);
    return [...this.#blocks];
  }

  #addTo(block: Block, operation: Operation, inputs: Node[], array: ArrayInfo | undefined): Node {
    this.count();
    const [isBig, isNested] = [!array && givesBigint(operation, inputs), this.isNested && block.depth > 0];
    const node = { ...operation, inputs, array, at: this.at, depth: block.depth, isBig, isNested };
    block.nodes.push(node);
    if (node.op === 'store' || node.op === 'atomic') this.#assigned.push(-1);
    return node;
  }

  #newBlock(predecessors: Block[], isReachable: boolean, isLoop = false): Block {
    const block: Block = { predecessors, isLoop, depth: this.#depth, nodes: [], exit: { kind: 'return' } };
    if (isReachable) this.#blocks.add(block);
    return block;
  }

  #enter(paths: readonly Path[], isLoop: boolean): void {
    this.count();
    const { isReachable } = paths[0];
    const predecessors = paths.map(({ block }) => block);
    const block = this.#newBlock(predecessors, isReachable, isLoop);
    for (const predecessor of predecessors) predecessor.exit = { kind: 'jump', to: block };
    this.#path = { block, bindings: new Map(), isReachable };
  }

  #carry(operand: Operand): Operand {
    if (isNode(operand))
      return mayShareAPhi(operand, operand) ? this.add({ op: 'phi' }, [operand], operand.array) : CONFLICT;
    const merging = mergingOf(operand);
    const parts = merging?.parts.map((part) => this.#carry(part));
    return parts ? (merging as Merging).with(parts, false) : CONFLICT;
  }

  /** Gives the phis of `start` what the end of their loop has for them. */
  #passBack(start: Operand, next: Operand, at: Location): void {
    if (!isNode(start)) {
      const [own, other] = [mergingOf(start), mergingOf(next)];
      for (const [which, part] of own?.parts.entries() ?? [])
        this.#passBack(part, other && other.kind === own?.kind ? other.parts[which] : CONFLICT, at);
      return;
    }
    const fits = mayShareAPhi(start, next);
    start.inputs.push(fits ? (next as Node) : start);
    if (!fits) this.#conflicts.set(start, at);
    else if ((next as Node).array?.writable === false) this.#readOnlyLater.set(start, at);
  }

  #mergeParts(operands: readonly Operand[], { kind, parts, depth, with: remake }: Merging): Operand {
    const isSame = operands.every((operand) => operand === operands[0]);
    if (isSame && depth <= this.#depth) return operands[0];
    const all = operands.map(mergingOf);
    if (all.some((merging) => merging?.kind !== kind)) return CONFLICT;
    this.count(parts.length / PHIS_PER_OPERATION);
    const merged = parts.map((_, which) => this.#merge(all.map((merging) => (merging as Merging).parts[which])));
    return remake(merged, isSame);
  }

  #merge(operands: Operand[]): Operand {
    const merging = mergingOf(operands[0]);
    if (merging) return this.#mergeParts(operands, merging);
    let origin = commonOrigin(operands);
    while (origin?.op === 'refine' && origin.depth > this.#depth) origin = origin.inputs[0];
    const leavesLoop =
      origin && isNode(origin) && origin.depth > this.#depth && !['constant', 'local'].includes(origin.op);
    if (origin && !leavesLoop) return origin;
    if (!operands.every((operand) => mayShareAPhi(operands[0], operand))) return CONFLICT;
    const nodes = operands as Node[];
    this.count(origin ? 1 / PHIS_PER_OPERATION - 1 : nodes.length);
    return this.add({ op: 'phi' }, nodes, (nodes.find(({ array }) => !array?.writable) ?? nodes[0]).array);
  }
}
