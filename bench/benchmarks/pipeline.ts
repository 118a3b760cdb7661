// Chunks that are each uploaded, computed on for as long, and downloaded: overlapping, and one step at a time.
import { accessOn, type Device, synchronize, UVec } from 'uvec';
import { type Benchmark, LONG } from '../benchmark.js';
import { assertMarked, expectCopies, mark } from '../checks.js';
import { compute } from '../kernels.js';
import { lengthOf, MiB, PAGE } from '../sizes.js';
import { median } from '../statistics.js';
import { local, since, type Trial } from '../trial.js';

const CHUNKS = 16;
const STEPWISE = 'a wait after each step';

type Vector = UVec<'uint32'>;

function upload(vector: Vector, device: Device): void {
  accessOn(device, { vector: { read: vector } }, () => {});
  synchronize(device);
}

function uploadTime(vector: Vector, device: Device): number {
  vector.write(() => {});
  const started = performance.now();
  upload(vector, device);
  return since(started);
}

/** `work` gives the promises that it did not need to wait for. */
function trial(vector: Vector, work: () => Promise<void>[]): Trial {
  return {
    async run(value) {
      // The kernel adds 1, and its result must not be the next run's mark.
      vector.write((elements) => mark(elements, 2 * value));
      const assertCopies = expectCopies(vector, {
        toDevice: [CHUNKS, vector.byteLength],
        toHost: [CHUNKS, vector.byteLength],
      });
      const started = performance.now();
      const pending = work();
      const time = vector.read((elements) => {
        const elapsed = since(started);
        assertMarked(elements, 2 * value + 1);
        return elapsed;
      });
      await Promise.all(pending);
      assertCopies();
      return time;
    },
  };
}

export const pipeline: Benchmark = {
  id: 'pipeline',
  needs: 'device',
  *rows(setting) {
    const { device } = setting;
    const vector = UVec.full('uint32', CHUNKS * lengthOf(16 * MiB, setting), 1);
    try {
      const chunks = vector.split(CHUNKS);
      const wholeUpload = median(Array.from({ length: 5 }, () => uploadTime(vector, device)));
      const nanoseconds = Math.round((wholeUpload * 1000) / CHUNKS);
      const launch = (elements: Vector): void =>
        compute.launch({ elements, pages: elements.length / PAGE, nanoseconds }, { device, grid: 1, block: 1024 });

      function overlapping(): Promise<void>[] {
        return chunks.map((chunk) => {
          launch(chunk);
          return chunk.prefetch('cpu');
        });
      }

      function stepwise(): Promise<void>[] {
        for (const chunk of chunks) {
          upload(chunk, device);
          launch(chunk);
          synchronize(device);
          chunk.read(() => {});
        }
        return [];
      }

      yield {
        title: `${CHUNKS} chunks of 16 MiB, each uploaded, computed on and downloaded`,
        contenders: [local('uvec', () => trial(vector, overlapping)), local(STEPWISE, () => trial(vector, stepwise))],
        pace: LONG,
        target: { kind: 'speed', bound: 1.3, against: [STEPWISE] },
      };
    } finally {
      vector.dispose();
    }
  },
};
