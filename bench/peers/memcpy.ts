// A plain copy within host memory: what an emulated device is compared with.
import { assertMarked, mark } from '../checks.js';
import { since, type Trial } from '../trial.js';
import { localPeer, type Peer, type Work } from './peer.js';

function copy({ length }: Work): Trial {
  const [source, target] = [new Uint32Array(length).fill(1), new Uint32Array(length).fill(1)];
  return {
    run(value) {
      mark(source, value);
      const started = performance.now();
      target.set(source);
      const time = since(started);
      assertMarked(target, value);
      return time;
    },
  };
}

export const memcpy: Peer = localPeer('memcpy', {
  download: copy,
  upload: copy,
  plainDownload: copy,
  plainUpload: copy,
});
