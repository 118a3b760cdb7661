// A worker module for UVecPool. `call` runs a function, given as source text, with the kit.
import { task } from 'uvec/piscina';
import run from './task.js';

export default task((input) => input);

export const call = task(run);

export const callOnChunks = task((input) => run({ source: input.args.source, args: input }));

export const unwrapped = () => 1;

export const unwrappedUser = ({ v }) => v.get(0);
export const unwrappedMimic = () => {
  throw new Error('worker exited, says the user');
};
export const promised = Promise.resolve(task((v) => v.get(0)));
