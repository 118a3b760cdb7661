// Finds the vectors, tensors and arenas in a value, and the objects that lead to them. It changes and copies nothing.
import { isAnyArrayBuffer, isMap, isNativeError, isProxy, isSet } from 'node:util/types';
import { Tensor } from '../tensor/tensor.js';
import { Arena } from '../vector/arena.js';
import { UVec } from '../vector/uvec.js';

/** What travels as a handle. */
export type Shared = UVec | Tensor | Arena;

export interface VectorScan {
  readonly shared: Set<Shared>;
  /** The objects from which one of those can be reached, each with the values that were found in it. */
  readonly holders: Map<object, unknown[]>;
  /** It has a function, a symbol or an exotic object, so cloning it may well fail. */
  readonly doubtful: boolean;
}

interface Visit {
  readonly parents: object[];
  /** They are kept if any is an object, since a getter may give another vector each time. */
  children: unknown[];
}

const NO_CHILDREN: unknown[] = [];

function isShared(value: object): value is Shared {
  return value instanceof UVec || value instanceof Tensor || value instanceof Arena;
}

/** A promise, a generator, a WeakMap and their like. */
function isExotic(node: object): boolean {
  return isProxy(node) || (Symbol.toStringTag in node && !isMap(node) && !isSet(node) && !isAnyArrayBuffer(node));
}

/** The values of a plain object or an array come in the order of its keys, on which `Packer` relies. */
function childrenOf(node: object): unknown[] {
  const named = Object.values(node);
  if (isMap(node)) return [...node.keys(), ...node.values(), ...named];
  if (isSet(node)) return [...node, ...named];
  return isNativeError(node) ? [node.cause, (node as AggregateError).errors, ...named] : named;
}

/** `root` is a plain object. */
export function scanForVectors(root: object): VectorScan {
  const shared = new Set<Shared>();
  const holders = new Map<object, unknown[]>();
  let doubtful = false;
  // Iterating a Map or a Set reaches what is added meanwhile, so neither pass recurses or repeats itself.
  const visits = new Map<object, Visit>([[root, { parents: [], children: NO_CHILDREN }]]);
  for (const [node, visit] of visits) {
    doubtful ||= isExotic(node);
    const children = childrenOf(node);
    for (const child of children) {
      if (typeof child === 'function' || typeof child === 'symbol') doubtful = true;
      if (typeof child !== 'object' || child === null || ArrayBuffer.isView(child)) continue;
      visit.children = children;
      if (isShared(child)) {
        shared.add(child);
        holders.set(node, children);
        continue;
      }
      const known = visits.get(child);
      if (known) known.parents.push(node);
      else visits.set(child, { parents: [node], children: NO_CHILDREN });
    }
  }

  for (const node of holders.keys()) {
    for (const parent of (visits.get(node) as Visit).parents)
      holders.set(parent, (visits.get(parent) as Visit).children);
  }
  return { shared, holders, doubtful };
}
