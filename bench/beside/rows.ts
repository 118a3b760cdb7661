// The published rows under two builds. Each build's process walks through the same benchmark, a row at a time.
import { join } from 'node:path';
import type { Benchmark, Contender, Row, Setting } from '../benchmark.js';
import { closeAll, Server } from '../peers/server.js';
import { type Plan, runBenchmarks } from '../run.js';
import type { Comparison } from './compare.js';

export type Heading = Pick<Row, 'part' | 'title' | 'pace' | 'unit' | 'bytes'>;

const PATIENCE_MS = 90_000;
const FIRST_PACE = { rounds: 22, budgetMs: 400 };
const FURTHER_PACE = { rounds: 100, budgetMs: 2000 };
/** These spend seconds on the host to set up, so both builds do that at once. On a GPU they would hold each other up. */
const SLOW_SET_UP = ['tensors', 'files', 'streaming'];

function underBoth({ id, needs }: Benchmark, servers: Server[], pace: typeof FIRST_PACE, deadline: number): Benchmark {
  async function callBoth<Result>(call: string, message = {}, atOnce = needs === 'host' || SLOW_SET_UP.includes(id)) {
    const answers: Promise<Result>[] = [];
    for (const server of servers) {
      answers.push(server.call<Result>(call, message));
      if (!atOnce) await Promise.allSettled(answers);
    }
    await Promise.allSettled(answers);
    return answers;
  }

  function rowOf(heading: Heading): Row {
    let opened: Promise<Promise<void>[]> | undefined;
    let closed: Promise<Promise<void>[]> | undefined;
    const contenders = servers.map(
      (server, at): Contender => ({
        name: server.name,
        async open(pace) {
          opened ??= callBoth('open', pace);
          await (await opened)[at];
          return {
            sample: () => server.call<number>('sample'),
            async close() {
              closed ??= callBoth('close', {}, true);
              await (await closed)[at];
            },
          };
        },
      }),
    );
    // A count of bytes hardly varies, and some take seconds to find.
    return { ...heading, contenders, pace: { ...heading.pace, ...(heading.unit === 'bytes' ? { rounds: 1 } : pace) } };
  }

  return {
    id,
    needs,
    async *rows({ device, tiny, title, titles, cold, inOrder }) {
      const setting: Setting = { device, tiny, title, titles, cold, inOrder, alone: true };
      if (performance.now() > deadline) return;
      try {
        await Promise.all(await callBoth('begin', { id, setting }, true));
        while (performance.now() < deadline) {
          const [heading] = await Promise.all(await callBoth<Heading | undefined>('next'));
          if (heading === undefined) break;
          yield rowOf(heading);
        }
      } finally {
        await callBoth('end', {}, true);
      }
    },
  };
}

export function rowsComparison(plan: Plan): Comparison {
  return {
    tiny: plan.tiny,
    seconds: 240,
    async pass(builds, again) {
      const servers = builds.map(({ name, root }) => {
        const args = [join(root, 'dist/bench/children/rows.js')];
        return new Server({ name, command: process.execPath, args }, () => PATIENCE_MS);
      });
      const benchmarks = plan.benchmarks
        .filter(({ id }) => again?.results.some((result) => result.id.split('/')[0] === id) ?? true)
        .map((each) => underBoth(each, servers, again ? FURTHER_PACE : FIRST_PACE, again?.deadline ?? Infinity));
      const titles = again?.results.map(({ title }) => title);
      return runBenchmarks({ ...plan, benchmarks, titles }).finally(() => closeAll(servers));
    },
  };
}
