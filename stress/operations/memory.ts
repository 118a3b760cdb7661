// Operations on where memory comes from and goes: chunks, a shared arena, another library's allocation, the caches.
import { trim, UVec } from 'uvec';
import { counting } from '../fixtures.js';
import type { Operation, Steps } from '../lane.js';
import type { Vector } from '../plan.js';
import { expectContents, owning } from '../private.js';

export const MEMORY: Operation[] = [
  {
    name: 'intoChunks',
    weight: 2,
    fault: 'alloc',
    *run(lane): Steps {
      const { random } = lane;
      const [values, size] = [counting(random.below(2 ** 30), 24), 5 + random.below(8)];
      const whole = UVec.from(values, { device: lane.device });
      const chunks = whole.intoChunks(size);
      try {
        lane.expect(whole.disposed && chunks.every((chunk) => chunk.isOwner), 'chunks to take over from their vector');
        for (const [number, chunk] of chunks.entries()) {
          yield* expectContents(lane, chunk, values.subarray(number * size, (number + 1) * size));
          yield chunk[lane.form('fill')](0, { device: lane.gpu }); // which the next chunk must not notice
          chunk.dispose();
        }
      } finally {
        for (const chunk of chunks) chunk.dispose();
      }
    },
  },
  {
    // Two threads that were given the same block would see each other's numbers.
    name: 'grow in the arena',
    weight: 8,
    fault: 'copy',
    *run(lane): Steps {
      const { random } = lane;
      const { arena } = lane.fixtures;
      const values = counting(random.below(2 ** 30), 2 + random.below(62));
      const cut = 1 + random.below(values.length - 1);
      const vector: Vector = yield UVec[lane.form('from')](values.subarray(0, cut), { arena });
      yield* owning(vector, function* (): Steps {
        yield vector[lane.form('append')](values.subarray(cut));
        lane.expect(vector.arena === arena, 'a vector to stay in its arena');
        lane.expect(arena.stats().usedBytes >= vector.byteLength, 'a vector to count in its arena');
        yield* expectContents(lane, vector, values);
      });
    },
  },
  {
    name: 'wrap',
    weight: 2,
    fault: 'copy',
    *run(lane): Steps {
      const { device, span } = lane.fixtures.loan;
      const begin = lane.random.below(span.length - 8);
      let state: 'in use' | 'disposed' | 'released' = 'in use';
      let onReleased = (): void => {};
      const released = new Promise<void>((resolve) => {
        onReleased = resolve;
      });
      const onRelease = (): void => {
        lane.expect(state === 'disposed', `onRelease to run once, after dispose(), but the vector is ${state}`);
        state = 'released';
        onReleased();
      };
      const wrapped = UVec.wrap(span.view(begin, begin + 8), { device, onRelease });
      try {
        yield* expectContents(lane, wrapped, counting(begin, 8));
      } finally {
        state = 'disposed';
        wrapped.dispose();
      }
      yield released; // a blocking lane does not wait for it
    },
  },
  {
    name: 'trim',
    weight: 1,
    *run(lane): Steps {
      yield trim(lane.device);
    },
  },
];
