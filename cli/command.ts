/** A subcommand of `uvec`. */
export interface Command {
  /** Returns the exit code. */
  run(args: string[]): Promise<number>;
}

export const EXIT = { clean: 0, failed: 1, unusable: 2 } as const;
