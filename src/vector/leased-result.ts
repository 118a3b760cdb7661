// A callback's result outlasts its lease, and the leased memory may then go to another vector. So an array over that
// memory does not leave with the result: one that was read is copied, and one that was written becomes undefined.
import { isDataView } from 'node:util/types';
import { isReadonlyArray } from '../types/readonly-arrays.js';
import { RecordArray } from '../types/record-array.js';

const viewOf = (array: object): ArrayBufferView => (array instanceof RecordArray ? array.bytes : array) as never;

function isWithin(view: ArrayBufferView, leased: ArrayBufferView): boolean {
  const [begin, end] = [view.byteOffset, view.byteOffset + view.byteLength];
  const [first, last] = [leased.byteOffset, leased.byteOffset + leased.byteLength];
  return view.buffer === leased.buffer && ((begin < last && first < end) || (first <= begin && end <= last));
}

function copyOf(array: object): object {
  if (array instanceof RecordArray) return array.copy();
  if (!isDataView(array)) return Uint8Array.prototype.slice.call(array); // a Buffer's own `slice` does not copy
  return new DataView(new Uint8Array(array.buffer, array.byteOffset, array.byteLength).slice().buffer);
}

/** What the caller gets in the place of an array. */
function standInFor(array: object, leased: readonly object[]): object | undefined {
  const view = viewOf(array);
  const around = leased.map(viewOf).filter((each) => isWithin(view, each));
  if (around.length === 0) return array;
  return isReadonlyArray(view) || around.every(isReadonlyArray) ? copyOf(array) : undefined;
}

const isArrayOfElements = (value: object): boolean => ArrayBuffer.isView(value) || value instanceof RecordArray;

function isContainer(value: object): boolean {
  const prototype = Object.getPrototypeOf(value);
  const isPlain = !prototype || !Object.getPrototypeOf(prototype); // also in another realm, such as a test runner's
  return isPlain || Array.isArray(value) || value instanceof Map || value instanceof Set;
}

/** It passes over getters, which are the user's code. */
function forEachObjectIn(container: object, visit: (member: object, key: unknown) => void): void {
  const visitObject = (member: unknown, key: unknown): void => {
    if (typeof member === 'object' && member !== null) visit(member, key);
  };
  if (Array.isArray(container)) for (let at = 0; at < container.length; at++) visitObject(container[at], at);
  else if (container instanceof Map || container instanceof Set) container.forEach(visitObject);
  else for (const key in container) visitObject(Object.getOwnPropertyDescriptor(container, key)?.value, key);
}

/** False if the container is frozen. */
function tryReplace(container: object, key: unknown, member: unknown): boolean {
  if (container instanceof Map) return Boolean(container.set(key, member));
  if (container instanceof Set) return container.delete(key) && Boolean(container.add(member));
  return Reflect.set(container, key as PropertyKey, member);
}

function detachWithin(result: object, leased: readonly object[]): unknown {
  const root = [result];
  // Each object that the result reaches, with the places that hold it. The map grows while it is iterated.
  const places = new Map<object, [container: object, key: unknown][]>([[result, [[root, 0]]]]);
  const standIns = new Map<object, object | undefined>();
  for (const value of places.keys()) {
    if (isArrayOfElements(value)) {
      const standIn = standInFor(value, leased);
      if (standIn !== value) standIns.set(value, standIn);
    } else if (isContainer(value)) {
      forEachObjectIn(value, (member, key) => {
        if (!places.has(member)) places.set(member, []);
        places.get(member)?.push([value, key]);
      });
    }
  }
  for (const [value, standIn] of standIns) {
    for (const [container, key] of places.get(value) ?? []) {
      if (tryReplace(standIns.get(container) ?? container, key, standIn)) continue;
      // A frozen container gets a stand-in of its own.
      const thawed = Array.isArray(container) ? [...container] : { ...container };
      tryReplace(thawed, key, standIn);
      standIns.set(container, thawed);
    }
  }
  return root[0];
}

/** To be called under the lease, with a result that is an object and the arrays that the callback was given. */
export function detachResult(result: object, leased: readonly object[]): unknown {
  if (isArrayOfElements(result)) return standInFor(result, leased);
  let holdsObjects = false;
  if (isContainer(result)) {
    forEachObjectIn(result, () => {
      holdsObjects = true;
    });
  }
  return holdsObjects ? detachWithin(result, leased) : result;
}
