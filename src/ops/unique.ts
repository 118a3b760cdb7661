// `unique`. It sorts, and finds where the runs begin. Integers that lie close together are counted in a table instead.
//
// Only one of its commands reads the source for the result, so that result is of one moment. The others work on vectors
// that no other thread knows.
import type { jobs } from '../compiler/compiler.js';
import { checkBoolean } from '../errors/checks.js';
import { optionNames } from '../errors/options.js';
import { loadCompiler } from '../kernel/each-definition.js';
import { checkNotRecording } from '../run/recording.js';
import type { ScalarType } from '../types/dtypes.js';
import { elementLayout } from '../types/elements.js';
import { decode, type Layout } from '../types/layout.js';
import type { Region } from '../vector/region.js';
import { UVec } from '../vector/uvec.js';
import type { Steps, Wait } from '../wait/steps.js';
import { functionFor } from './element-functions.js';
import { type Executed, execute, type Operation, withDispose } from './execute.js';
import { constantOf, ownLazy } from './formula.js';
import { GATHER } from './indexed.js';
import { accepts, indexingOf, planVerdict } from './indexing.js';
import { store } from './map.js';
import { checkIndexFits, countOf, type Input, indexLayout, inputOf, type Shape, scalarInput } from './operands.js';
import type { Definition } from './options.js';
import { SEARCH_SORTED } from './search-sorted.js';
import { findNonzero } from './select.js';
import { planSort } from './sort.js';

/** Counting pays from so many elements, and so many for each entry of the table. A larger table would miss the cache. */
const [LEAST_COUNTED, ELEMENTS_PER_ENTRY, MOST_ENTRIES] = [2 ** 16, 4, 2 ** 24];
/** The range is first guessed from about so many elements. */
const SAMPLE = 2 ** 14;

interface Disposable {
  dispose(): void;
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

  *find(given: unknown, wantsInverse: boolean): Steps<Record<string, unknown>> {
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
    return this.#keep(store('unique', inputOf(value, 'the source'), layout, undefined, this.#wait));
  }

  #gather(source: UVec, indices: UVec): Steps<UVec> {
    return this.#keep(GATHER.steps(this.#wait, { outOfRange: 'skip' }, source, indices));
  }

  *#nonzero(mask: UVec): Steps<UVec> {
    const { owner, indices } = yield* findNonzero(mask, this.#wait);
    this.made.add(owner);
    return indices;
  }

  /** The commands after it stay on its device. */
  *#run(operation: Omit<Operation, 'name'>): Steps<Executed & { vectors: UVec[] }> {
    const executed = yield* execute({ ...operation, name: 'unique' }, this.#wait, (done) => done);
    const vectors = executed.made.map((region) => new UVec(region as Region));
    for (const vector of vectors) this.made.add(vector);
    this.#wait = this.#wait.on(executed.plan.device);
    return { ...executed, vectors };
  }

  *#bySorting(source: Input): Steps<{ values: UVec; counts: UVec }> {
    const [{ layout }, index, mask] = [source, this.#index, elementLayout('uint8')];
    const { vectors } = yield* this.#run({
      key: ['sorted', index.size],
      inputs: [source],
      outs: [undefined, undefined],
      results([shape]) {
        checkIndexFits(index, countOf(shape));
        return [layout, mask].map((each, extra) => ({
          layout: each,
          shape: [countOf(shape) + extra],
          isTensor: false,
        }));
      },
      // The mask is set where a run begins, and after the end. NaNs come last.
      plan(plan, [shape]) {
        const [length, sorted, starts] = [countOf(shape), plan.target(0), plan.target(1)];
        for (const begin of [0, length]) plan.fill({ ...starts.part, begin, end: begin + 1 }, Uint8Array.of(1));
        if (length === 0) return;
        planSort(plan, sorted.part, plan.input(0), { layout, rows: 1, length }, false, 0);
        const options = { dtype: 'uint8', precision: 'float64', uses: undefined, call: 'lazy' } as const;
        const fn = functionFor('({ a, b }) => a !== b && a === a', ['a', 'b'], [source, source], options);
        const differs: jobs.Call = { kind: 'call', dtype: 'uint8', fn, inputs: [sorted, { ...sorted, origin: 1 }] };
        plan.map([length - 1], { ...starts, origin: 1 }, differs);
      },
    });
    const starts = yield* this.#nonzero(vectors[1]);
    const [a, b] = [starts.view(0, starts.length - 1), starts.view(1)];
    const counts = yield* this.#store(ownLazy({ a, b }, '({ a, b }) => b - a', index.dtype as ScalarType), index);
    return { values: yield* this.#gather(vectors[0], a), counts };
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
        const part = plan.scratch(16);
        const sample: Shape = shape.map((size, axis) =>
          Math.min(size, Math.ceil(sampled / countOf(shape.slice(axis + 1)))),
        );
        plan.verdict = part;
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
    const [least, most] = [0, 1].map((at) => BigInt(decode(layout, verdict, at) as number));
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
  *#byCounting(x: unknown, layout: Layout): Steps<{ values: UVec; counts: UVec } | undefined> {
    for (const sampled of layout.kind === 'signed' || layout.kind === 'unsigned' ? [SAMPLE, Infinity] : []) {
      const range = yield* this.#guessRange(inputOf(x, 'the source'), sampled);
      const found = range && (yield* this.#count(x, layout, ...range));
      if (found || !range) return found;
    }
    return undefined;
  }

  /** It gives undefined if an element has no entry. */
  *#count(
    x: unknown,
    layout: Layout,
    least: bigint,
    entries: number,
  ): Steps<{ values: UVec; counts: UVec } | undefined> {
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
        planVerdict(plan, indices, shape, entries, true);
        const job = { ...indexingOf(indices, shape, table, [entries]), verdict: plan.verdict };
        loadCompiler().planScatter(plan.planner, job, plan.source(1, shape), 'add');
      },
    });
    if (!accepts(counted)) return undefined;
    const [table] = counted.vectors;
    const at = yield* this.#nonzero(table);
    const back = isWide ? '({ at, first }) => BigInt(at) + first' : '({ at, first }) => at + first';
    const values = yield* this.#store(ownLazy({ at, first }, back, layout.dtype as ScalarType), layout);
    return { values, counts: yield* this.#gather(table, at) };
  }
}

export const UNIQUE: Definition = {
  options: optionNames('inverse', 'indexType'),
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
