// Finds updates: `x[k] += v` and its like, and `Atomics`. Where calls may meet in an element, each must be one step.
import { isAccess, type Node, nodesOf, type Program, unrefined } from '../graph.js';

export interface Update {
  /** The store, or the atomic. */
  readonly access: Node;
  /** A store's loads of its element. It may as well make them itself, since nothing else depends on them. */
  readonly loads: readonly Node[];
  /** The one operation on the element, and which of its inputs the other operand is, if it is only that. */
  readonly step?: { readonly combine: Node; readonly side: number } | undefined;
}

const OPERATORS = new Set(['+', '-', '*', '&', '|', '^', 'min', 'max']);
/** Two indices are compared up to this size. One that an assignment repeats word for word is one node anyway. */
const MOST_COMPARED = 64;

export const operatorOf = (node: Node): string => (node.op === 'big' ? node.name : node.op);

/** Whether several calls may reach the memory of an access at once. */
const mayBeShared = ({ inputs: [{ array }], isNested }: Node): boolean =>
  array?.space === 'global' || Boolean(array?.isShared && isNested);

/** The nodes that only a store needs for its value, each ahead of its inputs. It does not look behind phis and accesses. */
function termsOf(store: Node, users: ReadonlyMap<Node, Node[]>): Node[] {
  const [terms, uses] = [[store], new Map<Node, number>()];
  for (const term of terms) {
    if (term !== store && (isAccess(term) || term.op === 'phi' || term.op === 'refine')) continue;
    for (const input of term === store ? [store.inputs[2]] : term.inputs) {
      uses.set(input, (uses.get(input) ?? 0) + 1);
      if (uses.get(input) === users.get(input)?.length) terms.push(input);
    }
  }
  return terms.slice(1);
}

/** The nodes between the loads of an update and its store, in an order in which they can be computed. */
export function chainOf({ access, loads }: Update, users: ReadonlyMap<Node, Node[]>): Node[] {
  const reached = new Set(loads);
  const dependsOnLoad = (node: Node): boolean =>
    node.inputs.some((input) => reached.has(input)) && Boolean(reached.add(node));
  return termsOf(access, users).reverse().filter(dependsOnLoad);
}

class Finder {
  readonly #users: ReadonlyMap<Node, Node[]>;
  /** The place of each access in the text. */
  readonly #places = new Map<Node, number>();
  /** For each space, the stores and atomics so far. */
  readonly #changes = new Map<unknown, Node[]>();
  #nodesLeft = 0;

  constructor(users: ReadonlyMap<Node, Node[]>) {
    this.#users = users;
  }

  /** It must be given all accesses, in the order of the text. */
  visit(access: Node): Update | undefined {
    this.#places.set(access, this.#places.size);
    if (access.op === 'load') return undefined;
    const update = !mayBeShared(access)
      ? undefined
      : access.op === 'atomic'
        ? { access, loads: [] }
        : this.#updateBy(access);
    const space = access.inputs[0].array?.space;
    this.#changes.get(space)?.push(access) ?? this.#changes.set(space, [access]);
    return update;
  }

  #updateBy(store: Node): Update | undefined {
    const loads = termsOf(store, this.#users).filter((term) => term.op === 'load' && this.#isOwn(term, store));
    if (loads.length === 0) return undefined;
    const combine = store.inputs[2];
    const isOld = (node: Node): boolean =>
      this.#users.get(node)?.length === 1 && (node.op === 'toNumber' ? isOld(node.inputs[0]) : node === loads[0]);
    const operator = operatorOf(combine);
    const sides = !OPERATORS.has(operator) || loads.length > 1 ? [] : operator === '-' ? [1] : [1, 0];
    const side = sides.find((each) => isOld(combine.inputs[1 - each]));
    return { access: store, loads, step: side === undefined ? undefined : { combine, side } };
  }

  /** Within one assignment, other elements may be stored between the load and the store. From an earlier statement, none may. */
  #isOwn(load: Node, store: Node): boolean {
    if (load.depth !== store.depth || !this.#haveOneElement(load, store)) return false;
    const isInStatement = load.at?.source === store.at?.source && Number(load.at?.offset) >= Number(store.at?.offset);
    const between = this.#changesSince(load);
    return isInStatement ? !between.some((other) => this.#haveOneElement(other, store)) : between.length === 0;
  }

  #changesSince(load: Node): Node[] {
    const [all, place] = [this.#changes.get(load.inputs[0].array?.space) ?? [], this.#places.get(load) as number];
    return all.slice(all.findLastIndex((each) => (this.#places.get(each) as number) < place) + 1);
  }

  #haveOneElement({ inputs: [array, index] }: Node, store: Node): boolean {
    this.#nodesLeft = MOST_COMPARED;
    return array === store.inputs[0] && this.#areAlike(index, store.inputs[1], store.depth);
  }

  /** Whether two expressions are sure to have the same value. */
  #areAlike(first: Node, second: Node, depth: number): boolean {
    const [a, b] = [unrefined(first), unrefined(second)];
    if (a === b) return true;
    if (a.op === 'constant' && b.op === 'constant') return Object.is(a.value, b.value);
    const isSameOperation = a.op === b.op && (a as { name?: string }).name === (b as { name?: string }).name;
    if (!isSameOperation || a.inputs.length !== b.inputs.length || a.inputs.length === 0) return false;
    if (this.#nodesLeft-- <= 0 || a.op === 'phi' || a.op === 'atomic') return false;
    if (a.op === 'load' && [a, b].some((load) => load.depth !== depth || this.#changesSince(load).length > 0))
      return false;
    return a.inputs.every((input, at) => this.#areAlike(input, b.inputs[at], depth));
  }
}

export function findUpdates(program: Program, users: ReadonlyMap<Node, Node[]>): Update[] {
  const finder = new Finder(users);
  return nodesOf(program).flatMap((node) => (isAccess(node) && finder.visit(node)) || []);
}

/** After precision.ts: an update of an integer whose old value is rounded to a single is no longer one operation. */
export function afterRounding(update: Update): Update {
  const { access, step } = update;
  const isRounded = step?.combine.inputs[1 - step.side].op === 'fround';
  return isRounded && !access.inputs[0].array?.element.startsWith('float') ? { ...update, step: undefined } : update;
}
