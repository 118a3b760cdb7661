// Finds out what of uvec works on this machine, by trying it. Every `problem` comes with its remedy.
import { randomInt } from 'node:crypto';
import { readFileSync, realpathSync } from 'node:fs';
import type { Device, DeviceInfo } from 'uvec';

type Library = typeof import('uvec');
type Internals = typeof import('../src/internals.js');

export interface Finding {
  ok: boolean;
  problem?: string;
}

interface Trial extends Finding {
  /** Whether the host's mirror was pinned. */
  pinned?: boolean;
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
  devices?: (DeviceInfo & Trial)[];
  /** `setting` is the value of UVEC_DEVICE. */
  defaultDevice?: Finding & { id?: Device; setting?: string };
  pinning?: Finding;
  nvrtc?: Finding & { version?: string; path?: string };
}

// More than the staging buffers, which may be pinned when the vector is not.
const PROBE_BYTES = 32 * 2 ** 20;
const PROBE_WAIT = { timeoutMs: 30_000 };

export async function examine(): Promise<Machine> {
  Object.assign(process.report, { excludeNetwork: true }); // or each report would look up the names of hosts
  const { version } = JSON.parse(readFileSync(new URL('../../package.json', import.meta.url), 'utf8'));
  const platform = `${process.platform}-${process.arch}`;
  const basics = { version, node: process.versions.node, platform, glibc: report().header.glibcVersionRuntime };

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
  return {
    ...basics,
    addon: { ok: true, ...internals.findAddon() },
    driver,
    devices,
    defaultDevice: { ...tryDefaultDevice(uvec), setting: process.env.UVEC_DEVICE || undefined },
    pinning: judgePinning(devices.filter(({ id }) => id !== 'cpu')),
    nvrtc: tryNvrtc(internals),
  };
}

function failure(error: unknown): Finding {
  return { ok: false, problem: (error as Error).message.replace(/^ERR_UVEC_\w+: /, '') };
}

const report = () =>
  process.report.getReport() as { header: { glibcVersionRuntime?: string }; sharedObjects: string[] };

/** The file behind a library that this process has opened. On Linux its name ends in its full version. */
function openedFile(name: RegExp): string | undefined {
  const path = report().sharedObjects.find((each) => name.test(each));
  return path && realpathSync(path);
}

function examineDriver({ native }: Internals): Machine['driver'] {
  const { version, problem } = native.devices.describeDriver();
  return {
    ok: problem === '',
    version: openedFile(/\/libcuda\.so[.\d]*$/)?.match(/\.so\.(\d+\.[\d.]+)$/)?.[1],
    cuda: version > 0 ? `${Math.floor(version / 1000)}.${(version % 1000) / 10}` : undefined,
    problem: problem === '' ? undefined : `${problem}.`,
  };
}

/** Fills a vector on the device, and reads it on the host. */
export function tryDevice({ UVec, memoryStats }: Library, device: Device): Trial {
  const value = randomInt(1, 2 ** 31); // a cached block still holds what the last device wrote
  try {
    const vector = UVec.full('int32', PROBE_BYTES / Int32Array.BYTES_PER_ELEMENT, value, { device });
    try {
      if (!vector.read((elements) => elements.every((element) => element === value), PROBE_WAIT)) {
        return { ok: false, problem: 'it gave back wrong data. Check nvidia-smi, and run "uvec stress".' };
      }
      return { ok: true, pinned: memoryStats('cpu').pinnedBytes >= PROBE_BYTES };
    } finally {
      vector.dispose();
    }
  } catch (error) {
    return failure(error);
  }
}

function tryDefaultDevice({ defaultDevice }: Library): Finding & { id?: Device } {
  try {
    return { ok: true, id: defaultDevice() };
  } catch (error) {
    return failure(error);
  }
}

function judgePinning(gpus: Trial[]): Finding {
  if (gpus.some(({ pinned }) => pinned)) return { ok: true };
  if (!gpus.some(({ ok }) => ok)) return { ok: false, problem: 'it takes a GPU that works.' };
  const problem =
    'the driver refuses to pin host memory, so copies are staged and slower. ' +
    'Check free memory and "ulimit -l" (in Docker: --ulimit memlock=-1).';
  return { ok: false, problem };
}

function tryNvrtc({ native }: Internals): Machine['nvrtc'] {
  try {
    const ptx = native.kernels.compileToPtx('__global__ void probe() {}', 'probe');
    return {
      ok: true,
      version: /release [\d.]+, V([\d.]+)/.exec(ptx)?.[1],
      path: openedFile(/(\/libnvrtc\.so[.\d]*|\\nvrtc64_[\d_]+\.dll)$/),
    };
  } catch (error) {
    return failure(error);
  }
}
