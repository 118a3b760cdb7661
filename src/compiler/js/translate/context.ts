// What the translation of one variant works with.
import type { Builder } from '../../ir/builder.js';
import type { Value } from '../../ir/ir.js';
import type { Update } from '../access/updates.js';
import type { Node } from '../graph.js';
import type { TypeOf } from '../infer/infer.js';
import type { Group, GroupNeeds } from './groups.js';
import type { Memories } from './memory.js';
import type { Operands, Updater } from './updates.js';

export interface Context {
  readonly code: Builder;
  readonly memories: Memories;
  readonly typeOf: TypeOf;
  readonly users: ReadonlyMap<Node, Node[]>;
  /** The type of `i`. */
  readonly width: 'i32' | 'i64';
  /** By their store or atomic. */
  readonly updates: ReadonlyMap<Node, Update>;
  /** The function of a `map` touches no vector, and has none. */
  readonly updater?: Updater;
  /** Without these two, nested loops are plain ones. */
  readonly group?: Group | undefined;
  readonly needs?: GroupNeeds | undefined;
  /** For the function of a `map`: the value of its index, and what becomes of its result. */
  readonly inlined?: { readonly index: Value; finish(operands: Operands, result: Node): Value };
}
