// `unique`. It sorts, and finds where the runs end. Integers that lie close together are counted in a table instead.
//
// Only one of its commands reads the source for the result, so that result is of one moment. The others work on vectors
// that no other thread knows.

import { checkBoolean } from '../errors/checks.js';
import { optionNames } from '../errors/options.js';
import { loadCompiler } from '../kernel/each-definition.js';
import { RunParams } from '../native/generated/kernels.js';
import { stridingBlocks } from '../run/plan.js';
import { checkNotRecording } from '../run/recording.js';
import { countOf } from '../types/counting.js';
import type { ScalarType } from '../types/dtypes.js';
import { decode, type Layout } from '../types/layout.js';
import type { Region } from '../vector/region.js';
import { UVec } from '../vector/uvec.js';
import type { Steps, Wait } from '../wait/steps.js';
import { type Definition, oneCommand, stepsOf } from './definition.js';
import { type Executed, execute, type Operation, resultOf, withDispose } from './execute.js';
import { constantOf, ownLazy } from './formula.js';
import { GATHER } from './indexed.js';
import { accepts, indexingOf, planVerdict } from './indexing.js';
import { storing } from './map.js';
import { checkIndexFits, type Input, indexLayout, inputOf, type Shape, scalarInput, typeCode } from './operands.js';
import type { OwnOptions } from './options.js';
import { Repeats } from './repeats.js';
import { denseRows } from './rows.js';
import { SEARCH_SORTED } from './search-sorted.js';
import { NONZERO, planMarks } from './select.js';
import { planSort } from './sort.js';

/** Counting pays from so many elements, and so many for each entry of the table. A larger table would miss the cache. */
const [LEAST_COUNTED, ELEMENTS_PER_ENTRY, MOST_ENTRIES] = [2 ** 16, 4, 2 ** 24];
/** The range is first guessed from about so many elements. */
const SAMPLE = 2 ** 14;

interface Disposable {
  dispose(): void;
}

interface Found {
  readonly values: UVec;
  readonly counts: UVec;
}

function mayCount(source: Input): boolean {
  const count = source.kind === 'elements' ? (source.geometry?.count ?? source.region.length) : Infinity;
  return (source.layout.kind === 'signed' || source.layout.kind === 'unsigned') && count >= LEAST_COUNTED;
}

/** It gives the sorted elements, and the index of the last one in each run. Its verdict is the number of runs. */
function markingRuns(source: Input, index: Layout): Operation {
  const { layout } = source;
  return {
    name: 'unique',
    key: ['sorted', index.size],
    inputs: [source],
    outs: [undefined, undefined],
    results: ([shape]) =>
      [layout, checkIndexFits(index, countOf(shape))].map((each) => ({
        layout: each,
        shape: [countOf(shape)],
        isTensor: false,
      })),
    plan(plan, [shape]) {
      const [length, sorted, ends] = [countOf(shape), plan.output(0), plan.output(1)];
      if (length === 0) return;
      const [elements, values] = [plan.input(0), sorted].map((part) => denseRows(part, length));
      planSort(plan, { layout, rows: 1, length, source: elements, values, isReversed: false, indexBytes: 0 });
      const compact = planMarks(plan, `pack_ends_${layout.size}`, length, { mask: sorted, type: typeCode(layout) });
      compact(index.size, { target: ends });
    },
  };
}

function takingRuns(_: OwnOptions, sortedValue: unknown, endsValue: unknown, given: unknown): Operation {
  const [sorted, ends, count] = [inputOf(sortedValue, 'the source'), inputOf(endsValue, 'the ends'), given as number];
  return {
    name: 'unique',
    key: ['runs', count],
    inputs: [sorted, ends],
    outs: [undefined, undefined],
    results: () => [sorted, ends].map(({ layout }) => ({ layout, shape: [count], isTensor: false })),
    plan(plan) {
      const parts = { values: plan.output(0), counts: plan.output(1), source: plan.input(0), ends: plan.input(1) };
      const params = { ...parts, count, indexBytes: ends.layout.size };
      if (count > 0) plan.launch(`take_runs_${sorted.layout.size}`, RunParams, params, stridingBlocks(count));
    },
  };
}

const RUNS = oneCommand(optionNames(), takingRuns, (done) => ({
  values: resultOf(done, 0),
  counts: resultOf(done, 1),
}));

/** After `markingRuns`, whose results it frees. */
function* takeRuns({ made, plan, verdict, wait }: Executed): Steps<Found> {
  const [sorted, ends] = [new UVec(made[0] as Region), new UVec(made[1] as Region)];
  try {
    return (yield* stepsOf(RUNS, wait.on(plan.device), {}, sorted, ends, Number(verdict?.[0] ?? 0))) as Found;
  } finally {
    sorted.dispose();
    ends.dispose();
  }
}

/** One call. What it makes is disposed at its end, unless that is a part of the result. */
class Search {
  readonly made = new Set<Disposable>();
  readonly #index: Layout;
  #wait: Wait;

  constructor(index: Layout, wait: Wait) {
    this.#index = index;
    this.#wait = wait;
  }

  *find(given: unknown, wantsInverse: boolean): Steps<Found & { inverse?: UVec }> {
    const { layout } = scalarInput(given, 'the source');
    const value = wantsInverse ? yield* this.#store(given, layout) : given;
    const found = (yield* this.#byCounting(value, layout)) ?? (yield* this.#bySorting(inputOf(value, 'the source')));
    if (!wantsInverse) return found;
    const inverse = yield* this.#keep(
      SEARCH_SORTED.steps(this.#wait, { indexType: this.#index.name }, found.values, value),
    );
    return { ...found, inverse };
  }

  *#keep(steps: Steps<unknown>): Steps<UVec> {
    const result = (yield* steps) as UVec;
    this.made.add(result);
    return result;
  }

  #store(value: unknown, layout: Layout): Steps<UVec> {
    return this.#keep(execute(storing('unique', inputOf(value, 'the source'), layout), this.#wait, resultOf));
  }

  /** The commands after it stay on its device. */
  *#run(operation: Omit<Operation, 'name'>): Steps<Executed & { vectors: UVec[] }> {
    const executed = yield* execute({ ...operation, name: 'unique' }, this.#wait, (done) => done);
    const vectors = executed.made.map((region) => new UVec(region as Region));
    for (const vector of vectors) this.made.add(vector);
    this.#wait = this.#wait.on(executed.plan.device);
    return { ...executed, vectors };
  }

  *#bySorting(source: Input): Steps<Found> {
    const found = yield* takeRuns(yield* this.#run(markingRuns(source, this.#index)));
    this.made.add(found.values).add(found.counts);
    return found;
  }

  /** The first entry and the size of a table that is likely to have an entry for each element, by the first so many. */
  *#guessRange(source: Input, sampled: number): Steps<[first: bigint, entries: number] | undefined> {
    const { layout } = source;
    const { plan, verdict } = yield* this.#run({
      key: ['range', sampled],
      inputs: [source],
      outs: [],
      results: () => [],
      plan(plan, [shape]) {
        if (countOf(shape) < LEAST_COUNTED) return;
        const part = plan.verdictOnHost(16);
        const sample: Shape = shape.map((size, axis) =>
          Math.min(size, Math.ceil(sampled / countOf(shape.slice(axis + 1)))),
        );
        for (const [at, name] of (['min', 'max'] as const).entries()) {
          const target = {
            kind: 'elements',
            dtype: layout.dtype as ScalarType,
            part,
            origin: at,
            strides: shape.map(() => 0),
          } as const;
          loadCompiler().planReduction(plan.planner, {
            name,
            shape: sample,
            axes: [...shape.keys()],
            source: plan.source(0),
            target,
          });
        }
      },
    });
    if (!verdict) return undefined;
    const [least, most] = [0, 1].map((at) => BigInt(decode(layout, BigUint64Array.from(verdict), at) as number));
    const [margin, values] = [
      (most - least) / 64n + (most - least < 4096n ? most - least : 4096n) + 16n,
      1n << BigInt(8 * layout.size),
    ];
    const lowest = layout.kind === 'signed' ? -values / 2n : 0n;
    const first = least - margin > lowest ? least - margin : lowest;
    const entries = Number((most + margin < lowest + values ? most + margin : lowest + values) - first);
    return entries <= Math.min(countOf(plan.shapes.inputs[0]) / ELEMENTS_PER_ENTRY, MOST_ENTRIES)
      ? [first, entries]
      : undefined;
  }

  /** It gives undefined if the elements are too few, or too far apart. */
  *#byCounting(x: unknown, layout: Layout): Steps<Found | undefined> {
    for (const sampled of mayCount(inputOf(x, 'the source')) ? [SAMPLE, Infinity] : []) {
      const range = yield* this.#guessRange(inputOf(x, 'the source'), sampled);
      const found = range && (yield* this.#count(x, layout, ...range));
      if (found || !range) return found;
    }
    return undefined;
  }

  /** It gives undefined if an element has no entry. */
  *#count(x: unknown, layout: Layout, least: bigint, entries: number): Steps<Found | undefined> {
    const [index, isWide] = [this.#index, layout.size === 8];
    const first = isWide ? least : Number(least);
    // Differences wrap, and only those that do not are in range.
    const text = isWide ? '({ x, first }) => x - first' : '({ x, first }) => (x - (first | 0)) | 0';
    const counted = yield* this.#run({
      key: ['counted', entries, index.size],
      inputs: [inputOf(ownLazy({ x, first }, text, isWide ? 'int64' : 'int32'), 'the source'), constantOf(1n, index)],
      outs: [undefined],
      results: ([shape]) => [{ layout: checkIndexFits(index, countOf(shape)), shape: [entries], isTensor: false }],
      plan(plan, [shape]) {
        const [indices, table] = [plan.source(0), plan.target(0)];
        plan.fill(table.part, Uint8Array.of(0));
        if (countOf(shape) === 0) return;
        planVerdict(plan, indices, shape, entries, true, 1);
        const job = { ...indexingOf(indices, shape, table, [entries]), verdict: plan.verdict };
        loadCompiler().planScatter(plan.planner, job, plan.source(1, shape), 'add');
      },
    });
    if (!accepts(counted)) return undefined;
    const [table] = counted.vectors;
    const at = yield* this.#keep(stepsOf(NONZERO, this.#wait, {}, table));
    const back = isWide ? '({ at, first }) => BigInt(at) + first' : '({ at, first }) => at + first';
    const values = yield* this.#store(ownLazy({ at, first }, back, layout.dtype as ScalarType), layout);
    return { values, counts: yield* this.#keep(stepsOf(GATHER, this.#wait, { outOfRange: 'skip' }, table, at)) };
  }
}

const OPTIONS = optionNames('inverse', 'indexType');

export const UNIQUE: Definition = {
  options: OPTIONS,
  repeats: new Repeats(OPTIONS, ({ inverse = false, indexType }, value) => {
    const source = scalarInput(value, 'the source');
    return inverse !== false || mayCount(source) ? undefined : markingRuns(source, indexLayout(indexType));
  }),
  *resume(executed) {
    const found = yield* takeRuns(executed);
    return withDispose(found, [found.values, found.counts]);
  },
  *steps(wait, { inverse = false, indexType }, value) {
    checkNotRecording();
    const search = new Search(indexLayout(indexType), wait);
    try {
      const parts = yield* search.find(value, checkBoolean(inverse, 'inverse'));
      const kept = Object.values(parts) as Disposable[];
      for (const part of kept) search.made.delete(part);
      return withDispose(parts, kept);
    } finally {
      for (const temporary of search.made) temporary.dispose();
    }
  },
};
