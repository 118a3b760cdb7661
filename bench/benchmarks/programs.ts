// The programs of examples/beside-pytorch, each beside its PyTorch version. python/program_jobs.py reads each row's part.
import assert from 'node:assert/strict';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Float64, makeData, makeVector, Table, tableToIPC } from 'apache-arrow';
import { type Device, random, type Tensor, UVec } from 'uvec';
import { map } from 'uvec/ops';
import { groupBy } from '../../examples/beside-pytorch/group-by.js';
import { kmeans } from '../../examples/beside-pytorch/kmeans.js';
import { search } from '../../examples/beside-pytorch/search.js';
import { type Benchmark, isSelected } from '../benchmark.js';
import { computePeers } from '../peers/compute.js';
import { PYTORCH } from '../peers/peer.js';
import { paceOn, settled } from './settled.js';

/** What a program's inputs are made with. All are freed after its row. */
class Maker {
  readonly #made: { dispose(): void }[] = [];

  constructor(
    readonly device: Device,
    /** No size is above this. */
    readonly most: number,
  ) {}

  /** From 0 up to `top`. */
  uniform<T extends 'float16' | 'float32' | 'int32'>(dtype: T, length: number, top: number): UVec<T> {
    using like = UVec.uninitialized('uint8', Math.min(length, this.most ** 2), { device: this.device });
    const inputs = { like, top, seed: this.#made.length };
    const made = map(inputs, ({ top, seed }, { random }, i) => top * random(seed, i), { dtype });
    this.#made.push(made as UVec);
    return made as UVec<T>;
  }

  matrix<T extends 'float16' | 'float32'>(dtype: T, ...sizes: [number, number]): Tensor<T> {
    const shape = sizes.map((size) => Math.min(size, this.most));
    return this.uniform(dtype, shape[0] * shape[1], 1).tensor(shape);
  }

  folder(): string {
    const path = mkdtempSync(join(tmpdir(), 'uvec-programs-'));
    this.#made.push({ dispose: () => rmSync(path, { recursive: true }) });
    return path;
  }

  dispose(): void {
    for (const each of this.#made) each.dispose();
  }
}

interface Program {
  part: string;
  title: string;
  /** `run` checks what it can without a second computation. The peer gets `file` after the part. */
  prepare(make: Maker): { run(): void | Promise<void>; file?: string };
}

const count = (value: number): string => value.toLocaleString('en');
const ITERATIONS = 10;

const clustering = (n: number, d: number, k: number): Program => ({
  part: `kmeans-${n}-${d}-${k}`,
  title: `k-means of ${count(n)} points of ${d} in ${count(k)} clusters, ${ITERATIONS} rounds`,
  prepare(make) {
    const [points, initial] = [make.matrix('float32', n, d), make.matrix('float32', k, d)];
    return {
      run() {
        const { centres, labels, inertia } = kmeans(points, initial, ITERATIONS);
        assert(inertia >= 0 && inertia < (points.shape[0] * d) / 6);
        for (const result of [centres, labels]) result.dispose();
      },
    };
  },
});

/** Half of the prices pass, and one of the categories. */
const searching = (dtype: 'float16' | 'float32', n: number, d: number, batch: number, kinds: number): Program => ({
  part: `search-${dtype}-${n}-${d}-${batch}-${kinds}`,
  title: `the best 10 for ${count(batch)} queries among ${50 / kinds} % of ${count(n)} rows of ${d} ${dtype}`,
  prepare(make) {
    const [rows, queries] = [make.matrix(dtype, n, d), make.matrix(dtype, batch, d)];
    const [categories, prices] = [
      make.uniform('int32', rows.shape[0], kinds),
      make.uniform('float32', rows.shape[0], 100),
    ];
    return {
      run: () => assert.equal(search(rows, categories, prices, queries, 0, 50, 10).indices.length, queries.shape[0]),
    };
  },
});

/** In batches of the size that Feather files have. One price in 32 is null. */
function salesTable(rows: number, stores: number): Table {
  const BATCH = 2 ** 16;
  const batches = Array.from({ length: Math.ceil(rows / BATCH) }, (_, batch) => {
    const length = Math.min(BATCH, rows - batch * BATCH);
    const draws = Float64Array.from({ length }, (_, at) => random(batch, at));
    const nullBitmap = Uint8Array.from({ length: Math.ceil(length / 8) }, (_, at) => (at % 4 === 0 ? 0xef : 0xff));
    const prices = draws.map((draw) => (draw * 1e10) % 100);
    return new Table({
      store: makeVector(BigInt64Array.from(draws, (draw) => BigInt(Math.floor(draw * stores) * 1_000_003))),
      quantity: makeVector(Int32Array.from(draws, (draw) => (draw * 1e8) % 10)),
      price: makeVector(makeData({ type: new Float64(), length, nullBitmap, data: prices })),
    });
  });
  return new Table(batches.flatMap((each) => each.batches));
}

const grouping = (rows: number, stores: number): Program => ({
  part: `group-${rows}-${stores}`,
  title: `a group-by of an Arrow file of ${count(rows)} rows into ${count(stores)} groups`,
  prepare(make) {
    const file = join(make.folder(), 'sales.arrow');
    writeFileSync(file, tableToIPC(salesTable(Math.min(rows, make.most), stores), 'file'));
    return { file, run: async () => assert((await groupBy(file, make.device)).stores.length <= stores) };
  },
});

const PROGRAMS = [
  clustering(1_000_000, 64, 256),
  clustering(200_000, 128, 1000),
  clustering(20_000, 8, 10),
  searching('float16', 1_000_000, 384, 64, 20),
  searching('float32', 1_000_000, 768, 1000, 100),
  searching('float32', 300_000, 256, 16, 1),
  searching('float16', 50_000, 1024, 4, 5),
  grouping(10_000_000, 10_000),
  grouping(1_000_000, 1000),
  grouping(100_000, 100),
];

export const wholePrograms: Benchmark = {
  id: 'programs',
  needs: 'peers',
  async *rows(setting, peers) {
    const others = computePeers(
      peers.filter(({ name }) => name === PYTORCH),
      setting,
    );
    try {
      for (const { part, title, prepare } of PROGRAMS.filter(({ title }) => isSelected(title, setting))) {
        const make = new Maker(setting.device, setting.tiny ? 40 : Infinity);
        try {
          const { run, file = '' } = prepare(make);
          yield {
            ...{ part, title, pace: { ...paceOn(setting.device), rounds: 7 } },
            contenders: [settled('uvec', setting, run), ...(await others.doing(`program-${part} ${file}`))],
            target: { kind: 'speed', bound: 1, against: [PYTORCH] },
          };
        } finally {
          make.dispose();
        }
      }
    } finally {
      others.close();
    }
  },
};
