// UVEC_CHECK=1 for `each` functions on the CPU and the emulator: calls in a shuffled order, bounds that are checked, and races.
//
// Only a proxy sees an access, and `Atomics` takes no proxy. So while the calls are made, the global `Atomics` and the
// classes of typed arrays are replaced. The function itself runs, and an error's stack has its file and line.
import type { Compiled, Sharing } from '../compiler/compiler.js';
import { fail } from '../errors/error.js';
import type { TypedArray } from '../types/descriptors.js';
import { type InnerCalls, watchInnerCalls } from './built-ins.js';
import { Races, Shadow, type Watched } from './each-races.js';

const greatestCommonDivisor = (a: number, b: number): number => (b === 0 ? a : greatestCommonDivisor(b, a % b));

/** Each number below `count` once, from a random start and in random strides. It takes no memory, and never begins at 0. */
function* shuffled(count: number): Iterable<number> {
  let stride = Math.ceil(count * (0.25 + Math.random() / 2));
  while (greatestCommonDivisor(stride, count) > 1) stride++;
  let i = 1 + Math.floor(Math.random() * (count - 1));
  for (let made = 0; made < count; made++, i += stride) {
    i %= count;
    yield i;
  }
}

const ARRAY_CLASSES = 'Int8 Uint8 Uint8Clamped Int16 Uint16 Int32 Uint32 BigInt64 BigUint64 Float32 Float64'.split(' ');
const ATOMICS = ['add', 'sub', 'and', 'or', 'xor', 'exchange', 'compareExchange', 'load', 'store'] as const;

type Findings = Pick<Compiled, 'hasOrder' | 'updatesOf'>;

interface Guarded {
  readonly array: TypedArray;
  /** Checks the index, and gives the memory if the access may race. */
  watch(key: string): Watched | undefined;
}

/** The checks of one launch. */
export class CheckedLaunch {
  readonly #kernel: string;
  readonly #findings: Findings;
  readonly #races: Races;
  readonly #guarded = new WeakMap<object, Guarded>();
  readonly #shadows = new Map<string, Shadow>();

  constructor(kernel: string, findings: Findings) {
    this.#kernel = kernel;
    this.#findings = findings;
    this.#races = new Races(kernel, findings.hasOrder);
  }

  readonly outOfBounds = (key: string, name: string, length: number): never =>
    fail('RANGE', `kernel ${this.#kernel} uses index ${key} of ${name}, which has ${length} elements.`);

  /** Gives what stands in for a vector's array. Without `written`, which says where it lies, no call can write it. */
  guardVector(
    array: TypedArray,
    name: string,
    perRecord: number,
    updates: Sharing,
    written?: { id: number; begin: number },
  ): object {
    if (!written) return this.#guard(array, name, () => undefined);
    const key = `${written.id} ${array.BYTES_PER_ELEMENT}`;
    if (!this.#shadows.has(key)) this.#shadows.set(key, new Shadow());
    const [shadow, first] = [this.#shadows.get(key) as Shadow, Math.floor(written.begin / array.BYTES_PER_ELEMENT)];
    const watched = { name, shadow, first, perRecord, updates };
    return this.#guard(array, name, () => watched);
  }

  makeCalls(calls: number, call: (i: number) => void): void {
    const replacements = {
      Atomics: this.#atomics(),
      ...Object.fromEntries(ARRAY_CLASSES.map((kind) => this.#arrayClass(kind))),
    };
    const originals = Object.fromEntries(
      Object.keys(replacements).map((name) => [name, Reflect.get(globalThis, name)]),
    );
    try {
      Object.assign(globalThis, replacements);
      watchInnerCalls(this.#makeInnerCalls);
      for (const i of shuffled(calls)) {
        this.#races.beginCall(i);
        call(i);
      }
      this.#races.settle();
    } finally {
      watchInnerCalls();
      Object.assign(globalThis, originals);
    }
  }

  readonly #makeInnerCalls: InnerCalls = (n, call, isInOrder) => {
    const [races, count] = [this.#races, n > 0 ? Math.ceil(n) : 0];
    const callInner = (j: number): void => {
      races.beginInnerCall(j);
      call(j);
    };
    races.beginLoop();
    if (isInOrder) for (let j = 0; j < count; j++) callInner(j);
    else for (const j of shuffled(count)) callInner(j);
    races.endLoop();
  };

  #guard(array: TypedArray, name: string, watched: () => Watched | undefined): object {
    const races = this.#races;
    const watch = (key: string): Watched | undefined =>
      /^\d+$/.test(key) && Number(key) < array.length ? watched() : this.outOfBounds(key, name, array.length);
    const proxy = new Proxy(array, {
      get(_, key) {
        if (key === Symbol.iterator) return Array.prototype[Symbol.iterator];
        if (typeof key === 'symbol' || key in Object.getPrototypeOf(array)) {
          const member = Reflect.get(array, key);
          return typeof member === 'function' ? member.bind(array) : member;
        }
        const memory = watch(key);
        if (memory) races.read(memory, Number(key));
        return Reflect.get(array, key);
      },
      set(_, key: string, value) {
        const memory = watch(key);
        if (memory) races.store(memory, Number(key));
        return Reflect.set(array, key, value);
      },
    });
    this.#guarded.set(proxy, { array, watch });
    return proxy;
  }

  #atomics(): object {
    const real = Atomics;
    const checked = ATOMICS.map((name) => [
      name,
      (given: Int32Array, index: number, value: number, replacement: number) => {
        const [guarded, at] = [this.#guarded.get(given), Math.trunc(index) || 0];
        const memory = guarded?.watch(String(at));
        if (memory) this.#races.atomic(memory, at);
        return real[name as 'compareExchange']((guarded?.array as Int32Array) ?? given, index, value, replacement);
      },
    ]);
    return Object.assign(Object.create(real), Object.fromEntries(checked));
  }

  /** Only the inner calls of a nested loop can race in a local array. */
  #arrayClass(kind: string): [string, object] {
    const [className, name] = [`${kind}Array`, `a local ${kind}Array`];
    const element = kind.replace(/^(Big|Uint8(?=C))/, '').toLowerCase();
    const construct = (Class: Int32ArrayConstructor, args: [number]): object => {
      const array = new Class(...args);
      const watched = {
        name,
        shadow: new Shadow(),
        first: 0,
        perRecord: 1,
        updates: this.#findings.updatesOf(element, array.length),
      };
      const isOfOuterCall = !this.#races.isInLoop;
      return this.#guard(array, name, () => (isOfOuterCall && this.#races.isInLoop ? watched : undefined));
    };
    return [className, new Proxy(Reflect.get(globalThis, className), { construct })];
  }
}
