// Looking through the plain objects and arrays that a user's function has returned.

/** A plain object or an array. */
export function isContainer(value: object): boolean {
  const prototype = Object.getPrototypeOf(value);
  // A plain object may come from another realm, such as a test runner's.
  return !prototype || !Object.getPrototypeOf(prototype) || Array.isArray(value);
}

const isObject = (value: unknown): value is object => typeof value === 'object' && value !== null;

/** It passes over getters, which are the user's code. */
export function forEachObjectIn(container: object, visit: (member: object, key: PropertyKey) => void): void {
  if (Array.isArray(container)) {
    let at = 0;
    for (; at < container.length && (container[at] !== undefined || at in container); at++) {
      if (isObject(container[at])) visit(container[at], at);
    }
    // The keys of a long array are slow to list. They are needed if it has holes or named properties.
    const hasOnlyElements = at === container.length && Object.values(container).length === at;
    if (hasOnlyElements && Object.getOwnPropertySymbols(container).length === 0) return;
  }
  for (const key of Reflect.ownKeys(container)) {
    const member = Object.getOwnPropertyDescriptor(container, key)?.value;
    if (isObject(member)) visit(member, key);
  }
}
