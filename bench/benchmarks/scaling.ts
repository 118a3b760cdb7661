// The cost of operations among many vectors or extents, and among a tenth as many. Each number has its own process.
import { fileURLToPath } from 'node:url';
import type { Benchmark, Contender, Pace } from '../benchmark.js';
import type { Operation, PopulationKind } from '../children/populations.js';
import type { Request } from '../children/scaling.js';
import { type Program, startProgram } from '../peers/program.js';
import { request } from '../peers/request.js';
import { median } from '../statistics.js';

const CHILD = fileURLToPath(new URL('../children/scaling.js', import.meta.url));
const TENTH = 'a tenth as many';
const PACE: Pace = { warmUps: 30, skipped: 3, kept: 5, rounds: 7 };
// For the rows whose runs take far longer.
const BRIEF_PACE: Pace = { warmUps: 4, skipped: 0, kept: 1, rounds: 7 };

function contender(name: string, program: Program, operation: Operation, uniform: boolean): Contender {
  const repeat = (runs: number): Promise<number[]> => request(program, { operation, uniform, runs } satisfies Request);
  return {
    name,
    async open({ warmUps, skipped, kept }) {
      await repeat(warmUps);
      return { sample: async () => median((await repeat(skipped + kept)).slice(skipped)), close() {} };
    },
  };
}

function scaling(kind: PopulationKind, count: number, among: string, operations: Operation[]): Benchmark {
  return {
    id: kind,
    needs: 'host',
    async *rows({ tiny }) {
      const most = tiny ? 400 : count;
      const [many, fewer] = [most, most / 10].map((size) =>
        startProgram(process.execPath, [CHILD, kind, String(size), tiny ? '10' : '500'], `memory for ${size} ${kind}`),
      );
      try {
        for (const uniform of [false, true]) {
          for (const operation of operations) {
            if (uniform && operation === 'create') continue;
            yield {
              part: uniform ? `${operation}-uniform` : operation,
              title: `${operation === 'create' ? 'create and dispose' : operation} among ${among}${uniform ? ', spread over all' : ''}`,
              contenders: [contender('uvec', many, operation, uniform), contender(TENTH, fewer, operation, uniform)],
              pace: uniform || operation === 'transfer' ? BRIEF_PACE : PACE,
              // Spread over all, the CPU's cache misses grow with the number, whatever the library does.
              target: uniform ? undefined : { kind: 'growth', bound: 1.5, against: [TENTH] },
            };
          }
        }
      } finally {
        many.kill();
        fewer.kill();
      }
    },
  };
}

const ON_HOST: Operation[] = ['read', 'write', 'get', 'fill'];

export const manyVectors: Benchmark = scaling('vectors', 1_000_000, 'a million live vectors', ['create', ...ON_HOST]);
export const manyExtents: Benchmark = scaling('extents', 100_000, '100,000 extents', [...ON_HOST, 'transfer']);
