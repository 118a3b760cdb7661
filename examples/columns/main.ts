// Reads an Arrow table with nulls and timestamps, filters it, groups it by the hour, and draws the means as a chart.
import { readFileSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { tableFromIPC } from 'apache-arrow';
import { defaultDevice } from 'uvec';
import { meansByHour } from './by-hour.js';
import { barChart } from './chart.js';
import { madeUpTrips } from './trips.js';

const USAGE = `Usage: npm run columns -- [options]
  --file FILE   an Arrow IPC file or stream, uncompressed (default: 500,000 made-up taxi trips)
  --time NAME   its column of timestamps (default: pickup)
  --value NAME  its column of numbers (default: fare)
  --least N     rows with a smaller value are left out (default: 0)
  --out FILE    (default: columns.svg in the system's temporary folder)`;

function main(): void {
  const { file, time, value, out, help, ...flags } = parseArgs({
    options: {
      file: { type: 'string' },
      time: { type: 'string', default: 'pickup' },
      value: { type: 'string', default: 'fare' },
      least: { type: 'string', default: '0' },
      out: { type: 'string', default: join(tmpdir(), 'columns.svg') },
      help: { type: 'boolean', short: 'h' },
    },
  }).values;
  if (help) {
    console.log(USAGE);
    return;
  }
  const least = Number(flags.least);
  if (Number.isNaN(least)) throw new Error(`--least must be a number, not '${flags.least}'`);

  const table = file === undefined ? madeUpTrips(500_000) : tableFromIPC(readFileSync(file));
  const device = defaultDevice();
  const { counts, means } = meansByHour(table, { time, value, least }, device);
  writeFileSync(out, barChart(`Mean ${value} by hour of ${time}, in UTC`, [...means]));
  console.log(`${counts.reduce((a, b) => a + b)} of ${table.numRows} rows grouped on ${device}, in ${out}`);
}

try {
  main();
} catch (error) {
  console.error(`${(error as Error).message}\n\n${USAGE}`);
  process.exitCode = 2;
}
