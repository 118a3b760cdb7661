// A peer is another way to do the work of a row.
import type { Contender, Pace, Sampler } from '../contender.js';
import { type Trial, warmUp } from '../trial.js';

export const BARE_DRIVER = 'bare driver';
export const CUPY = 'CuPy';
export const PYTORCH = 'PyTorch';

/** Copies use pinned memory if the peer has it, unless they are `plain`. Each ends with a wait. */
export type Kind =
  | 'download'
  | 'upload'
  | 'uploadAndLaunch'
  | 'firstDownload'
  | 'plainDownload'
  | 'plainUpload'
  | 'create'
  | 'launch'
  | 'launchWithEvent'
  | 'graph'
  | 'get'
  | 'grow'
  | 'growCold'
  | 'stream';

export interface Work {
  kind: Kind;
  /** In elements. */
  length: number;
  /** For `create`, `launch` and `get`: a run makes so many calls, and gives their mean. For `grow` and `stream`: so many chunks of that length. */
  calls?: number;
}

export interface Peer {
  name: string;
  version?: string;
  kinds: Kind[];
  open(work: Work, pace: Pace): Promise<Sampler>;
  close?(): void;
}

/** A peer that is not installed. That is worth a note, and is no error. */
export class Absent extends Error {
  constructor(name: string, reason: string) {
    super(`Skipped ${name}: ${reason}`);
  }
}

// The peers' calls go straight to native code, which leaves a compiler little to warm up.
const WARM_UP_SHARE = 0.2;

/** The peers that can do this work, as contenders. */
export function doing(peers: Peer[], work: Work, suffix = ''): Contender[] {
  return peers
    .filter(({ kinds }) => kinds.includes(work.kind))
    .map((peer) => ({
      name: peer.name + suffix,
      open: (pace) => peer.open(work, { ...pace, warmUps: Math.ceil(pace.warmUps * WARM_UP_SHARE) }),
    }));
}

export type Trials = Partial<Record<Kind, (work: Work) => Trial>>;

/** A peer that runs in this thread. */
export function localPeer(name: string, trials: Trials): Peer {
  return {
    name,
    kinds: Object.keys(trials) as Kind[],
    open(work, pace) {
      const open = trials[work.kind];
      if (open === undefined) throw new Error(`${name} cannot do ${work.kind}`);
      return warmUp(open(work), pace);
    },
  };
}
