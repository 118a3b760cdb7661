// The worker's side of a UVecPool.
import { checkFunction } from '../errors/checks.js';
import { native } from '../native/calls.js';
import { isRequest, openMoved, type Request, withTransfers } from './messages.js';
import { disposeAll, type PackedMessage, Packer, unpack } from './packing.js';
import { tryReply, tryStart } from './stage.js';
import { describe } from './thrown.js';

declare const WRAPPED: unique symbol;

/** A function that a `UVecPool` can run. */
export interface Task<Input, Result> {
  (input: Input): Result;
  readonly [WRAPPED]: true;
}

function replyWith(result: unknown): unknown {
  const { value, transfers } = openMoved(result);
  const packer = new Packer(value);
  try {
    // Piscina would find out too, but by crashing the worker, and with it any other task that runs there.
    if (packer.doubtful && transfers.length === 0) structuredClone(packer.pack('share'));
    return withTransfers({ uvecReply: true, result: packer.pack('transfer') }, transfers);
  } catch (error) {
    disposeAll(packer.owners());
    throw error;
  }
}

async function perform(fn: (input: never) => unknown, input: PackedMessage): Promise<unknown> {
  try {
    const { value, attached } = unpack(input);
    try {
      return replyWith(await fn(value as never));
    } finally {
      disposeAll(attached);
    }
  } catch (error) {
    return { uvecReply: true, thrown: describe(error) };
  }
}

async function serve(fn: (input: never) => unknown, { input, stage }: Request): Promise<unknown> {
  if (tryStart(stage)) {
    const reply = await perform(fn, input);
    // The pool may end an idle thread at any time, which must not stop what its tasks have launched.
    native.kernels.letKernelsFinish();
    if (tryReply(stage)) return reply;
  }
  // The run was aborted, so piscina is ending this thread, which frees all that only it refers to.
  return new Promise(() => {});
}

/**
 * Makes `fn` a task for a `UVecPool`. The vectors in its input last until it settles, and the owners in its result go to
 * the caller. Called in any other way, the task is just `fn`.
 */
export function task<Input, Result>(fn: (input: Input) => Result): Task<Input, Result> {
  checkFunction(fn, 'the task');
  return ((input: Input): unknown => (isRequest(input) ? serve(fn, input) : fn(input))) as Task<Input, Result>;
}
