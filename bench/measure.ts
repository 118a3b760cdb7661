// Runs one benchmark. Its contenders take turns, so that whatever drifts during the run affects all alike.
import type { Benchmark, Contender, Peer, Setting, Target } from './benchmark.js';

const WARM_UP_ROUNDS = 3;

export interface Timing {
  name: string;
  medianMs: number;
  /** The first and third quartiles. */
  spreadMs: [number, number];
  samplesMs: number[];
}

export interface Result {
  name: string;
  bytes: number;
  /** uvec's, then each peer's. */
  timings: Timing[];
  /** uvec against the first peer, in the target's terms. */
  ratio: number;
  target: Target;
  met: boolean;
}

export async function measure(benchmark: Benchmark, peers: Peer[], setting: Setting, rounds: number): Promise<Result> {
  const { name, target } = benchmark;
  const contenders = [benchmark.uvec(setting), ...peers.map((peer) => benchmark.peer(peer, setting))];
  const samples = await interleave(contenders, rounds);
  for (const contender of contenders) await contender.close();

  const timings = ['uvec', ...peers.map((peer) => peer.name)].map((who, i) => summarize(who, samples[i]));
  const timeRatio = timings[0].medianMs / timings[1].medianMs;
  const ratio = target.of === 'time' ? timeRatio : 1 / timeRatio;
  const met = target.of === 'time' ? ratio <= target.ratio : ratio >= target.ratio;
  return { name, bytes: setting.length * Uint32Array.BYTES_PER_ELEMENT, timings, ratio, target, met };
}

async function interleave(contenders: Contender[], rounds: number): Promise<number[][]> {
  const samples = contenders.map((): number[] => []);
  // A new value for every sample, so that data left over from an earlier one cannot pass a check.
  let value = 0;
  for (let round = 0; round < WARM_UP_ROUNDS + rounds; round++) {
    for (let turn = 0; turn < contenders.length; turn++) {
      const i = (round + turn) % contenders.length;
      const ms = await contenders[i].sample(++value);
      if (round >= WARM_UP_ROUNDS) samples[i].push(ms);
    }
  }
  return samples;
}

function summarize(name: string, samplesMs: number[]): Timing {
  const sorted = samplesMs.toSorted((a, b) => a - b);
  const quantile = (share: number) => {
    const position = share * (sorted.length - 1);
    const below = sorted[Math.floor(position)];
    return below + (position % 1) * (sorted[Math.ceil(position)] - below);
  };
  return { name, medianMs: quantile(0.5), spreadMs: [quantile(0.25), quantile(0.75)], samplesMs };
}
