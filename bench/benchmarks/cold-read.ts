// The first host read of a new vector on the device, which has to map and pin its mirror.
import assert from 'node:assert/strict';
import { setTimeout } from 'node:timers/promises';
import { memoryStats, trim, UVec } from 'uvec';
import { type Benchmark, COLD, type Setting } from '../benchmark.js';
import { collectGarbage } from '../garbage.js';
import { CUPY, doing } from '../peers/peer.js';
import { ELEMENT_BYTES, GiB, lengthOf, MiB } from '../sizes.js';
import { local, since, type Trial } from '../trial.js';
import { last, makeStale } from './stale-read.js';

// Room for the library's own buffers, and too little for a mirror.
const RESIDUE_BYTES = 128 * MiB;
const TRIM_TIMEOUT_MS = 3000;
const SETTLE_MS = 30;

type Read = (vector: UVec<'uint32'>) => Promise<{ seen: number; time: number }>;

/** Memory is unpinned and unmapped on another thread, which must not run into anybody's turn. */
export async function emptyHostCache({ tiny }: Setting): Promise<void> {
  collectGarbage();
  const deadline = performance.now() + TRIM_TIMEOUT_MS;
  for (;;) {
    trim('cpu');
    const { reservedBytes, pinnedBytes } = memoryStats('cpu');
    if (Math.max(reservedBytes, pinnedBytes) < RESIDUE_BYTES) break;
    assert(performance.now() < deadline, `trim left ${reservedBytes} bytes reserved and ${pinnedBytes} pinned`);
    await setTimeout(2);
  }
  if (!tiny) await setTimeout(SETTLE_MS);
}

async function coldRead(setting: Setting, length: number, read: Read): Promise<Trial> {
  const { device } = setting;
  await emptyHostCache(setting);
  return {
    async run(value) {
      const vector = UVec.uninitialized('uint32', length, { device });
      try {
        const check = makeStale(vector, device, value);
        const { seen, time } = await read(vector);
        check(seen);
        return time;
      } finally {
        vector.dispose();
        await emptyHostCache(setting);
      }
    },
  };
}

const blockingRead: Read = async (vector) => {
  const started = performance.now();
  const seen = vector.read(last);
  return { seen, time: since(started) };
};

/** Its time is the longest between two turns of the event loop, from the call to the callback. */
const watchedRead: Read = async (vector) => {
  let longest = 0;
  let previous = performance.now();
  function lap(): void {
    longest = Math.max(longest, since(previous));
    previous = performance.now();
  }
  let ticker = setImmediate(function tick() {
    lap();
    ticker = setImmediate(tick);
  });
  try {
    return await vector.readAsync((elements) => {
      lap();
      return { seen: last(elements), time: longest };
    });
  } finally {
    clearImmediate(ticker);
  }
};

export const firstRead: Benchmark = {
  id: 'first-read',
  needs: 'peers',
  *rows(setting, peers) {
    const length = lengthOf(256 * MiB, setting);
    yield {
      title: 'the first host read of a new 256 MiB, nothing cached',
      contenders: [
        local('uvec', () => coldRead(setting, length, blockingRead)),
        ...doing(peers, { kind: 'firstDownload', length }),
      ],
      pace: COLD,
      target: { kind: 'speed', bound: 5, against: [CUPY] },
      bytes: length * ELEMENT_BYTES,
    };
  },
};

export const stall: Benchmark = {
  id: 'stall',
  needs: 'device',
  *rows(setting) {
    yield {
      title: "the event loop's longest stall in a first async read of 1 GiB",
      contenders: [local('uvec', () => coldRead(setting, lengthOf(GiB, setting), watchedRead))],
      pace: { ...COLD, rounds: 3 },
      target: { kind: 'worst', bound: 5000 },
    };
  },
};
