// Contenders take turns, so that whatever drifts during the run affects all alike.
import type { Contender, Pace, Sampler } from './benchmark.js';
import type { Figure } from './report.js';
import { quantile } from './statistics.js';

interface Entry {
  name: string;
  sampler?: Sampler;
  samples: number[];
  failed: boolean;
}

/** A contender that throws is reported to `onError` and has no figure. The others go on. */
export async function measure(
  contenders: Contender[],
  pace: Pace,
  onError: (name: string, error: unknown) => void,
): Promise<Figure[]> {
  const entries = contenders.map(({ name }): Entry => ({ name, samples: [], failed: false }));

  async function attempt(entry: Entry, step: () => unknown): Promise<void> {
    try {
      await step();
    } catch (error) {
      entry.failed = true;
      onError(entry.name, error);
    }
  }

  for (const [i, entry] of entries.entries()) {
    await attempt(entry, async () => {
      entry.sampler = await contenders[i].open(pace);
    });
  }
  const deadline = performance.now() + (pace.budgetMs ?? Infinity);
  for (let round = 0; round < pace.rounds; round++) {
    if (round > 0 && round % 2 === 0 && performance.now() > deadline) break;
    for (let turn = 0; turn < entries.length; turn++) {
      const entry = entries[(round + turn) % entries.length];
      const { sampler, samples, failed } = entry;
      if (sampler && !failed) await attempt(entry, async () => samples.push(await sampler.sample()));
    }
  }
  for (const entry of entries) await attempt(entry, () => entry.sampler?.close());
  return entries.filter(({ failed }) => !failed).map(summarize);
}

function summarize({ name, samples }: Entry): Figure {
  const at = (share: number): number => Number(quantile(samples, share).toPrecision(5));
  return { name, median: at(0.5), quartiles: [at(0.25), at(0.75)], worst: at(1) };
}
