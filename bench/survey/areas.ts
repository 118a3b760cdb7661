// The survey's areas, and the cases that a seed draws from them.
import type { Setting } from '../benchmark.js';
import type { Case, Via } from './case.js';
import { Draw } from './draw.js';
import { COPIES, DATA, type Features, GRAPHS, JOBS, KERNELS, OPERATIONS, POOL_TASKS } from './features.js';

export interface Area {
  id: string;
  /** The works take turns, so each gets its share of the cases. */
  features: Features;
  cases: number;
  /** The most elements in a case. */
  largest: number;
  /** A case draws one of each list. */
  on: ('gpu' | 'cpu')[];
  via: Via[];
}

const ANY_WAY: Via[] = ['blocking', 'blocking', 'blocking', 'async', 'recorded'];
const ON_HOST: Via[] = ['blocking', 'blocking', 'blocking', 'async'];
/** These wait for the device, in uvec or in a peer. */
const NEVER_RECORDED = ['select', 'nonzero', 'unique', 'equals', 'copyRanges', 'contiguous', 'histogram'];
const ONLY_ASYNC = /^(load|save)/;
const RECORDED_CALLS = 10;
const TINY_LARGEST = 2000;

// The indices of `scatter` have 64 bits, which a case in a new process cannot set up.
const { scatter: _, ...PLAIN_OPERATIONS } = OPERATIONS;
const FIRST_CALLS: Features = { ...PLAIN_OPERATIONS, copyTensor: COPIES.copyTensor, gelu: KERNELS.gelu };
const LAUNCHES: Features = { axpy: (draw) => ({ ...KERNELS.axpy(draw), args: { precision: null, queued: true } }) };

export const AREAS: Area[] = [
  { id: 'gpu-ops', features: OPERATIONS, cases: 176, largest: 1e8, on: ['gpu'], via: ANY_WAY },
  { id: 'cpu-ops', features: OPERATIONS, cases: 88, largest: 1e7, on: ['cpu'], via: ON_HOST },
  { id: 'gpu-copies', features: COPIES, cases: 36, largest: 1e8, on: ['gpu'], via: ANY_WAY },
  { id: 'cpu-copies', features: COPIES, cases: 18, largest: 1e7, on: ['cpu'], via: ON_HOST },
  { id: 'gpu-each', features: KERNELS, cases: 40, largest: 1e8, on: ['gpu'], via: ANY_WAY },
  { id: 'cpu-each', features: KERNELS, cases: 20, largest: 2e6, on: ['cpu'], via: ON_HOST },
  { id: 'cpu-jobs', features: JOBS, cases: 18, largest: 4e6, on: ['cpu'], via: ON_HOST },
  { id: 'graphs', features: GRAPHS, cases: 10, largest: 1e6, on: ['gpu'], via: ['blocking', 'blocking', 'async'] },
  { id: 'data', features: DATA, cases: 36, largest: 1e7, on: ['gpu', 'cpu'], via: ON_HOST },
  { id: 'pool', features: POOL_TASKS, cases: 12, largest: 1e6, on: ['cpu'], via: ['async'] },
  { id: 'early', features: FIRST_CALLS, cases: 6, largest: 2000, on: ['gpu'], via: ['early'] },
  { id: 'launches', features: LAUNCHES, cases: 1, largest: 2000, on: ['gpu'], via: ['early'] },
  { id: 'first-use', features: FIRST_CALLS, cases: 5, largest: 1e5, on: ['gpu'], via: ['first'] },
];

function callsOf(area: Area, via: Via): number {
  if (via === 'early') return area.id === 'launches' ? 999 : 49;
  return via === 'recorded' ? RECORDED_CALLS : 1;
}

/** An area has the same cases whichever others run. A tiny one has each work once, or one case if it needs processes. */
export function casesOf(area: Area, seed: number, { device, tiny }: Setting): Case[] {
  const draw = new Draw(
    seed,
    Buffer.from(area.id).reduce((hash, byte) => Math.imul(hash, 31) + byte),
  );
  draw.largest = tiny ? TINY_LARGEST : area.largest;
  draw.isPlain = area.via.includes('early') || area.via.includes('first');
  const works = draw.shuffled(Object.keys(area.features));
  const cases = Array.from({ length: !tiny ? area.cases : draw.isPlain ? 1 : works.length }, (_, at): Case => {
    const work = works[at % works.length];
    const ways = area.via.filter((each) => each !== 'recorded' || !NEVER_RECORDED.includes(work));
    const via = ONLY_ASYNC.test(work) ? 'async' : draw.pick(ways);
    draw.isRecorded = via === 'recorded';
    const place = draw.pick(area.on) === 'gpu' ? device : 'cpu';
    return {
      id: `${area.id}/${at}`,
      work,
      device: place,
      via,
      calls: callsOf(area, via),
      ...area.features[work](draw),
    };
  });
  return device === 'cpu' && !area.on.includes('cpu') ? [] : cases;
}
