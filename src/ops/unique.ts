// `unique`. It sorts, and marks where the runs end. Integers that lie close together are counted in a table instead, whose
// entries that are not 0 it marks. Once it knows how many marks there are, a last command makes the result of them.
//
// Only one of its commands reads the source for the result, so that result is of one moment. The others work on vectors
// that no other thread knows.
import type { jobs } from '../compiler/compiler.js';
import { checkBoolean } from '../errors/checks.js';
import { optionNames } from '../errors/options.js';
import { loadCompiler } from '../kernel/each-definition.js';
import { RunParams } from '../native/generated/kernels.js';
import { stridingBlocks } from '../run/plan.js';
import { checkNotRecording } from '../run/recording.js';
import { countOf } from '../types/counting.js';
import type { ScalarType } from '../types/dtypes.js';
import { elementLayout } from '../types/elements.js';
import { decode, type Layout } from '../types/layout.js';
import type { Region } from '../vector/region.js';
import { UVec } from '../vector/uvec.js';
import type { Steps, Wait } from '../wait/steps.js';
import { type Definition, oneCommand, stepsOf } from './definition.js';
import { type Executed, execute, type Operation, resultOf, withDispose } from './execute.js';
import { constantOf, ownLazy } from './formula.js';
import { indexingOf } from './indexing.js';
import { storing } from './map.js';
import { checkIndexFits, type Input, indexLayout, inputOf, type Shape, scalarInput, typeCode } from './operands.js';
import type { OwnOptions } from './options.js';
import { Repeats } from './repeats.js';
import { denseRows } from './rows.js';
import { SEARCH_SORTED } from './search-sorted.js';
import { planMarks } from './select.js';
import { planSort } from './sort.js';

/** Counting pays from so many elements for each entry of the table. A larger table would miss the cache. */
const [ELEMENTS_PER_ENTRY, MOST_ENTRIES] = [4, 2 ** 24];
/** From so many elements it pays to guess their range, which is first done from about so many. */
const [LEAST_GUESSED, SAMPLE] = [2 ** 19, 2 ** 14];

interface Found {
  readonly values: UVec;
  readonly counts: UVec;
}

interface Table {
  /** The value of its first entry. */
  readonly first: bigint;
  readonly entries: number;
}

const vectorOf = (layout: Layout, length: number): { layout: Layout; shape: Shape; isTensor: false } => ({
  layout,
  shape: [length],
  isTensor: false,
});
const done = (executed: Executed): Executed => executed;

/** It gives the sorted elements, and the index of the last one in each run. Its verdict is the number of runs. */
function sorting(source: Input, index: Layout): Operation {
  const { layout } = source;
  return {
    name: 'unique',
    key: ['sorted', index.size],
    inputs: [source],
    outs: [undefined, undefined],
    results: ([shape]) => [layout, checkIndexFits(index, countOf(shape))].map((each) => vectorOf(each, countOf(shape))),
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

/** It gives the table, and the entries that are not 0. Its verdict is their number, and the sum of the table. */
function counting(x: unknown, layout: Layout, index: Layout, { first, entries }: Table): Operation {
  const isWide = layout.size === 8;
  // Differences wrap, and only those that do not are in range.
  const text = isWide ? '({ x, first }) => x - first' : '({ x, first }) => (x - (first | 0)) | 0';
  const differences = ownLazy({ x, first: isWide ? first : Number(first) }, text, isWide ? 'int64' : 'int32');
  return {
    name: 'unique',
    key: ['counted', entries, index.size],
    inputs: [inputOf(differences, 'the source'), constantOf(1n, index)],
    outs: [undefined, undefined],
    results: ([shape]) => [checkIndexFits(index, countOf(shape)), index].map((each) => vectorOf(each, entries)),
    plan(plan, [shape]) {
      const [table, verdict] = [plan.target(0), plan.verdictOnHost(16)];
      plan.fill(table.part, Uint8Array.of(0));
      loadCompiler().planScatter(
        plan.planner,
        indexingOf(plan.source(0), shape, table, [entries]),
        plan.source(1, shape),
        'add',
      );
      const target: jobs.Elements = { kind: 'elements', dtype: 'uint64', part: verdict, origin: 1, strides: [0] };
      loadCompiler().planReduction(plan.planner, { name: 'sum', shape: [entries], axes: [0], source: table, target });
      const compact = planMarks(plan, `pack_mask_${index.size}`, entries, {
        mask: table.part,
        valueBits: 2n ** 64n - 1n,
      });
      compact(index.size, { target: plan.output(1) });
    },
  };
}

/** Its verdict is the least and the largest of about the first so many elements. */
function sampling(source: Input, sampled: number): Operation {
  return {
    name: 'unique',
    key: ['range', sampled],
    inputs: [source],
    outs: [],
    results: () => [],
    plan(plan, [shape]) {
      if (countOf(shape) === 0) return;
      const [part, dtype] = [plan.verdictOnHost(16), source.layout.dtype as ScalarType];
      const sample = shape.map((size, axis) => Math.min(size, Math.ceil(sampled / countOf(shape.slice(axis + 1)))));
      for (const [origin, name] of (['min', 'max'] as const).entries()) {
        const target: jobs.Elements = { kind: 'elements', dtype, part, origin, strides: shape.map(() => 0) };
        loadCompiler().planReduction(plan.planner, {
          name,
          shape: sample,
          axes: [...shape.keys()],
          source: plan.source(0),
          target,
        });
      }
    },
  };
}

/** It makes the result of so many marks. See RunParams. */
function taking({ dtype, first }: OwnOptions, sourceValue: unknown, markedValue: unknown, given: unknown): Operation {
  const [source, marked, count] = [
    inputOf(sourceValue, 'the source'),
    inputOf(markedValue, 'the marks'),
    given as number,
  ];
  const layout = elementLayout(dtype);
  return {
    name: 'unique',
    key: ['runs', count, layout.name, first],
    inputs: [source, marked],
    outs: [undefined, undefined],
    results: () => [layout, marked.layout].map((each) => vectorOf(each, count)),
    plan(plan) {
      const parts = { values: plan.output(0), counts: plan.output(1), source: plan.input(0), marked: plan.input(1) };
      const numbers = { count, indexBytes: marked.layout.size, isTable: first !== undefined, first: first as bigint };
      if (count > 0) plan.launch(`take_runs_${layout.size}`, RunParams, [parts, numbers], stridingBlocks(count));
    },
  };
}

const TAKE = oneCommand(optionNames('dtype', 'first'), taking, (executed) => ({
  values: resultOf(executed, 0),
  counts: resultOf(executed, 1),
}));

/** After `sorting`, or after `counting` in a table of that type that begins at `first`. It frees their results. */
function* take(
  { made, plan, verdict, wait }: Executed,
  layout = plan.shapes.results[0].layout,
  first?: bigint,
): Steps<Found> {
  const [source, marked] = [new UVec(made[0] as Region), new UVec(made[1] as Region)];
  try {
    const options = { dtype: layout.name, first };
    return (yield* stepsOf(TAKE, wait.on(plan.device), options, source, marked, Number(verdict?.[0] ?? 0))) as Found;
  } finally {
    source.dispose();
    marked.dispose();
  }
}

const valuesIn = ({ size }: Layout): bigint => 1n << BigInt(8 * size);
const lowestOf = (layout: Layout): bigint => (layout.kind === 'signed' ? -valuesIn(layout) / 2n : 0n);

/** The samples from which a table is guessed, one after the other. 0 stands for a table of all values of the type. */
function samplesFor(source: Input): number[] {
  const { kind, size } = source.layout;
  const count = source.kind === 'elements' ? (source.geometry?.count ?? source.region.length) : Infinity;
  if (kind !== 'signed' && kind !== 'unsigned') return [];
  if (size <= 2 && count >= Math.max(ELEMENTS_PER_ENTRY * 256 ** size, SAMPLE)) return [0];
  return count >= LEAST_GUESSED ? [SAMPLE, Infinity] : [];
}

/** A table that is likely to have an entry for each element, unless that would be too large. */
function tableFrom({ plan, verdict }: Executed, layout: Layout): Table | undefined {
  if (!verdict) return undefined;
  const [least, most] = [0, 1].map((at) => BigInt(decode(layout, BigUint64Array.from(verdict), at) as number));
  const [margin, lowest] = [
    (most - least) / 64n + (most - least < 4096n ? most - least : 4096n) + 16n,
    lowestOf(layout),
  ];
  const first = least - margin > lowest ? least - margin : lowest;
  const entries = Math.min(Number(most + margin - first), Number(lowest + valuesIn(layout) - first));
  const fits = entries <= Math.min(countOf(plan.shapes.inputs[0]) / ELEMENTS_PER_ENTRY, MOST_ENTRIES);
  return fits ? { first, entries } : undefined;
}

function* find(value: unknown, index: Layout, given: Wait): Steps<Found> {
  const source = inputOf(value, 'the source');
  const { layout } = source;
  for (const sampled of samplesFor(source)) {
    const table =
      sampled === 0
        ? { first: lowestOf(layout), entries: Number(valuesIn(layout)) }
        : tableFrom(yield* execute(sampling(source, sampled), given, done), layout);
    if (!table) break;
    const counted = yield* execute(counting(value, layout, index, table), given, done);
    if (Number(counted.verdict?.[1]) === countOf(counted.plan.shapes.inputs[0]))
      return yield* take(counted, layout, table.first);
    for (const region of counted.made) region?.dispose();
  }
  return yield* take(yield* execute(sorting(source, index), given, done));
}

/** It works on a copy, so that the inverse is of the same moment. */
function* findWithInverse(source: Input, index: Layout, wait: Wait): Steps<Found & { inverse: UVec }> {
  const copied = yield* execute(storing('unique', source, source.layout), wait, done);
  const [copy, there] = [resultOf(copied) as UVec, wait.on(copied.plan.device)];
  let found: Found | undefined;
  try {
    found = yield* find(copy, index, there);
    const inverse = (yield* SEARCH_SORTED.steps(there, { indexType: index.name }, found.values, copy)) as UVec;
    return { ...found, inverse };
  } catch (error) {
    found?.values.dispose();
    found?.counts.dispose();
    throw error;
  } finally {
    copy.dispose();
  }
}

const asResult = (parts: Found): object => withDispose(parts, Object.values(parts));
const OPTIONS = optionNames('inverse', 'indexType');

export const UNIQUE: Definition = {
  options: OPTIONS,
  *steps(wait, { inverse = false, indexType }, value) {
    checkNotRecording();
    const [index, wantsInverse, source] = [
      indexLayout(indexType),
      checkBoolean(inverse, 'inverse'),
      scalarInput(value, 'the source'),
    ];
    return asResult(yield* wantsInverse ? findWithInverse(source, index, wait) : find(value, index, wait));
  },
  repeats: new Repeats(OPTIONS, ({ inverse = false, indexType }, value) => {
    const source = scalarInput(value, 'the source');
    return inverse !== false || samplesFor(source).length > 0 ? undefined : sorting(source, indexLayout(indexType));
  }),
  *resume(executed) {
    return asResult(yield* take(executed));
  },
};
