// Finds out what of uvec works on this machine, by trying it. Every `problem` comes with its remedy.
import { readFileSync } from 'node:fs';
import type { Device, DeviceInfo } from 'uvec';

type Library = typeof import('uvec');
type Internals = typeof import('../src/internals.js');

export interface Finding {
  ok: boolean;
  problem?: string;
}

/** Without the addon nothing else can be tried, and the optional parts are left out. */
export interface Machine {
  version: string;
  node: string;
  platform: string;
  glibc?: string;
  addon: Finding & { path?: string; prebuilt?: boolean };
  /** `cuda` is the newest CUDA that it supports. */
  driver?: Finding & { version?: string; cuda?: string };
  devices?: (DeviceInfo & Finding)[];
  pinning?: Finding;
  nvrtc?: Finding & { version?: string; path?: string };
}

const PROBE_LENGTH = 2 ** 20;
const PROBE_WAIT = { timeoutMs: 30_000 };

export async function examine(): Promise<Machine> {
  const { version } = JSON.parse(readFileSync(new URL('../../package.json', import.meta.url), 'utf8'));
  const { header } = process.report.getReport() as { header: { glibcVersionRuntime?: string } };
  const platform = `${process.platform}-${process.arch}`;
  const basics = { version, node: process.versions.node, platform, glibc: header.glibcVersionRuntime };

  let uvec: Library;
  let internals: Internals;
  try {
    uvec = await import('uvec');
    internals = await import(new URL('../lib/internals.js', import.meta.url).href);
  } catch (error) {
    return { ...basics, addon: failure(error) };
  }
  const driver = examineDriver(internals);
  const devices = uvec.devices().map((device) => ({ ...device, ...tryDevice(uvec, device.id) }));
  const hasGpu = devices.some(({ id, ok }) => ok && id !== 'cpu');
  return {
    ...basics,
    addon: { ok: true, ...internals.findAddon() },
    driver,
    devices,
    pinning: hasGpu ? examinePinning(uvec) : { ok: false, problem: 'it takes a GPU that works.' },
    nvrtc: tryNvrtc(internals),
  };
}

function failure(error: unknown): Finding {
  return { ok: false, problem: (error as Error).message.replace(/^ERR_UVEC_\w+: /, '') };
}

/** The file behind a library that this process has opened. Its name ends in its full version. */
function openedFile(library: string): string | undefined {
  return new RegExp(`/.*/${library}\\.so[.\\d]*$`, 'm').exec(readFileSync('/proc/self/maps', 'utf8'))?.[0];
}

function examineDriver({ native }: Internals): Machine['driver'] {
  const { version, problem } = native.describeDriver();
  return {
    ok: problem === '',
    version: openedFile('libcuda')?.match(/\.so\.(\d+\.[\d.]+)$/)?.[1],
    cuda: version > 0 ? `${Math.floor(version / 1000)}.${(version % 1000) / 10}` : undefined,
    problem: problem === '' ? undefined : `${problem}.`,
  };
}

/** Fills a vector on the device, and reads it on the host. */
export function tryDevice({ UVec }: Library, device: Device): Finding {
  try {
    const vector = UVec.full('uint32', PROBE_LENGTH, 7, { device });
    try {
      if (vector.read((elements) => elements.every((element) => element === 7), PROBE_WAIT)) return { ok: true };
      return { ok: false, problem: 'it gave back wrong data. Check nvidia-smi, and run "uvec stress".' };
    } finally {
      vector.dispose();
    }
  } catch (error) {
    return failure(error);
  }
}

/** After `tryDevice` on a GPU, whose host block stays pinned in the cache. */
export function examinePinning({ memoryStats }: Library): Finding {
  if (memoryStats('cpu').pinnedBytes > 0) return { ok: true };
  const problem =
    'the driver refuses to pin host memory, so copies are staged and slower. ' +
    'Check free memory and "ulimit -l" (in Docker: --ulimit memlock=-1).';
  return { ok: false, problem };
}

function tryNvrtc({ native }: Internals): Machine['nvrtc'] {
  try {
    const ptx = native.compileToPtx('__global__ void probe() {}', 'probe');
    return { ok: true, version: /release [\d.]+, V([\d.]+)/.exec(ptx)?.[1], path: openedFile('libnvrtc') };
  } catch (error) {
    return failure(error);
  }
}
