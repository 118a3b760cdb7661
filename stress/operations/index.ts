// The table of operations. To add one, add an entry to one of these lists.
import type { Operation } from '../lane.js';
import { CONTENTS } from './contents.js';
import { GROWTH } from './growth.js';
import { LEASES } from './leases.js';
import { LIFETIME } from './lifetime.js';
import { MEMORY } from './memory.js';
import { RANGES } from './ranges.js';
import { TENSORS } from './tensors.js';
import { VALUES } from './values.js';

export const OPERATIONS: readonly Operation[] = [
  ...LEASES,
  ...CONTENTS,
  ...LIFETIME,
  ...GROWTH,
  ...VALUES,
  ...MEMORY,
  ...RANGES,
  ...TENSORS,
];

/** By number. The one after the table's is a worker's last act. */
export const NAMES: readonly string[] = [...OPERATIONS.map(({ name }) => name), 'die in a lease'];
