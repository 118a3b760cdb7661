// Bounds on what is compiled. They keep the compiler's stack, and its and the driver's time, in check.

/** The limit on the text of one function. */
export const MOST_CHARACTERS = 500_000;
/** Statements and expressions inside one another, in one function. Each `else if`, and each term of a sum, is a level. */
export const MOST_LEVELS = 400;
/** The limit for a whole kernel, where each call of a helper counts as a copy of it. */
export const MOST_OPERATIONS = 50_000;
/** The limit on all local arrays together. A GPU sets this much aside for each thread that it can hold at once. */
export const MOST_LOCAL_BYTES = 16_384;
/** In a kernel with nested loops, the limit on the outer call's arrays, which lie in a GPU's shared memory. */
export const MOST_SHARED_BYTES = 32_768;
/** A function may be under way this many times at once, as when it is called by one that it was given. More is recursion. */
export const MOST_REENTRIES = 8;
/** The most threads that make the inner calls of one outer call. */
export const LARGEST_GROUP = 1024;
/** The threads of a GPU that take each step together. */
export const WARP = 32;
