// Bounds on what is compiled. They keep the compiler's stack, and its and the driver's time, in check.

/** The limit on the text of one function. */
export const MOST_CHARACTERS = 500_000;
/** Statements and expressions inside one another, in one function. Each `else if`, and each term of a sum, is a level. */
export const MOST_LEVELS = 400;
/** The limit for a whole kernel, where each call of a helper counts as a copy of it. */
export const MOST_OPERATIONS = 50_000;
/** The limit on all local arrays together. A GPU sets this much aside for each thread that it can hold at once. */
export const MOST_LOCAL_BYTES = 16_384;
