// Two calls at once, on operands that alias and vectors that grow. Every call takes effect at one moment, so one of their
// two orders must explain both results and what the vectors hold afterwards. The model test runs this too.
import { type Device, UVec } from 'uvec';
import { codeOf } from './errors.js';
import { CALLS, type Call, type Model, type Operand } from './pair-calls.js';

const LENGTH = 6;
const NAMES = Object.keys(CALLS);

/** Any other error is the caller's to judge. */
const REFUSALS = ['LENGTH', 'RANGE', 'TIMEOUT'];

interface Ending {
  readonly error?: string | undefined;
  readonly result?: unknown;
}

function operandOf(vectors: readonly UVec<'uint32'>[], at: number, begin: number | undefined): Operand {
  const [from, end] = begin === undefined ? [0, undefined] : [begin, begin + LENGTH / 2];
  const get = (model: Model): number[] => {
    if (end !== undefined && end > model[at].length) throw 'RANGE';
    return model[at].slice(from, end);
  };
  return {
    v: end === undefined ? vectors[at] : vectors[at].view(from, end),
    get,
    set: (model, values) => void model[at].splice(from, values.length, ...values),
  };
}

async function endingOf(call: Call): Promise<Ending> {
  try {
    return { result: await call.start() };
  } catch (error) {
    const kind = codeOf(error).replace('ERR_UVEC_', '');
    if (!REFUSALS.includes(kind)) throw error;
    return { error: kind };
  }
}

/** The endings of the calls, and the vectors' contents, if the calls are made in that order. */
function predict(start: Model, calls: readonly Call[], endings: readonly Ending[], order: readonly number[]): string {
  const model = structuredClone(start);
  const predicted: Ending[] = [];
  for (const at of order) {
    try {
      predicted[at] = endings[at].error === 'TIMEOUT' ? { error: 'TIMEOUT' } : { result: calls[at].apply(model) };
    } catch (error) {
      if (typeof error !== 'string') throw error;
      predicted[at] = { error };
    }
  }
  return JSON.stringify([predicted, model]);
}

/** Draws a pair with `below`, which gives a whole number below its argument. Describes it if neither order explains it. */
export async function runPair(
  below: (bound: number) => number,
  devices: readonly Device[],
): Promise<string | undefined> {
  const pick = <T>(choices: readonly T[]): T => choices[below(choices.length)];
  const owned: { dispose(): void }[] = [];
  const own = <T extends { dispose(): void }>(value: T): T => {
    owned.push(value);
    return value;
  };
  try {
    const start: Model = [0, 1].map(() => Array.from({ length: LENGTH }, () => below(pick([3, LENGTH]))));
    const vectors = start.map((values) =>
      own(UVec.from(Uint32Array.from(values), { device: pick(devices), capacity: pick([LENGTH, 8 * LENGTH]) })),
    );
    // Under a gate, which is a lease on one element, the calls that need that element wait while the others go ahead.
    const isGated = below(2) === 0;
    const names = [pick(NAMES), pick([...NAMES, 'append', 'append', 'fill'])];
    const calls = names.map((name, index) => {
      const [at, device] = [below(2), pick(devices)];
      const isBlocking = index === 1 && !isGated && below(2) === 0;
      const areViews = below(3) === 0;
      const [x, y] = [0, 1].map(() => operandOf(vectors, below(2), areViews ? below(LENGTH / 2 + 1) : undefined));
      return CALLS[name]({
        ...{ x, y, whole: vectors[at], at, other: vectors[1 - at], value: 1 + below(2 * LENGTH), device, own },
        options: { device, timeoutMs: below(8) === 0 ? 0 : undefined },
        form: (call) => (isBlocking ? call : (`${call}Async` as never)),
      });
    });
    const gate = isGated ? pick(vectors).view(0, 1).lease('write') : undefined;
    const pending = calls.map(endingOf);
    gate?.release();
    await Promise.allSettled(pending);
    const ended = await Promise.all(pending);

    const contents = vectors.map((v) => [...v.toTypedArray()]);
    for (const v of vectors) v.dispose(); // an array that has outlasted its lease now shows the marker
    const endings = ended.map(({ error, result }, at): Ending => {
      const { finish } = calls[at];
      return { error, result: finish ? finish(result as never, error !== undefined) : result };
    });
    const seen = JSON.stringify([endings, contents]);
    const predictions = [predict(start, calls, endings, [0, 1]), predict(start, calls, endings, [1, 0])];
    if (predictions.includes(seen)) return undefined;
    return `${names.join(' beside ')} on ${JSON.stringify(start)} to give ${predictions.join(' or ')}, not ${seen}`;
  } finally {
    for (const value of owned) value.dispose();
  }
}
