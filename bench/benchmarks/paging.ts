// Vectors of many gibibytes: using a little of one, growing one, and working through one that does not fit.
import assert from 'node:assert/strict';
import { type Device, memoryStats, setMemoryLimit, synchronize, trim, UVec } from 'uvec';
import { type Benchmark, COLD, LONG, type Setting } from '../benchmark.js';
import { expectCopies } from '../checks.js';
import { addFirst, addToAll } from '../kernels.js';
import { BARE_DRIVER, doing } from '../peers/peer.js';
import { ELEMENT_BYTES, GiB, lengthOf, MiB, PAGE } from '../sizes.js';
import { local, since, type Trial } from '../trial.js';
import { emptyHostCache } from './cold-read.js';
import { last } from './stale-read.js';

type Vector = UVec<'uint32'>;
type Figure = 'time' | 'bytes';

function release(device: Device, ...vectors: Vector[]): void {
  synchronize(device);
  for (const vector of vectors) vector.dispose();
  trim(device);
}

/** Each run starts with no mirror on the other side, and with nothing cached there. */
function firstUse(setting: Setting, home: Device, figure: Figure): Trial {
  const { device } = setting;
  const other = home === 'cpu' ? device : 'cpu';
  const vector = UVec.uninitialized('uint32', lengthOf(16 * GiB, setting), { device: home });
  const sum = UVec.zeros('uint32', 1, { device });
  const taken = (): number => memoryStats(other).reservedBytes;
  return {
    async run(value) {
      const begin = (value * 1_000_003 * PAGE) % vector.length;
      const view = vector.view(begin, begin + PAGE);
      view.fill(value, { device: home });
      sum.fill(0, { device });
      synchronize(device);
      vector.evict(other);
      if (other === 'cpu') await emptyHostCache(setting);
      else trim(other);
      const assertCopy = expectCopies(vector, { [home === 'cpu' ? 'toDevice' : 'toHost']: [1, view.byteLength] });
      const [before, started] = [taken(), performance.now()];
      if (home === 'cpu') addFirst.launch({ x: view, sum }, { device, grid: 1, block: 1 });
      const seen = home === 'cpu' ? sum.get(0) : view.read(last);
      const time = since(started);
      assert.equal(seen, value);
      assertCopy();
      return figure === 'time' ? time : taken() - before;
    },
    close: () => release(device, vector, sum),
  };
}

export const sparseUse: Benchmark = {
  id: 'sparse',
  needs: 'device',
  *rows(setting) {
    const directions = [
      ['download', setting.device, 'host read of 4 KiB of 16 GiB on the GPU'],
      ['upload', 'cpu', 'launch on 4 KiB of 16 GiB on the host'],
    ] as const;
    for (const [part, home, work] of directions) {
      yield {
        part,
        title: `the first ${work}`,
        contenders: [local('uvec', () => firstUse(setting, home, 'time'))],
        pace: { ...COLD, warmUps: 1 },
        target: { kind: 'median', bound: 5000 },
      };
      yield {
        part: `${part}-memory`,
        title: `the memory for the first ${work}`,
        contenders: [local('uvec', () => firstUse(setting, home, 'bytes'))],
        pace: { ...COLD, warmUps: 1, rounds: 3 },
        target: { kind: 'worst', bound: 16 * MiB },
        unit: 'bytes',
      };
    }
  },
};

function appendToFull(setting: Setting): Trial {
  const { device } = setting;
  const length = lengthOf(32 * GiB, setting);
  const vector = UVec.uninitialized('uint32', length, { device });
  return {
    run(value) {
      vector.resize(length);
      vector.shrinkToFit();
      trim(device);
      assert.equal(vector.capacity, length);
      const started = performance.now();
      vector.append([value]);
      synchronize(device);
      const time = since(started);
      assert.equal(vector.get(length), value);
      return time;
    },
    close: () => release(device, vector),
  };
}

const APPENDS = 512;

/** The peak is of what has been taken from the driver, caches included. */
function appendAll(setting: Setting, cold: boolean, figure: Figure): Trial {
  const { device } = setting;
  const source = UVec.uninitialized('uint32', lengthOf(16 * MiB, setting), { device });
  return {
    run(value) {
      source.fill(value);
      synchronize(device);
      if (cold) trim(device);
      const before = memoryStats(device).reservedBytes;
      let peak = 0;
      const started = performance.now();
      const vector = UVec.uninitialized('uint32', 0, { device });
      for (let count = 0; count < APPENDS; count++) {
        vector.append(source);
        if (figure === 'bytes') peak = Math.max(peak, memoryStats(device).reservedBytes - before);
      }
      synchronize(device);
      const time = since(started);
      for (let count = 1; count <= APPENDS; count++) assert.equal(vector.get(count * source.length - 1), value);
      vector.dispose();
      return figure === 'time' ? time : peak;
    },
    close: () => release(device, source),
  };
}

export const growth: Benchmark = {
  id: 'growth',
  needs: 'peers',
  *rows(setting, peers) {
    yield {
      part: 'one',
      title: 'append one element to a full 32 GiB',
      contenders: [local('uvec', () => appendToFull(setting))],
      pace: COLD,
      target: { kind: 'median', bound: 2000 },
    };
    const length = lengthOf(16 * MiB, setting);
    const work = 'grow to 8 GiB by appends of 16 MiB';
    for (const cold of [false, true]) {
      yield {
        part: cold ? 'cold' : 'warm',
        title: `${work}, ${cold ? 'nothing cached' : 'with the memory cached'}`,
        contenders: [
          local('uvec', () => appendAll(setting, cold, 'time')),
          ...doing(peers, { kind: cold ? 'growCold' : 'grow', length, calls: APPENDS }),
        ],
        pace: { ...LONG, warmUps: cold ? 1 : 20 },
      };
    }
    const finalSize = 'the final size';
    yield {
      part: 'peak',
      title: `the peak of memory to ${work}`,
      contenders: [
        local('uvec', () => appendAll(setting, true, 'bytes')),
        local(finalSize, () => ({ run: () => APPENDS * length * ELEMENT_BYTES })),
      ],
      pace: { ...COLD, rounds: 3 },
      target: { kind: 'time', bound: 1.1, against: [finalSize] },
      unit: 'bytes',
    };
  },
};

const CHUNKS = 128;

/** A pass leaves its last chunks on the GPU and spills those of the pass before, so it moves all bytes both ways. */
function passUnderLimit(device: Device, length: number): Trial {
  const vector = UVec.zeros('uint32', CHUNKS * length);
  const chunks = vector.chunks(length);
  setMemoryLimit(device, memoryStats(device).usedBytes + vector.byteLength / 8, { spill: true });
  let passes = 0;
  return {
    run() {
      const started = performance.now();
      for (const elements of chunks) addToAll.launch({ elements, length, amount: 1 }, { device, threads: length });
      synchronize(device);
      const time = since(started);
      passes++;
      for (const chunk of chunks) assert.equal(chunk.get(length - 1), passes);
      return time;
    },
    close() {
      setMemoryLimit(device, Infinity);
      release(device, vector);
    },
  };
}

export const streaming: Benchmark = {
  id: 'streaming',
  needs: 'peers',
  *rows(setting, peers) {
    const length = (setting.tiny ? MiB / 2 : 128 * MiB) / ELEMENT_BYTES; // or the vector would not be paged
    yield {
      title: 'add to 16 GiB in chunks of 128 MiB under a limit of 2 GiB, from the second pass',
      contenders: [
        local('uvec', () => passUnderLimit(setting.device, length)),
        ...doing(peers, { kind: 'stream', length, calls: CHUNKS }),
      ],
      pace: { warmUps: 1, skipped: 0, kept: 1, rounds: 3 },
      target: { kind: 'speed', bound: 0.85, against: [BARE_DRIVER] },
    };
  },
};
