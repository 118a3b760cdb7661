// The types that TypeScript infers for `map` and `lazy`. element-functions.ts has the same rules for the values.
import type { BuiltIns } from '../kernel/built-ins.js';
import type { Uses } from '../kernel/uses.js';
import type { ScalarType, Value } from '../types/dtypes.js';
import type { Lazy, LazyTensor } from './lazy.js';
import type { ElementOf, FloatType, LikeResult, OutOption, Source } from './options.js';

export type Inputs = Readonly<Record<string, Source | number | bigint>>;

export interface LazyOptions {
  /** The result's type. By default it follows from what the function returns, and from the types of the inputs. */
  dtype?: ScalarType;
  /** As for `each`. It is `'float32'` by default where the inputs promote to a float of at most 32 bits, unless the result is `float64`. */
  precision?: 'float64' | 'float32';
  /** What the function takes from around it, as for `each`. A value that changes belongs among the inputs. */
  uses?: Uses;
}

export interface MapOptions extends LazyOptions, OutOption<ScalarType> {}

type Element<S> = S extends number ? number : S extends bigint ? bigint : Value<ElementOf<S> & ScalarType>;

/** It takes one element of each input, the built-in functions, and the element's index in row-major order. */
export type MapFunction<I, R> = (
  elements: { readonly [Name in keyof I]: Element<I[Name]> },
  builtIns: BuiltIns,
  index: number,
) => R;

type Has<All, Some> = [Extract<All, Some>] extends [never] ? false : true;

/** The float that NumPy would promote a union of types to, or else `float64`. */
type Promoted<T> =
  false extends Has<T, FloatType>
    ? 'float64'
    : true extends Has<T, 'float64' | `${string}int${32 | 64}`>
      ? 'float64'
      : true extends Has<T, 'float32' | `${string}int16`> | (Has<T, 'float16'> & Has<T, 'bfloat16'>)
        ? 'float32'
        : Extract<T, FloatType>;

type Returned<T, R> = [R] extends [boolean]
  ? 'uint8'
  : [R] extends [bigint]
    ? true extends Has<T, 'uint64'>
      ? 'uint64'
      : 'int64'
    : Promoted<T>;

type Named<O, Otherwise> = O extends { dtype: infer T extends ScalarType } ? T : Otherwise;
type Unrounded<T> = T extends `${string}float16` ? 'float32' : T;

export type MapResult<I, R, O> = LikeResult<Named<O, Returned<ElementOf<I[keyof I]>, R>>, I[keyof I], O>;

export type LazyResult<I, R, O, T extends ScalarType = Named<O, Unrounded<Returned<ElementOf<I[keyof I]>, R>>>> =
  true extends Has<I[keyof I], { shape: unknown }> ? LazyTensor<T> : Lazy<T>;
