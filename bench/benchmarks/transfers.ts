// Warm copies in each direction, at four sizes.
import { type Benchmark, LONG, type Row, SHORT } from '../benchmark.js';
import { BARE_DRIVER, CUPY, doing, PYTORCH } from '../peers/peer.js';
import { ELEMENT_BYTES, KiB, lengthOf, MiB, sizeName } from '../sizes.js';
import { local } from '../trial.js';
import { hostRead, kernelRead } from './stale-read.js';

const SIZES = [64 * KiB, MiB, 16 * MiB, 256 * MiB];

const isSmall = (bytes: number): boolean => bytes <= MiB;
const idOf = (direction: string, bytes: number): string =>
  `${direction}-${sizeName(bytes).replace(/ (.).*/, '$1')}`.toLowerCase();

function termsFor(bytes: number): Pick<Row, 'pace' | 'target'> {
  if (isSmall(bytes)) return { pace: SHORT, target: { kind: 'speed', bound: 1, against: [CUPY, PYTORCH] } };
  // The middle size is over too soon for one run to be steady, or for a few to optimize the code.
  const pace = bytes < 256 * MiB ? { ...LONG, warmUps: 300, kept: 9 } : LONG;
  return { pace, target: { kind: 'speed', bound: 0.95, against: [BARE_DRIVER] } };
}

export function download(bytes: number): Benchmark {
  return {
    id: idOf('download', bytes),
    needs: 'peers',
    *rows(setting, peers) {
      const length = lengthOf(bytes, setting);
      yield {
        title: `the host reads a stale ${sizeName(bytes)}`,
        contenders: [
          local('uvec', () => hostRead(setting.device, length)),
          ...doing(peers, { kind: 'download', length }),
        ],
        bytes: length * ELEMENT_BYTES,
        ...termsFor(bytes),
      };
    },
  };
}

export function upload(bytes: number): Benchmark {
  return {
    id: idOf('upload', bytes),
    needs: 'peers',
    *rows(setting, peers) {
      const length = lengthOf(bytes, setting);
      const launching = isSmall(bytes) ? doing(peers, { kind: 'uploadAndLaunch', length }) : [];
      const copying = doing(peers, { kind: 'upload', length }, isSmall(bytes) ? ', copy only' : '');
      yield {
        title: `a kernel reads a stale ${sizeName(bytes)}`,
        contenders: [local('uvec', () => kernelRead(setting.device, length)), ...launching, ...copying],
        bytes: length * ELEMENT_BYTES,
        ...termsFor(bytes),
      };
    },
  };
}

export const TRANSFERS: Benchmark[] = [...SIZES.map(download), ...SIZES.map(upload)];
