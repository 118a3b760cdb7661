// What a kernel's functions take from around them, read once into plain data for the compiler.
import type { FunctionText, Outside } from '../compiler/compiler.js';
import { checkFunction, show } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import { BUILT_IN_NAME } from './built-ins.js';

type AnyFunction = (...args: never[]) => unknown;

/** Numbers, bigints, booleans, functions, and enums, plain objects and arrays of those. Vectors go in `params`. */
export type Usable = number | bigint | boolean | AnyFunction | (object & { readonly byteLength?: never });

/** It lists by name what a function takes from around it, as in `() => [SIZE, square]`. */
export type Uses = () => readonly Usable[];

/** It is a registered symbol, so that a helper may come from a package with its own copy of uvec. */
export const USES = Symbol.for('uvec.uses');

/** Gives `fn` a list of what it takes from around it, so that kernels can call it, and returns it. */
export function helper<F extends AnyFunction>(fn: F, uses?: Uses): F {
  checkFunction(fn, 'a helper');
  if (uses === undefined) return fn;
  checkFunction(uses, 'uses');
  return Object.defineProperty(fn, USES, { value: uses, configurable: true });
}

export const textOf = (fn: unknown): string => Function.prototype.toString.call(fn);

function isPlain(value: object): boolean {
  const prototype: object | null = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

/** It reads each function and object once, however many lists have it. */
export class UsesReader {
  readonly #known = new Map<unknown, Outside>();

  /** `title` is for messages. */
  function(fn: unknown, title: string, uses: unknown = Reflect.get(fn as object, USES)): FunctionText {
    const read: FunctionText = { kind: 'function', title, text: textOf(fn) };
    this.#known.set(fn, read);
    if (uses === undefined) return read;
    checkFunction(uses, 'uses');
    const values: unknown = (uses as Uses)();
    if (!Array.isArray(values)) fail('ARGUMENT', `uses must return an array, as in () => [a, b], not ${show(values)}.`);
    read.uses = { text: textOf(uses), values: values.map((value) => this.value(value)) };
    return read;
  }

  /** A function is known by `name`, or else by its own. */
  value(value: unknown, name?: string): Outside {
    if (value === undefined || ['number', 'bigint', 'boolean'].includes(typeof value))
      return { kind: 'constant', value: value as number };
    const known = this.#known.get(value);
    if (known) return known;
    if (typeof value === 'function') {
      if (BUILT_IN_NAME in value) return { kind: 'builtIn', name: value[BUILT_IN_NAME] as string };
      if (Reflect.get(Math, value.name) === value) return { kind: 'math', name: value.name };
      return this.function(value, `helper ${name ?? value.name}`.trimEnd());
    }
    if (typeof value !== 'object' || value === null || !(Array.isArray(value) || isPlain(value)))
      return {
        kind: 'other',
        description: typeof value === 'object' && value ? `a ${value.constructor.name}` : show(value),
      };
    const [elements, members] = [[] as Outside[], new Map<string, Outside>()];
    const read: Outside = Array.isArray(value) ? { kind: 'array', elements } : { kind: 'object', members };
    this.#known.set(value, read);
    if (Array.isArray(value)) for (const element of value) elements.push(this.value(element));
    else for (const [key, member] of Object.entries(value)) members.set(key, this.value(member, key));
    return read;
  }
}
