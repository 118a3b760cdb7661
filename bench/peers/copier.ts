// Makes a peer of anything that can copy between a host buffer and a device buffer of its own.
import type { Contender, Peer, Setting } from '../benchmark.js';
import { assertAll } from '../checks.js';

/** Each call returns once its work has finished. */
export interface Copier {
  host: Uint32Array;
  fillDevice(value: number): void;
  download(): void;
  upload(): void;
  close(): void;
}

export function copierPeer(name: string, open: (setting: Setting) => Copier): Peer {
  return { name, download: (setting) => downloader(open(setting)), upload: (setting) => uploader(open(setting)) };
}

function downloader(copier: Copier): Contender {
  return {
    sample(value) {
      copier.fillDevice(value);
      const ms = time(() => copier.download());
      assertAll(copier.host, value);
      return ms;
    },
    close: () => copier.close(),
  };
}

function uploader(copier: Copier): Contender {
  return {
    sample(value) {
      copier.host.fill(value);
      const ms = time(() => copier.upload());
      copier.host.fill(0);
      copier.download();
      assertAll(copier.host, value);
      return ms;
    },
    close: () => copier.close(),
  };
}

function time(work: () => void): number {
  const started = performance.now();
  work();
  return performance.now() - started;
}
