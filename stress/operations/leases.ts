// Operations that hold a lease on a shared vector.
import { access, accessAsync, accessOn, accessOnAsync, type DeviceSpan, type Lease } from 'uvec';
import { holdRead, holdWrite, spoil } from '../holding.js';
import { gatherSpan, stampSpan } from '../kernels.js';
import type { Lane, Operation, Steps, Target } from '../lane.js';
import { WHOLE } from '../ledger.js';

const MODES = ['write', 'overwrite'] as const;
const THROWN = Object.assign(new Error('thrown by the stress harness'), { code: 'THROWN' });

function* read(lane: Lane, target: Target): Steps {
  yield target.view[lane.form('read')]((array) => holdRead(lane, target, array), lane.wait);
}

function* write(lane: Lane, mode: 'write' | 'overwrite'): Steps {
  const target = lane.riskyTarget();
  yield target.view[lane.form(mode)]((array) => holdWrite(lane, target, array, mode), lane.wait);
}

/** Under a lease on a GPU. If the launch fails, nothing has been written. */
function stampOnGpu(lane: Lane, { range }: Target, data: DeviceSpan<'uint32'>): void {
  const { ledger } = lane.checker;
  lane.granted();
  const stamp = ledger.begin(range, WHOLE);
  stampSpan.launch({ data, stamp }, { device: lane.gpu, threads: data.length });
  ledger.raiseFloors(range, stamp);
  lane.checker.checkAlone(range, stamp, true);
  ledger.end(stamp);
}

export const LEASES: Operation[] = [
  { name: 'read', weight: 3000, run: (lane) => read(lane, lane.target()) },
  { name: 'read again', weight: 22000, run: (lane) => read(lane, lane.sameTarget()) },
  { name: 'write', weight: 700, run: (lane) => write(lane, 'write') },
  { name: 'overwrite', weight: 700, run: (lane) => write(lane, 'overwrite') },
  {
    name: 'access',
    weight: 60,
    *run(lane): Steps {
      const [from, to] = [lane.target(), lane.riskyTarget()];
      yield ((lane.blocking ? access : accessAsync) as typeof access)(
        { x: { read: from.view.readonly() }, y: { write: to.view } },
        ({ x, y }) => {
          const holds = [holdRead(lane, from, x), holdWrite(lane, to, y, 'write')];
          return lane.blocking ? undefined : Promise.all(holds);
        },
        lane.wait,
      );
    },
  },
  {
    name: 'lease',
    weight: 60,
    *run(lane): Steps {
      const mode = lane.random.oneIn(3) ? 'read' : lane.random.pick(MODES);
      const target = mode === 'read' ? lane.target() : lane.riskyTarget();
      const lease: Lease<'uint32'> = yield target.view[lane.form('lease')](mode, lane.wait);
      const array = lease.array as Uint32Array;
      yield mode === 'read' ? holdRead(lane, target, array) : holdWrite(lane, target, array, mode);
      lease.release();
    },
  },
  {
    name: 'nested leases',
    weight: 20,
    blockingOnly: true,
    allows: { ERR_UVEC_DEADLOCK: 'deadlock' },
    *run(lane): Steps {
      const [outer, inner] = [lane.target(), lane.riskyTarget()];
      yield outer.view.read(() => {
        outer.view.read((array) => holdRead(lane, outer, array));
        inner.view.write((array) => holdWrite(lane, inner, array, 'write'), lane.wait);
      });
    },
  },
  {
    name: 'write inside read',
    weight: 4,
    blockingOnly: true,
    allows: { ERR_UVEC_DEADLOCK: 'deadlock' },
    *run(lane): Steps {
      const { view } = lane.target();
      yield view.read(() => view.write(() => lane.expect(false, 'a write inside a read to be refused')));
    },
  },
  {
    name: 'overwrite that throws',
    weight: 3,
    allows: { THROWN: 'refused' },
    *run(lane): Steps {
      const target = lane.riskyTarget();
      yield target.view[lane.form('overwrite')]((array) => {
        spoil(lane, target, array);
        throw THROWN;
      }, lane.wait);
    },
  },
  {
    name: 'lease abort',
    weight: 3,
    *run(lane): Steps {
      const target = lane.riskyTarget();
      const lease: Lease<'uint32'> = yield target.view[lane.form('lease')](lane.random.pick(MODES), lane.wait);
      spoil(lane, target, lease.array as Uint32Array);
      lease.abort();
    },
  },
  {
    name: 'accessOn',
    weight: 15,
    fault: 'copy',
    *run(lane): Steps {
      const [from, to] = [lane.target(), lane.riskyTarget()];
      const seen = lane.scratch(from);
      let ceiling = 0;
      yield ((lane.blocking ? accessOn : accessOnAsync) as typeof accessOn)(
        lane.gpu,
        { x: { read: from.view }, y: { write: to.view } },
        ({ x, y }) => {
          stampOnGpu(lane, to, y);
          ceiling = lane.checker.ledger.now();
          gatherSpan.launch({ data: x, seen }, { device: lane.gpu, threads: x.length });
        },
        lane.wait,
      );
      yield* lane.checkScratch(from, seen, ceiling, 'stale-read');
    },
  },
  {
    name: 'lease on a GPU',
    weight: 15,
    fault: 'launch',
    *run(lane): Steps {
      const target = lane.riskyTarget();
      const lease: Lease<'uint32'> = yield target.view[lane.form('lease')](lane.random.pick(MODES), lane.on(lane.gpu));
      try {
        stampOnGpu(lane, target, lease.span);
      } catch (error) {
        lane.checker.ledger.expectPoison(target.range);
        lease.abort();
        throw error;
      }
      lease.release();
    },
  },
];
