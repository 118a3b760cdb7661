// Finds the vectors, tensors and arenas in a value, and the objects that lead to them. It changes and copies nothing.
import { isAnyArrayBuffer, isMap, isNativeError, isProxy, isSet } from 'node:util/types';
import { Tensor } from '../tensor/tensor.js';
import { Arena } from '../vector/arena.js';
import { UVec } from '../vector/uvec.js';

/** What travels as a handle. */
export type Shared = UVec | Tensor | Arena;

export interface VectorScan {
  readonly shared: Set<Shared>;
  /** The objects from which one of those can be reached. */
  readonly holders: Set<object>;
  /** It has a function, a symbol or an exotic object, so cloning it may well fail. */
  readonly doubtful: boolean;
  /** What arrays have in named properties. Those are cloned as they are, and not searched. */
  readonly unsearched: unknown[];
}

function isShared(value: object): value is Shared {
  return value instanceof UVec || value instanceof Tensor || value instanceof Arena;
}

/** A promise, a generator, a WeakMap and their like. */
function isExotic(node: object): boolean {
  return isProxy(node) || (Symbol.toStringTag in node && !isMap(node) && !isSet(node) && !isAnyArrayBuffer(node));
}

function childrenOf(node: object, unsearched: unknown[]): unknown[] {
  if (isMap(node)) return [...node.keys(), ...node.values()];
  if (isSet(node)) return [...node];
  if (isNativeError(node)) return [node.cause, ...Object.values(node)];
  const values = Object.values(node);
  if (!Array.isArray(node)) return values;
  // An array with holes may be billions long, and nearly empty.
  for (let i = 0; i < node.length; i++) if (!(i in node)) return values;
  if (values.length > node.length) unsearched.push(values.slice(node.length));
  return node;
}

export function scanForVectors(root: object): VectorScan {
  const shared = new Set<Shared>();
  const unsearched: unknown[] = [];
  let doubtful = false;
  // Iterating a Map or a Set reaches what is added meanwhile, so neither pass recurses or repeats itself.
  const parents = new Map<object, object[]>([[root, []]]);
  for (const node of parents.keys()) {
    if (isShared(node)) {
      shared.add(node);
      continue;
    }
    doubtful ||= isExotic(node);
    for (const child of childrenOf(node, unsearched)) {
      if (typeof child === 'function' || typeof child === 'symbol') doubtful = true;
      if (typeof child !== 'object' || child === null || ArrayBuffer.isView(child)) continue;
      const known = parents.get(child);
      if (known) known.push(node);
      else parents.set(child, [node]);
    }
  }

  const holders = new Set<object>(shared);
  for (const node of holders) for (const parent of parents.get(node) ?? []) holders.add(parent);
  for (const item of shared) holders.delete(item);
  return { shared, holders, doubtful, unsearched };
}
