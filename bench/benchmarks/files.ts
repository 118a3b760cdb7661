// Loading files from the page cache, and saving them. They lie in the system's temporary folder.
import assert from 'node:assert/strict';
import { mkdtempSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { type Device, kernel, type Tensor, trim, UVec } from 'uvec';
import * as npy from 'uvec/npy';
import * as safetensors from 'uvec/safetensors';
import { type Benchmark, type Contender, isSelected, type Pace, type Row, type Setting } from '../benchmark.js';
import { PYTORCH } from '../peers/peer.js';
import { type Program, startProgram } from '../peers/program.js';
import { local, since } from '../trial.js';

const SCRIPT = fileURLToPath(new URL('../../../bench/peers/python/files.py', import.meta.url));
const [SAFETENSORS, NUMPY] = ['safetensors with PyTorch', 'numpy.load'];
const PACE: Pace = { warmUps: 1, skipped: 0, kept: 1, rounds: 5 };

const count = kernel({
  name: 'count',
  params: { x: { write: 'int32' } },
  each(i, { x }) {
    x[i] = i;
  },
});

type Values = Record<string, UVec<'int32'>>;

interface Format {
  save(path: string, values: Values): Promise<void>;
  load(path: string, device: Device): Promise<Tensor[]>;
}

const FORMATS = {
  npy: { save: (path, { v }) => npy.save(path, v), load: async (path, device) => [await npy.load(path, { device })] },
  npz: { save: npy.saveArchive, load: async (path, device) => Object.values(await npy.loadArchive(path, { device })) },
  safetensors: {
    save: safetensors.save,
    load: async (path, device) => Object.values((await safetensors.load(path, { device })).tensors),
  },
} satisfies Record<string, Format>;

/** As in a transformer, a third of the tensors are small. */
function modelOf(all: UVec<'int32'>): Values {
  const [small, large] = [Math.ceil(all.length / 2 ** 16), Math.floor(all.length / 50)];
  return Object.fromEntries(
    Array.from({ length: 300 }, (_, at) => [`layers.${at}`, all.view(0, at % 3 ? large : small)]),
  );
}

class Files {
  readonly folder = mkdtempSync(join(tmpdir(), 'uvec-bench-'));
  readonly all: UVec<'int32'>;
  readonly #written = new Set<string>();

  constructor(
    readonly setting: Setting,
    readonly python: Program | undefined,
  ) {
    this.all = UVec.uninitialized('int32', setting.tiny ? 2 ** 12 : 2 ** 28, { device: setting.device });
    count.launch({ x: this.all }, { threads: this.all.length, device: setting.device });
  }

  async write(format: keyof typeof FORMATS, values: Values, name: string): Promise<string> {
    const path = join(this.folder, `${name}.${format}`);
    if (!this.#written.has(path)) await FORMATS[format].save(path, values);
    this.#written.add(path);
    return path;
  }

  /** On the host it starts without cached memory, as NumPy does. */
  loading(format: keyof typeof FORMATS, path: string, values: Values, device: Device): Contender {
    return local('uvec', () => ({
      async run() {
        if (device === 'cpu') trim(device);
        const started = performance.now();
        const tensors = await FORMATS[format].load(path, device);
        const time = since(started);
        for (const [at, expected] of Object.values(values).entries()) {
          assert.deepEqual(tensors[at].vector.validOn(), [device]);
          assert(tensors[at].vector.equals(expected));
          tensors[at].dispose();
        }
        return time;
      },
    }));
  }

  peer(name: string, way: string, path: string): Contender[] {
    const { python } = this;
    return python ? [local(name, () => ({ run: async () => Number(await python.ask(`${way} ${path}`)) }))] : [];
  }

  close(): void {
    this.python?.close();
    this.all.dispose();
    rmSync(this.folder, { recursive: true });
  }
}

async function toGpu(
  files: Files,
  format: keyof typeof FORMATS,
  values: Values,
  name: string,
): Promise<Omit<Row, 'title'>> {
  const [own, theirs] = [await files.write(format, values, name), await files.write('safetensors', values, name)];
  return {
    contenders: [files.loading(format, own, values, files.setting.device), ...files.peer(SAFETENSORS, 'load', theirs)],
    pace: PACE,
    bytes: statSync(own).size,
    target: { kind: 'speed', bound: 2, against: [SAFETENSORS] },
  };
}

async function toHost(files: Files, values: Values): Promise<Omit<Row, 'title'>> {
  const path = await files.write('npy', values, 'one');
  return {
    contenders: [files.loading('npy', path, values, 'cpu'), ...files.peer(NUMPY, 'numpy', path)],
    pace: PACE,
    bytes: statSync(path).size,
    target: { kind: 'speed', bound: 1, against: [NUMPY] },
  };
}

async function fromGpu(files: Files, format: keyof typeof FORMATS, values: Values): Promise<Omit<Row, 'title'>> {
  const [original, path] = [await files.write('safetensors', values, 'one'), join(files.folder, 'saved')];
  await files.python?.ask(`load ${original}`);
  const saving = local('uvec', () => ({
    async run() {
      const started = performance.now();
      await FORMATS[format].save(path, values);
      return since(started);
    },
    async close() {
      const [v] = await FORMATS[format].load(path, files.setting.device);
      assert(v.vector.equals(values.v));
      v.dispose();
    },
  }));
  return {
    contenders: [saving, ...files.peer(SAFETENSORS, 'save', `${path}-by-peer`)],
    pace: { ...PACE, rounds: 3 },
    bytes: statSync(original).size,
    target: { kind: 'speed', bound: 1, against: [SAFETENSORS] },
  };
}

export const loadingAndSaving: Benchmark = {
  id: 'files',
  needs: 'peers',
  async *rows(setting, peers) {
    const hasPyTorch = peers.some(({ name }) => name === PYTORCH);
    const files = new Files(
      setting,
      hasPyTorch ? startProgram('python3', ['-B', SCRIPT, setting.device], 'safetensors') : undefined,
    );
    const one = { v: files.all };
    const rows: [part: string, title: string, make: () => Promise<Omit<Row, 'title'>>][] = [
      ['safetensors', '1 GiB to the GPU, from a safetensors file', () => toGpu(files, 'safetensors', one, 'one')],
      ['npy', '1 GiB to the GPU, from an npy file', () => toGpu(files, 'npy', one, 'one')],
      ['npz', '1 GiB to the GPU, from a stored npz file, its CRC checked', () => toGpu(files, 'npz', one, 'one')],
      [
        'model',
        '300 tensors of a 4 GiB model to the GPU',
        () => toGpu(files, 'safetensors', modelOf(files.all), 'model'),
      ],
      ['host', '1 GiB to the host, from an npy file', () => toHost(files, one)],
      ['save', 'saving 1 GiB from the GPU as safetensors, synced', () => fromGpu(files, 'safetensors', one)],
      ['save-npz', 'saving 1 GiB from the GPU as stored npz, synced', () => fromGpu(files, 'npz', one)],
    ];
    try {
      for (const [part, title, make] of rows) if (isSelected(title, setting)) yield { part, title, ...(await make()) };
    } finally {
      files.close();
    }
  },
};
