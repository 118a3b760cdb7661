// The peers that call libcuda through koffi, which need not be installed.
import type { Device } from 'uvec';
import { fill } from '../checks.js';
import type { Trial } from '../trial.js';
import type { BareGpu, HostBuffer } from './bare-gpu.js';
import { create, download, get, graph, launch, stream, upload } from './driver-trials.js';
import { Absent, BARE_DRIVER, type Kind, localPeer, type Peer, type Trials, type Work } from './peer.js';

type Prepare = (gpu: BareGpu, work: Work) => Trial['run'];

/** The limit of the hardware: `cuMemHostAlloc` memory, and nothing between the calls. */
export function bareDriver(device: Device): Promise<Peer> {
  const pinnedUpload: Prepare = (gpu, work) => upload(gpu, work, gpu.pinned(work.length));
  return driverPeer(BARE_DRIVER, device, {
    download: (gpu, work) => download(gpu, work, always(gpu.pinned(work.length))),
    upload: pinnedUpload,
    uploadAndLaunch: pinnedUpload,
    create,
    launch,
    launchWithEvent: launch,
    graph,
    stream,
    get: (gpu, work) => get(gpu, work, gpu.pinned(1)),
  });
}

/** What a Node program has without uvec: the same calls on a `SharedArrayBuffer`. */
export function koffiWithPlainMemory(device: Device): Promise<Peer> {
  const plainDownload: Prepare = (gpu, work) => download(gpu, work, always(touched(gpu.plain(work.length))));
  const plainUpload: Prepare = (gpu, work) => upload(gpu, work, touched(gpu.plain(work.length)));
  return driverPeer('koffi + SharedArrayBuffer', device, {
    download: plainDownload,
    upload: plainUpload,
    uploadAndLaunch: plainUpload,
    firstDownload: (gpu, work) => download(gpu, work, () => gpu.plain(work.length)),
    plainDownload,
    plainUpload,
    get: (gpu, work) => get(gpu, work, gpu.plain(1)),
  });
}

function always(buffer: HostBuffer): () => HostBuffer {
  return () => buffer;
}

function touched(buffer: HostBuffer): HostBuffer {
  fill(buffer.elements, 1);
  return buffer;
}

async function driverPeer(name: string, device: Device, works: Partial<Record<Kind, Prepare>>): Promise<Peer> {
  const { BareGpu } = await import('./bare-gpu.js').catch((error) => {
    throw error.code === 'MODULE_NOT_FOUND' ? new Absent(name, 'koffi is not installed.') : error;
  });
  const trials: Trials = {};
  for (const [kind, prepare] of Object.entries(works)) {
    trials[kind as Kind] = (work) => {
      const gpu = new BareGpu(device);
      const run = prepare(gpu, work);
      return {
        run(value) {
          gpu.bind();
          return run(value);
        },
        close: () => gpu.close(),
      };
    };
  }
  return localPeer(name, trials);
}
