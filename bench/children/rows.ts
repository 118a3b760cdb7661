// Runs uvec's contender of each published row, step by step, for beside/rows.ts.
import { type Device, synchronize, trim } from 'uvec';
import { isSelected, type Pace, type Row, type Sampler, type Setting } from '../benchmark.js';
import { BENCHMARKS } from '../benchmarks/index.js';
import type { Heading } from '../beside/rows.js';
import { collectGarbage } from '../garbage.js';
import { answerRequests } from '../peers/request.js';

let device: Device = 'cpu';
let rows: AsyncGenerator<Row> | undefined;
let row: Row | undefined;
let sampler: Sampler | undefined;

async function* rowsOf(id: string, setting: Setting): AsyncGenerator<Row> {
  for await (const each of BENCHMARKS.find((benchmark) => benchmark.id === id)?.rows(setting, []) ?? [])
    if (isSelected(each.title, setting)) yield each;
}

await answerRequests({
  begin({ id, setting }: { id: string; setting: Setting }) {
    device = setting.device;
    rows = rowsOf(id, setting);
  },
  async next(): Promise<Heading | undefined> {
    row = (await rows?.next())?.value;
    return row && { part: row.part, title: row.title, pace: row.pace, unit: row.unit, bytes: row.bytes };
  },
  async open(pace: Pace) {
    sampler = await row?.contenders[0].open(pace);
  },
  sample: () => sampler?.sample(),
  async close() {
    const closing = sampler;
    sampler = undefined;
    await closing?.close();
  },
  /** The other build needs memory too. */
  async end() {
    await rows?.return(undefined);
    collectGarbage();
    for (const each of [device, 'cpu'] as const) trim(each);
  },
  release: () => synchronize(device),
});
