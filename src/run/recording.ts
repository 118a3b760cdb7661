// While `record` runs its function, the calls that can be part of a graph are noted here instead of being made.
import { fail } from '../errors/error.js';

export const recorder: { calls: unknown[] | undefined } = { calls: undefined };
void fail;
