// A callback's result outlasts its lease, and the leased memory may then go to another vector. So an array over that
// memory does not leave with the result: one that was read is copied, and one that was written becomes undefined.
import { isDataView } from 'node:util/types';
import { isReadonlyArray } from '../types/readonly-arrays.js';
import { RecordArray } from '../types/record-array.js';
import { forEachObjectIn, isContainer } from './containers.js';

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

/** Whether the containers of a result hold any array that is leased. It keeps no record of those without objects. */
function holdsLeased(result: object, leased: readonly object[]): boolean {
  const waiting = [result];
  let seen: Set<object> | undefined;
  let isFound = false;
  const visit = (member: object): void => {
    if (isArrayOfElements(member)) isFound ||= leased.some((each) => isWithin(viewOf(member), viewOf(each)));
    else if (isContainer(member)) waiting.push(member);
  };
  while (waiting.length > 0 && !isFound) {
    const container = waiting.pop() as object;
    const before = waiting.length;
    if (!seen?.has(container)) forEachObjectIn(container, visit);
    if (waiting.length > before) seen = (seen ?? new Set<object>()).add(container);
  }
  return isFound;
}

function detachWithin(result: object, leased: readonly object[]): unknown {
  const root = [result];
  // Each object that the result reaches, with the places that hold it. The map grows while it is iterated.
  const places = new Map<object, [container: object, key: PropertyKey][]>([[result, [[root, 0]]]]);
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
      if (Reflect.set(standIns.get(container) ?? container, key, standIn)) continue;
      // A frozen container gets a stand-in of its own.
      const thawed = Object.assign(Array.isArray(container) ? [...container] : {}, container);
      Reflect.set(thawed, key, standIn);
      standIns.set(container, thawed);
    }
  }
  return root[0];
}

/** To be called under the lease, with a result that is an object and the arrays that the callback was given. */
export function detachResult(result: object, leased: readonly object[]): unknown {
  if (isArrayOfElements(result)) return standInFor(result, leased);
  return isContainer(result) && holdsLeased(result, leased) ? detachWithin(result, leased) : result;
}
