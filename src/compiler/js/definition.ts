// A kernel's functions, and what they take from around them, as src/kernel/uses.ts has read them.
import type { Source } from '../refusal.js';

export interface FunctionText extends Source {
  readonly kind: 'function';
  /** The text of its `uses`, and what that has returned. */
  uses?: { readonly text: string; readonly values: readonly Outside[] };
}

export type Outside =
  | { readonly kind: 'constant'; readonly value: number | bigint | boolean | undefined }
  | FunctionText
  /** One of uvec's own functions, or one of `Math`. */
  | { readonly kind: 'builtIn' | 'math'; readonly name: string }
  | { readonly kind: 'object'; readonly members: ReadonlyMap<string, Outside> }
  | { readonly kind: 'array'; readonly elements: readonly Outside[] }
  /** Anything else. It is refused where it is used, since an enum has strings among its members. */
  | { readonly kind: 'other'; readonly description: string };

/** Whose function it is: a kernel's, that of `map` or `lazy`, or one that those call. */
export type Role = 'each' | 'map' | 'helper';
