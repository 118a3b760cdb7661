// The table of operations. To add one, add an entry to one of these lists.
import type { Operation } from '../lane.js';
import type { ProfileName } from '../profiles.js';
import { CONTENTS } from './contents.js';
import { GRAPHS } from './graphs.js';
import { GROWTH } from './growth.js';
import { LARGE } from './large.js';
import { LEASES } from './leases.js';
import { LIFETIME } from './lifetime.js';
import { LOANS } from './loans.js';
import { MEMORY } from './memory.js';
import { OPS } from './ops.js';
import { POOL } from './pool.js';
import { RANGES } from './ranges.js';
import { RIVALS } from './rivals.js';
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
  ...OPS,
  ...GRAPHS,
  ...LARGE,
  ...RIVALS,
  ...POOL,
  ...LOANS,
];

/** By number. The one after the table's is a worker's last act. */
export const NAMES: readonly string[] = [...OPERATIONS.map(({ name }) => name), 'die in a lease'];

export function belongsTo(profile: ProfileName, { profiles = ['mixed'] }: Operation): boolean {
  return profiles.includes(profile);
}
