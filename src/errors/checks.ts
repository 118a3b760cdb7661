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
  return value;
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
