// Disposing, at the end of a function, the results that operations have made in it.
import { AsyncLocalStorage } from 'node:async_hooks';
import { isPromise } from 'node:util/types';
import { checkFunction } from '../errors/checks.js';
import { recorder } from '../run/recording.js';
import { adoptVector, asStrided } from '../tensor/tensor.js';
import { forEachObjectIn, isContainer } from '../vector/containers.js';
import type { Region } from '../vector/region.js';
import type { Wait } from '../wait/steps.js';
import { arraysIn, asInput } from './operands.js';

/** By the id of each storage that a value refers to, the vectors, tensors and lazies in it that do. */
function referrersIn(value: unknown): Map<unknown, object[]> {
  const referrers = new Map<unknown, object[]>();
  // The set grows while it is iterated.
  const objects = new Set<object>([[value]]);
  for (const object of objects) {
    const input = asInput(object);
    if (!input && isContainer(object)) forEachObjectIn(object, (member) => objects.add(member));
    for (const { region } of input ? arraysIn(input) : []) {
      const id = region.storage?.id;
      if (!referrers.get(id)?.push(object)) referrers.set(id, [object]);
    }
  }
  return referrers;
}

class Scope {
  /** Undefined once it has ended. */
  #results: Region[] | undefined = [];
  #enclosing: Scope | undefined;
  #pruneAt = 64;

  constructor(enclosing: Scope | undefined) {
    this.#enclosing = enclosing;
  }

  add(result: Region): void {
    if (this.#results === undefined || this.#results.push(result) < this.#pruneAt) return;
    // A long loop that disposes its own results must not make the list grow.
    this.#results = this.#results.filter(({ owner }) => owner);
    this.#pruneAt = 2 * this.#results.length + 64;
  }

  end(returned?: unknown): void {
    const [results = [], enclosing] = [this.#results, this.#enclosing];
    this.#results = this.#enclosing = undefined;
    const kept = results.length > 0 ? referrersIn(returned) : undefined;
    for (const result of results) {
      if (!result.owner) continue;
      const referrers = kept?.get(result.storage?.id);
      if (referrers) enclosing?.add(result);
      else result.dispose();
      // Nobody else is left who could free it.
      if (referrers?.length === 1 && asStrided(referrers[0])?.region === result) adoptVector(referrers[0]);
    }
  }
}

const scopes = new AsyncLocalStorage<Scope>();

/** For the owner of a new result. One that is recorded must last as long as its graph. */
export function addToScope(result: Region, { blocking }: Wait): void {
  const current = recorder.current === undefined ? scopes.getStore() : undefined;
  if (blocking) current?.add(result);
  // An async call's result arrives with its promise, even if the call has not had to wait.
  else if (current) queueMicrotask(() => current.add(result));
}

/**
 * Calls `fn`, which may be async, and then disposes the results that operations have made in it, also if it throws. It
 * keeps those that `fn` returns, alone or in plain objects and arrays, and those of which it returns a view or a `lazy`.
 */
export function scope<R>(fn: () => R): R {
  checkFunction(fn, "scope's argument");
  const own = new Scope(scopes.getStore());
  const keep = <T>(value: T): T => {
    own.end(value);
    return value;
  };
  const rethrow = (error: unknown): never => {
    own.end();
    throw error;
  };
  try {
    const result = scopes.run(own, fn);
    return isPromise(result) ? (result.then(keep, rethrow) as R) : keep(result);
  } catch (error) {
    return rethrow(error);
  }
}
