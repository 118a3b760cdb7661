import { expect } from 'vitest';

/** Matches an error with one of these codes, given without `ERR_UVEC_`, whose message starts with its code. */
export function refusal(...codes: string[]) {
  const pattern = `^ERR_UVEC_(${codes.join('|') || '[A-Z_]+'})`;
  return expect.objectContaining({
    code: expect.stringMatching(`${pattern}$`),
    message: expect.stringMatching(`${pattern}: `),
  });
}

export function thrownBy(fn: () => unknown): Error {
  try {
    fn();
  } catch (error) {
    return error as Error;
  }
  throw new Error('nothing was thrown');
}

// biome-ignore lint/suspicious/noExplicitAny: methods are called by name, some with wrong arguments on purpose
type Untyped = any;

export type Call = (target: Untyped, method: string, ...args: Untyped[]) => Promise<Untyped>;

const callBlocking: Call = async (target, method, ...args) => {
  const result = target[method](...args);
  expect(result).not.toBeInstanceOf(Promise);
  return result;
};

// Not an async function: a method that throws instead of rejecting must fail the test.
const callAsync: Call = (target, method, ...args) => {
  const result = target[`${method}Async`](...args);
  expect(result).toBeInstanceOf(Promise);
  return result;
};

/** For `describe.each`: `call(v, 'get', 0)` is `v.get(0)` in one form and `v.getAsync(0)` in the other. */
export const forms: [form: string, call: Call][] = [
  ['blocking', callBlocking],
  ['async', callAsync],
];
