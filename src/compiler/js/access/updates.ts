// Finds updates: `x[k] += v` and its like, and `Atomics`. Where calls may meet in an element, each must be one step.
import { arraysOf, isAccess, type Node, type Program, unrefined } from '../graph.js';

export interface Update {
  /** The store, or the atomic. */
  readonly access: Node;
  /**
   * The loads of the element, if the store may as well make them itself: nothing else depends on them, and the code
   * between has no branch on them and no other store to that array.
   */
  readonly loads?: readonly Node[];
  /** The one operation on the element, and which of its inputs the other operand is, if it is only that. */
  readonly step?: { readonly combine: Node; readonly side: number } | undefined;
}

const OPERATORS = new Set(['+', '-', '*', '&', '|', '^', 'min', 'max']);
const MOST_DEPTH = 6;
/** How many operations are searched for the load behind a store. */
const MOST_TERMS = 32;

export const operatorOf = (node: Node): string => (node.op === 'big' ? node.name : node.op);

/** Whether several calls may reach the memory of an access at once. */
const mayBeShared = ({ inputs: [{ array }], isNested }: Node): boolean =>
  array?.space === 'global' || Boolean(array?.isShared && isNested);

/** The nodes that are computed from the loads of an update, in an order in which they can be. */
export function chainOf({ access, loads = [] }: Update, users: ReadonlyMap<Node, Node[]>): Node[] {
  const [seen, chain] = [new Set([access]), [] as Node[]];
  const visit = (node: Node): void => {
    if (seen.has(node)) return;
    seen.add(node);
    for (const user of users.get(node) ?? []) visit(user);
    if (!loads.includes(node)) chain.unshift(node);
  };
  for (const load of loads) visit(load);
  return chain;
}

export function findUpdates({ blocks }: Program, users: ReadonlyMap<Node, Node[]>): Update[] {
  const updates: Update[] = [];
  /** The place of each load in the text, and that of the last store so far, by its kind, its space and its array. */
  const [places, storedAt] = [new Map<Node, number>(), new Map<unknown, number>()];
  const isUsedOnce = (node: Node): boolean => users.get(node)?.length === 1;
  const isCurrent = (load: Node, store: Node, keys: readonly unknown[]): boolean =>
    load.depth === store.depth && keys.every((key) => (storedAt.get(key) ?? -1) < (places.get(load) ?? -1));

  /** Whether two expressions are sure to have the same value, or without the store, whether they look as if they might. */
  function areAlike(first: Node, second: Node, store: Node | undefined, depth = 0): boolean {
    const [a, b] = [unrefined(first), unrefined(second)];
    if (a === b) return true;
    if (a.op === 'constant' && b.op === 'constant') return Object.is(a.value, b.value);
    const isSameOperation = a.op === b.op && (a as { name?: string }).name === (b as { name?: string }).name;
    if (!isSameOperation || a.inputs.length !== b.inputs.length || a.inputs.length === 0) return false;
    if (depth === MOST_DEPTH) return !store;
    if (store && (a.op === 'phi' || a.op === 'atomic')) return false;
    if (store && a.op === 'load' && ![a, b].every((load) => isCurrent(load, store, [load.inputs[0].array?.space])))
      return false;
    return a.inputs.every((input, at) => areAlike(input, b.inputs[at], store, depth + 1));
  }

  const isLoadOf = ({ op, inputs }: Node, store: Node, isSure: boolean): boolean =>
    op === 'load' && inputs[0] === store.inputs[0] && areAlike(inputs[1], store.inputs[1], isSure ? store : undefined);

  /** The loads that look like those of the stored element, among the terms of the value that have no other use but a `??`. */
  function ownLoadsOf(store: Node): Node[] {
    const terms = new Set([store.inputs[2]]);
    const loads: Node[] = [];
    let left = MOST_TERMS;
    for (const term of terms) {
      if (left-- === 0) break;
      if (users.get(term)?.some((user) => user !== store && !terms.has(user) && user.op !== '===')) continue;
      if (isLoadOf(term, store, false)) loads.push(term);
      else if (term.op !== 'load') for (const input of term.inputs) terms.add(input);
    }
    return loads;
  }

  function onlyFeed(loads: readonly Node[], store: Node): boolean {
    const reached = new Set(loads);
    for (const node of reached) {
      for (const user of users.get(node) ?? []) {
        if (user === store) continue;
        // A branch is a use of its condition by itself.
        if (user === node || user.op === 'phi' || user.op === 'refine' || isAccess(user)) return false;
        if (reached.add(user).size > MOST_TERMS) return false;
      }
    }
    return !reached.has(store.inputs[1]);
  }

  function updateBy(store: Node): Update | undefined {
    const [[array, , combine], loads] = [store.inputs, ownLoadsOf(store)];
    if (loads.length === 0) return undefined;
    // After an atomic, a value that an earlier statement has loaded may be meant to be out of date.
    const isInStatement = ({ at }: Node): boolean =>
      at?.source === store.at?.source && Number(at?.offset) >= Number(store.at?.offset);
    const isOwn = (load: Node): boolean =>
      isLoadOf(load, store, true) &&
      isCurrent(load, store, [...arraysOf(array), ...(isInStatement(load) ? [] : ['atomic'])]);
    if (!loads.every(isOwn) || !onlyFeed(loads, store)) return { access: store };
    const isOld = (node: Node): boolean =>
      isUsedOnce(node) && (node.op === 'toNumber' ? isOld(node.inputs[0]) : node === loads[0]);
    const operator = operatorOf(combine);
    const sides = !OPERATORS.has(operator) || loads.length > 1 ? [] : operator === '-' ? [1] : [1, 0];
    const side = sides.find((each) => isOld(combine.inputs[1 - each]));
    return { access: store, loads, step: side === undefined ? undefined : { combine, side } };
  }

  for (const node of blocks.flatMap(({ nodes }) => nodes).filter(isAccess)) {
    places.set(node, places.size);
    if (node.op === 'load') continue;
    const update = !mayBeShared(node) ? undefined : node.op === 'atomic' ? { access: node } : updateBy(node);
    if (update) updates.push(update);
    for (const key of [node.op, node.inputs[0].array?.space, ...arraysOf(node.inputs[0])])
      storedAt.set(key, places.get(node) as number);
  }
  return updates;
}

/** After precision.ts: an update of an integer whose old value is rounded to a single is no longer one operation. */
export function afterRounding(update: Update): Update {
  const { access, step } = update;
  const isRounded = step?.combine.inputs[1 - step.side].op === 'fround';
  return isRounded && !access.inputs[0].array?.element.startsWith('float') ? { ...update, step: undefined } : update;
}
