// Tasks on a pool of one worker: with vectors through `uvec/piscina`, and with shared typed arrays through piscina.
import { Piscina } from 'piscina';
import { UVec } from 'uvec';
import { UVecPool } from 'uvec/piscina';
import { free } from './data.js';
import { POOL_TASKS } from './features.js';
import type { Works } from './job.js';

const optionsFor = (file: string) => ({
  filename: new URL(`../../workers/${file}.js`, import.meta.url).href,
  minThreads: 1,
  maxThreads: 1,
});

/** A worker file exports a task under the name of each work. Its pool lasts for the process. */
function worksOf(
  start: () => Piscina,
  share: (part: UVec<'float32'>) => unknown,
  adopt: (result: never) => unknown,
): Works {
  let pool: Piscina | undefined;
  const work =
    (name: string): Works[string] =>
    ({ x, count }) => {
      pool ??= start();
      const [running, options] = [pool, { name }];
      const parts = x.split(count).map(share);
      return {
        runAsync: () => running.run(parts, options),
        result: (results: never[]) => results.map(adopt),
        isComplete: true,
        close: () => free(parts),
      };
    };
  return Object.fromEntries(Object.keys(POOL_TASKS).map((name) => [name, work(name)]));
}

function sharedArray(part: UVec<'float32'>): Float32Array {
  const elements = new Float32Array(new SharedArrayBuffer(part.byteLength));
  elements.set(part.toTypedArray());
  return elements;
}

export const POOL_WORKS: Works = worksOf(
  () => new UVecPool(optionsFor('survey')) as Piscina,
  (part) => part.clone(),
  (result) => result,
);

export const PLAIN_POOL_WORKS: Works = worksOf(
  () => new Piscina(optionsFor('survey-plain')),
  sharedArray,
  (result: number | Float32Array) => (typeof result === 'number' ? result : UVec.from(result)),
);
