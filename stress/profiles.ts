// The named mixes of operations, and the conditions that each runs under.
export interface Profile {
  readonly summary: string;
  /** How many elements of a shared vector each entry of the ledger stands for. */
  readonly blockLength: number;
  /** How many of the shared vectors are used. */
  readonly vectors: number;
  /** How many blocking operations a worker runs, and whether async ones follow, before it starts over. */
  turn(thread: number): { blocking: number; async: boolean };
  /** The last GPU has a spill limit that holds this many shared vectors, from start to end. */
  readonly roomForVectors?: number;
  /** Added to every copy on an emulated GPU, so that writers come between. */
  readonly copyDelayMs?: number;
  /** The last emulated GPU is lost again and again, and pinning is refused. */
  readonly losesDevices?: boolean;
  /** The vectors are published, each worker has a process that borrows them, and those are killed instead of threads. */
  readonly lends?: boolean;
}

const TABLE = {
  mixed: {
    summary: 'every kind of operation on short vectors',
    blockLength: 1,
    vectors: 16,
    turn: () => ({ blocking: 1000, async: true }),
  },
  large: {
    summary: 'async calls on vectors of 4 MiB, under a spill limit that holds two',
    blockLength: 8192,
    vectors: 8,
    turn: (thread) => ({ blocking: thread % 4 === 3 ? 1 : 0, async: true }),
    roomForVectors: 2,
    copyDelayMs: 1,
  },
  writers: {
    summary: 'three workers in four write without a pause, and the others make async calls',
    blockLength: 2048,
    vectors: 2,
    turn: (thread) => (thread % 4 === 0 ? { blocking: 0, async: true } : { blocking: 20, async: false }),
    copyDelayMs: 2,
  },
  losses: {
    summary: 'lost devices, refused pinning and keepOn',
    blockLength: 2048,
    vectors: 8,
    turn: () => ({ blocking: 3, async: true }),
    losesDevices: true,
  },
  pool: {
    summary: 'tasks of a UVecPool, and files of every format',
    blockLength: 512,
    vectors: 8,
    turn: () => ({ blocking: 2, async: true }),
  },
  borrowers: {
    summary: 'other processes borrow the vectors, and are killed with SIGKILL',
    blockLength: 512,
    vectors: 4,
    turn: () => ({ blocking: 1, async: true }),
    lends: true,
  },
} satisfies Record<string, Profile>;

export type ProfileName = keyof typeof TABLE;
export const PROFILES: Readonly<Record<ProfileName, Profile>> = TABLE;
