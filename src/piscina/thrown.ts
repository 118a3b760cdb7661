// What a task threw, in a form that survives a clone. A cloned error would lose its code and other properties.
import { isNativeError } from 'node:util/types';
import { show } from '../errors/checks.js';
import { UVecError } from '../errors/error.js';
import { scanForVectors } from './vector-scan.js';

const CLASSES = {
  UVecError,
  DOMException,
  AggregateError,
  EvalError,
  RangeError,
  ReferenceError,
  SyntaxError,
  TypeError,
  URIError,
  Error,
};
type ClassName = keyof typeof CLASSES;

interface ThrownError {
  /** The nearest class that every thread has. */
  readonly className: ClassName;
  readonly name: string;
  readonly message: string;
  readonly properties: [key: string, enumerable: boolean, value: Thrown][];
}

export type Thrown = ThrownError | { readonly list: Thrown[] } | { readonly value: unknown };

function isAnyError(value: unknown): value is Error {
  return value instanceof Error || isNativeError(value);
}

/** A getter that throws must not take the place of the error. */
function propertyOf(error: Error, key: string): unknown {
  try {
    return Reflect.get(error, key);
  } catch {
    return undefined;
  }
}

/** `seen` lets a chain of causes be a cycle. */
export function describe(value: unknown, seen: Map<unknown, Thrown> = new Map()): Thrown {
  if (!isAnyError(value)) {
    try {
      // A vector would be cloned as an empty object.
      return { value: scanForVectors({ value }).shared.size > 0 ? show(value) : structuredClone(value) };
    } catch {
      return { value: show(value) };
    }
  }
  const known = seen.get(value);
  if (known) return known;
  const className = (Object.keys(CLASSES) as ClassName[]).find((name) => value instanceof CLASSES[name]) ?? 'Error';
  const thrown: ThrownError = { className, name: String(value.name), message: String(value.message), properties: [] };
  seen.set(value, thrown);
  const inherited = 'code' in value && className !== 'DOMException' ? ['code'] : [];
  for (const key of new Set([...Object.getOwnPropertyNames(value), ...inherited])) {
    const property = propertyOf(value, key);
    const isList = Array.isArray(property) && property.some(isAnyError);
    const described = isList ? { list: property.map((each) => describe(each, seen)) } : describe(property, seen);
    thrown.properties.push([key, Object.prototype.propertyIsEnumerable.call(value, key), described]);
  }
  return thrown;
}

export function rebuild(thrown: Thrown, seen: Map<Thrown, Error> = new Map()): unknown {
  if ('value' in thrown) return thrown.value;
  if ('list' in thrown) return thrown.list.map((each) => rebuild(each, seen));
  const known = seen.get(thrown);
  if (known) return known;
  const { className, name, message, properties } = thrown;
  // The classes' constructors differ, and all that theirs would set is among the properties.
  const error: Error =
    className === 'DOMException'
      ? new DOMException(message, name)
      : Reflect.construct(Error, [message], CLASSES[className]);
  seen.set(thrown, error);
  const define = (key: string, enumerable: boolean, value: unknown): Error =>
    Object.defineProperty(error, key, { value, enumerable, writable: true, configurable: true });
  if (error.name !== name) define('name', false, name);
  for (const [key, enumerable, value] of properties) define(key, enumerable, rebuild(value, seen));
  return error;
}
