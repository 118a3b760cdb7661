// What a run gives, and what its JSON holds.
import type { Target } from './benchmark.js';

export interface Figure {
  name: string;
  median: number;
  quartiles: [number, number];
  worst: number;
}

export interface Result {
  id: string;
  title: string;
  unit: 'µs' | 'bytes' | 'cores';
  bytes?: number;
  /** The subject's, then those of what it is compared with. */
  figures: Figure[];
  target?: Target;
  /** What is compared with the target's bound. */
  score?: number;
  verdict?: 'met' | 'MISSED' | 'not judged';
}

/** Of the subject's time over that of the fastest other contender. */
export interface Mean {
  area: string;
  cases: number;
  geometricMean: number;
  worst: number;
  /** Of an area of the survey: the bound of its mean, and the ids of the cases that are past their own. */
  target?: { mean?: number | undefined; casesPast: string[] };
}

export interface Report {
  machine: { device?: string; cpu: string; cores: number; node: string };
  /** Each with its version. */
  peers: string[];
  results: Result[];
  /** What was skipped or not judged, and why. */
  notes: string[];
  errors: string[];
  /** Of the survey and of a comparison with another build: one for each area, and last one for all. */
  means?: Mean[];
}
