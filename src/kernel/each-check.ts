// UVEC_CHECK=1 for `each` functions on the CPU and the emulator: calls in a shuffled order, and bounds that are checked.
import { fail } from '../errors/error.js';
import { load } from '../native/addon.js';

export interface EachCall {
  each(i: number, args: object, helpers: object): unknown;
  readonly helpers: object;
  /** Gives what stands in for a vector's array. */
  guard?(array: ArrayLike<number>, name: string): object;
}

const greatestCommonDivisor = (a: number, b: number): number => (b === 0 ? a : greatestCommonDivisor(b, a % b));

/** Each number below `count` once, from a random start and in random strides. It takes no memory, and never begins at 0. */
export function* shuffled(count: number): Iterable<number> {
  let stride = Math.ceil(count * (0.25 + Math.random() / 2));
  while (greatestCommonDivisor(stride, count) > 1) stride++;
  let i = 1 + Math.floor(Math.random() * (count - 1));
  for (let made = 0; made < count; made++, i += stride) {
    i %= count;
    yield i;
  }
}

const ARRAY_CLASSES = 'Int8 Uint8 Uint8Clamped Int16 Uint16 Int32 Uint32 Float32 Float64'.split(' ');
const ATOMICS = ['add', 'sub', 'and', 'or', 'xor', 'exchange', 'compareExchange'] as const;

/**
 * Only a proxy sees an index that is out of bounds, and `Atomics` takes no proxy. So the functions are made anew from
 * their text, with other `Atomics` and array classes. They use no variable from outside, so that changes nothing else.
 */
export function checkedEach(
  kernel: string,
  texts: { each: string; helpers: ReadonlyMap<string, string> },
  helpers: object,
): EachCall {
  const guarded = new WeakMap<object, { array: Int32Array; checkIndex(key: string): void }>();
  const guard = (array: ArrayLike<number>, name: string): object => {
    const checkIndex = (key: string): void => {
      if (/^\d+$/.test(key) && Number(key) < array.length) return;
      fail('RANGE', `kernel ${kernel} uses index ${key} of ${name}, which has ${array.length} elements.`);
    };
    const proxy = new Proxy(array, {
      get(_, key: string) {
        if (key !== 'length') checkIndex(key);
        return Reflect.get(array, key);
      },
      set(_, key: string, value) {
        checkIndex(key);
        return Reflect.set(array, key, value);
      },
    });
    guarded.set(proxy, { array: array as Int32Array, checkIndex });
    return proxy;
  };

  const atomics = ATOMICS.map((name) => [
    name,
    (proxy: object, index: number, value: number, replacement: number) => {
      const { array, checkIndex } = guarded.get(proxy) ?? fail('ARGUMENT', 'Atomics needs a vector.');
      checkIndex(String(Math.trunc(index) || 0));
      return Atomics[name as 'compareExchange'](array, index, value, replacement);
    },
  ]);
  const classes = ARRAY_CLASSES.map((kind) => [
    `${kind}Array`,
    new Proxy(Reflect.get(globalThis, `${kind}Array`), {
      construct: (Class, [length]) => guard(new Class(length), `a local ${kind}Array`),
    }),
  ]);
  const globals = { Atomics: Object.fromEntries(atomics), ...Object.fromEntries(classes) };

  const { compileFunction }: typeof import('node:vm') = load('node:vm');
  const remake = (text: string): EachCall['each'] => {
    const evaluate = (code: string) =>
      compileFunction(`return ${code}`, Object.keys(globals))(...Object.values(globals));
    try {
      return evaluate(`(${text}\n)`);
    } catch {
      // It is a method, whose name may be an expression that cannot be evaluated here.
      return Object.values(evaluate(`({${text.replace(/^\[[^\]]*\]/, 'method')}\n})`))[0] as EachCall['each'];
    }
  };
  const remade = [...texts.helpers].map(([name, text]) => [name, remake(text)]);
  return { each: remake(texts.each), helpers: { ...helpers, ...Object.fromEntries(remade) }, guard };
}
