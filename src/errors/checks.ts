// Checks of users' arguments that every layer needs.
import { inspect } from 'node:util';
import { fail } from './error.js';

/** A short form of any value, for a message. */
export function show(value: unknown): string {
  const options = { depth: 0, maxArrayLength: 4, maxStringLength: 40, breakLength: Infinity, customInspect: false };
  const text = inspect(value, options);
  return text.length > 80 ? `${text.slice(0, 79)}…` : text;
}

/** An index, a length or a count: ARGUMENT if it is no number, RANGE if it is not a whole one within the bounds. */
export function checkInteger(value: unknown, name: string, min: number, max: number = Number.MAX_SAFE_INTEGER): number {
  if (typeof value !== 'number') fail('ARGUMENT', `${name} must be a number, not ${show(value)}.`);
  if (Number.isInteger(value) && value >= min && value <= max) return value + 0; // never -0
  const bounds = max === Number.MAX_SAFE_INTEGER ? `from ${min}` : `from ${min} to ${max}`;
  return fail('RANGE', `${name} must be a whole number ${bounds}, not ${value}.`);
}

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function checkObject<T>(value: T, name: string): T & object {
  if (!isObject(value)) fail('ARGUMENT', `${name} must be an object, not ${show(value)}.`);
  if ((value as Partial<Promise<unknown>>)[Symbol.toStringTag] === 'Promise')
    fail('ARGUMENT', `${name} must be an object, not a promise. Await it first.`);
  return value;
}

/**
 * The entries of an object of values by name. It refuses what would wrongly seem to have none, such as a Map or an
 * instance with getters, since saving that would empty a file.
 */
export function checkEntries(value: unknown, name: string, example: string): [string, unknown][] {
  const entries = Object.entries(checkObject(value, name));
  const prototype: object | null = Object.getPrototypeOf(value);
  const isPlain = prototype === null || (Object.getPrototypeOf(prototype) === null && !Object.keys(prototype).length);
  if (Symbol.iterator in (value as object) || (entries.length === 0 && !isPlain))
    fail('ARGUMENT', `${name} must be a plain object, as in ${example}, not ${show(value)}.`);
  return entries;
}

export function checkFunction(value: unknown, name: string): void {
  if (typeof value !== 'function') fail('ARGUMENT', `${name} must be a function, not ${show(value)}.`);
}

export function checkBoolean(value: unknown, name: string): boolean {
  if (typeof value !== 'boolean') fail('ARGUMENT', `${name} must be true or false, not ${show(value)}.`);
  return value;
}

/** For names that go into generated code. */
export function checkIdentifier(value: unknown, name: string): string {
  if (typeof value === 'string' && /^[A-Za-z_]\w*$/.test(value) && value !== '__proto__') return value;
  return fail('ARGUMENT', `${name} must be a C identifier, not ${show(value)}.`);
}
