// Operations that hand a shared range to a UVecPool of the worker's own, or to a file.
import { createWriteStream } from 'node:fs';
import { readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { threadId } from 'node:worker_threads';
import type { AsyncWaitOptions, Tensor } from 'uvec';
import type { LoadOptions, LoadSource, SaveTarget } from 'uvec/npy';
import type { UVecPool } from 'uvec/piscina';
import { checkBlocks } from '../blocks.js';
import type { Operation, Steps } from '../lane.js';
import type { Vector } from '../plan.js';
import { owning } from '../private.js';

type Pool = UVecPool<typeof import('../../workers/stress-pool.js')>;

const WORKER = new URL('../../workers/stress-pool.js', import.meta.url).href;
const COMMON = { profiles: ['pool'], asyncOnly: true } as const;

let ownPool: Promise<Pool> | undefined;
let files = 0;

/** It ends with this thread. */
function pool(): Promise<Pool> {
  ownPool ??= import('uvec/piscina').then(({ UVecPool }) => new UVecPool({ filename: WORKER, maxThreads: 1 }));
  return ownPool;
}

interface Format {
  save(target: SaveTarget, v: Vector, wait?: AsyncWaitOptions): Promise<void>;
  load(source: LoadSource, options?: LoadOptions): Promise<Tensor>;
}

/** Each is imported by its first use, since most profiles need none. */
const FORMATS: Record<string, () => Promise<Format>> = {
  'save and load': () => import('uvec/npy'),
  'save and load an archive': () =>
    import('uvec/npy').then(({ loadArchive, saveArchive }) => ({
      save: (target, v, wait) => saveArchive(target, { v }, wait),
      load: async (source, options) => (await loadArchive(source, options)).v,
    })),
  'save and load safetensors': () =>
    import('uvec/safetensors').then(({ load, save }) => ({
      save: (target, v, wait) => save(target, { v }, wait),
      load: async (source, options) => (await load(source, options)).tensors.v,
    })),
};

export const POOL: Operation[] = [
  {
    ...COMMON,
    name: 'task that fills',
    weight: 30,
    *run(lane): Steps {
      const tasks: Pool = yield pool();
      const target = lane.target();
      const { view } = target;
      yield* lane.write(target, (stamp) => tasks.run({ view, stamp, device: lane.gpu }, { name: 'fill' }));
    },
  },
  {
    ...COMMON,
    name: 'task that returns a vector',
    weight: 30,
    allows: { AbortError: 'aborted' },
    *run(lane): Steps {
      const tasks: Pool = yield pool();
      const target = lane.target();
      // Seldom, since an abort may cost a new worker.
      const signal = lane.random.oneIn(32) ? lane.wait?.signal : undefined;
      const clone: Vector = yield tasks.run({ view: target.view }, { name: 'clone', signal });
      yield* owning(clone, function* (): Steps {
        lane.expect(clone.isOwner, 'to own the vector that a task returned');
        yield clone.readAsync((elements) => checkBlocks(lane, target, elements));
      });
    },
  },
  {
    ...COMMON,
    name: 'mapChunks',
    weight: 20,
    *run(lane): Steps {
      const tasks: Pool = yield pool();
      const target = lane.target();
      const clone: Vector = yield target.view.cloneAsync(lane.wait);
      yield* owning(clone, function* (): Steps {
        const options = { rows: clone.length, parts: 1 + lane.random.below(5), name: 'elements' } as const;
        const parts: Uint32Array[] = yield tasks.mapChunks({ part: clone }, options);
        checkBlocks(
          lane,
          target,
          parts.flatMap((part) => Array.from(part)),
        );
      });
    },
  },
  ...Object.entries(FORMATS).map(
    ([name, open]): Operation => ({
      ...COMMON,
      name,
      weight: 12,
      fault: 'copy',
      *run(lane): Steps {
        const { load, save }: Format = yield open();
        const target = lane.target();
        const path = join(lane.plan.folder, `${threadId}-${files++}`);
        try {
          yield save(lane.random.oneIn(3) ? createWriteStream(path) : path, target.view, lane.wait);
          const source: string | Buffer = lane.random.oneIn(3) ? yield readFile(path) : path;
          const { vector }: Tensor<'uint32'> = yield load(source, lane.on(lane.device));
          yield* owning(vector, function* (): Steps {
            yield vector.readAsync((elements) => checkBlocks(lane, target, elements));
          });
        } finally {
          yield rm(path, { force: true });
        }
      },
    }),
  ),
];
