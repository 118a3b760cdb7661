// Figures against their target.
import type { Target } from './benchmark.js';
import type { Figure } from './report.js';

/** The fastest of the figures that the target names. */
export function rivalOf(target: Target, figures: Figure[]): Figure | undefined {
  if (!('against' in target)) return undefined;
  return figures.filter(({ name }) => target.against.includes(name)).sort((a, b) => a.median - b.median)[0];
}

export function absentRivals(target: Target, figures: Figure[]): string[] {
  return 'against' in target ? target.against.filter((name) => !figures.some((figure) => figure.name === name)) : [];
}

export function scoreOf(target: Target, figures: Figure[]): number | undefined {
  const [subject] = figures;
  if (!('against' in target)) return subject[target.kind];
  const rival = rivalOf(target, figures);
  if (rival === undefined) return undefined;
  if (target.kind === 'excess') return subject.median - rival.median;
  return target.kind === 'speed' ? rival.median / subject.median : subject.median / rival.median;
}

export function meets({ kind, bound }: Target, score: number): boolean {
  if (kind === 'speed') return score >= bound;
  return kind === 'time' || kind === 'excess' ? score <= bound : score < bound;
}
