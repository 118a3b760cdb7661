// Which errors a run brings on itself.
import type { Plan } from './plan.js';

export function codeOf(error: unknown): string {
  return String((error as { code?: unknown } | undefined)?.code);
}

export function isInjected(error: unknown, plan: Plan): boolean {
  return plan.faults > 0 && ['ERR_UVEC_DRIVER', 'ERR_UVEC_OUT_OF_MEMORY'].includes(codeOf(error));
}

/** In a spell of a memory limit, all that could be spilled may be in use. */
export function isOverLimit(error: unknown): boolean {
  return codeOf(error) === 'ERR_UVEC_OUT_OF_MEMORY' && String(error).includes('setMemoryLimit');
}

export function describe(error: unknown): string {
  return error instanceof Error ? (error.stack ?? error.message) : String(error);
}

/** Calls `attempt` until it meets no injected fault. */
export async function despiteFaults<T>(plan: Plan, attempt: () => Promise<T>): Promise<T> {
  for (let left = 10_000; ; left--) {
    try {
      return await attempt();
    } catch (error) {
      if (left === 0 || !isInjected(error, plan)) throw error;
    }
  }
}
