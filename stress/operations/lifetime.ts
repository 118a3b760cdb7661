// Operations on vectors that a thread makes for itself, so that it knows exactly what they hold.
import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { parentPort } from 'node:worker_threads';
import { type CopyMessage, type Handle, type Lease, memoryStats, UVec } from 'uvec';
import type { Operation, Steps } from '../lane.js';
import type { Vector } from '../plan.js';
import { squeezedDevice } from '../plan.js';
import { expectContents, owning } from '../private.js';

/** A vector that a worker hands to the main thread, which checks and disposes it. */
export interface Gift {
  gift: Handle<'uint32'>;
  value: number;
}

const LENGTH = 24;
const COUNTING = Uint32Array.from({ length: LENGTH }, (_, index) => index);

export const LIFETIME: Operation[] = [
  {
    name: 'zeros',
    weight: 4,
    fault: 'alloc',
    run: (lane) =>
      owning(UVec.zeros('uint32', LENGTH, { device: lane.device }), (vector) => {
        const { usedBytes } = memoryStats(lane.device);
        const places = vector.validOn();
        const spilled = lane.device === squeezedDevice(lane.plan) && places.includes('cpu');
        lane.expect(spilled || places.join() === lane.device, `a new vector to be valid on ${lane.device} only`);
        lane.expect(spilled || usedBytes >= vector.byteLength, 'a new vector to count as used');
        return expectContents(lane, vector, new Uint32Array(LENGTH));
      }),
  },
  {
    name: 'from, then an overlapping copy',
    weight: 4,
    fault: 'alloc',
    *run(lane): Steps {
      yield* owning<Vector>(
        yield UVec[lane.form('from')](COUNTING, { device: lane.device }),
        function* (vector): Steps {
          const [to, from] = [lane.random.below(8), lane.random.below(8)];
          yield vector.view(to, to + 16)[lane.form('copyFrom')](vector.view(from, from + 16));
          yield* expectContents(lane, vector, COUNTING.slice().copyWithin(to, from, from + 16));
        },
      );
    },
  },
  {
    name: 'scattered rows',
    weight: 2,
    run: (lane) =>
      owning(UVec.zeros('uint32', 2 * LENGTH, { device: lane.device }), function* (vector): Steps {
        const expected = new Uint32Array(2 * LENGTH);
        for (const value of COUNTING) {
          vector.view(2 * value, 2 * value + 1).overwrite((row) => row.fill(value));
          expected[2 * value] = value;
        }
        const lease: Lease<'uint32'> = yield vector[lane.form('lease')]('write', { device: lane.device });
        lease.release();
        yield* expectContents(lane, vector, expected);
      }),
  },
  {
    name: 'label, with a subscriber',
    weight: 2,
    blockingOnly: true,
    *run(lane): Steps {
      const labels: (string | undefined)[] = [];
      const keep = (message: unknown): number => labels.push((message as CopyMessage).label);
      subscribe('uvec:copy', keep);
      try {
        yield* owning(UVec.from(COUNTING, { device: lane.device, label: 'watched' }), function* (vector): Steps {
          yield* expectContents(lane, vector, COUNTING);
          lane.expect(lane.device === 'cpu' || labels.includes('watched'), 'a copy to be published with its label');
        });
      } finally {
        unsubscribe('uvec:copy', keep);
      }
    },
  },
  {
    name: 'clearPoison',
    weight: 2,
    run: (lane) =>
      owning(UVec.uninitialized('uint32', LENGTH, { device: lane.device }), function* (vector): Steps {
        const lease = vector.lease('overwrite');
        lease.array?.set(COUNTING);
        lease.abort();
        yield vector[lane.form('clearPoison')]();
        yield* expectContents(lane, vector, COUNTING);
      }),
  },
  {
    name: 'dispose with work queued',
    weight: 4,
    allows: { ERR_UVEC_DISPOSED: 'refused' },
    *run(lane): Steps {
      const vector = UVec.full('uint32', LENGTH, 1, { device: lane.gpu });
      const attached = UVec.attach(vector.share());
      void attached.prefetch('cpu');
      vector.dispose();
      yield attached[lane.form('read')](() => lane.expect(false, 'a disposed vector to be refused'));
    },
  },
  {
    name: 'transfer',
    weight: 1,
    *run(lane): Steps {
      const value = lane.random.below(2 ** 30);
      const gift: Gift = { gift: UVec.full('uint32', LENGTH, value, { device: lane.device }).transfer(), value };
      yield parentPort?.postMessage(gift);
    },
  },
  {
    name: 'abandon',
    weight: 3,
    fault: 'alloc',
    *run(lane): Steps {
      const vector = UVec.scalar('uint32', 7, { device: lane.device });
      if (lane.random.oneIn(2)) vector.share();
      yield* expectContents(lane, vector, Uint32Array.of(7));
    },
  },
];
