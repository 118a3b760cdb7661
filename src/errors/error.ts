// The one kind of error that the library throws.

const KINDS = [
  'ARGUMENT',
  'RANGE',
  'LENGTH',
  'DTYPE',
  'DEVICE',
  'READONLY',
  'DISPOSED',
  'TIMEOUT',
  'DEADLOCK',
  'POISONED',
  'OUT_OF_MEMORY',
  'LIMIT',
  'DEVICE_LOST',
  'DRIVER',
  'COMPILE',
  'RACE',
  'DISCONNECTED',
  'UNSUPPORTED',
] as const;

export type ErrorKind = (typeof KINDS)[number];
export type ErrorCode = `ERR_UVEC_${ErrorKind}`;

const CODED_MESSAGE = new RegExp(`^(ERR_UVEC_(?:${KINDS.join('|')})): `);

export class UVecError extends Error {
  readonly code: ErrorCode;

  /** The message starts with the code, because an error loses its other properties between threads. */
  constructor(code: ErrorCode, detail: string, options?: ErrorOptions) {
    super(`${code}: ${detail}`, options);
    this.code = code;
  }

  /** Rebuilds a `UVecError` that came from another thread. Anything else is returned as it is. */
  static from<E>(error: E): E | UVecError {
    if (error instanceof UVecError) return error;
    const { message, stack, cause } = (error ?? {}) as Partial<Error>;
    const match = typeof message === 'string' ? CODED_MESSAGE.exec(message) : null;
    if (!match) return error;
    const detail = match.input.slice(match[0].length);
    const rebuilt = new UVecError(match[1] as ErrorCode, detail, cause === undefined ? undefined : { cause });
    if (typeof stack === 'string') rebuilt.stack = stack;
    return rebuilt;
  }
}
UVecError.prototype.name = 'UVecError';

export function fail(kind: ErrorKind, detail: string): never {
  throw new UVecError(`ERR_UVEC_${kind}`, detail);
}

export function isError(error: unknown, kind: ErrorKind): error is UVecError {
  return error instanceof UVecError && error.code === `ERR_UVEC_${kind}`;
}

/** The same error, with where it arose in front of its detail. */
export function inContext(error: unknown, context: string): unknown {
  if (!(error instanceof UVecError)) return error;
  return new UVecError(error.code, `${context}: ${error.message.slice(error.code.length + 2)}`);
}
