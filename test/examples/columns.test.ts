import { spawnSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Int64, Table, TimestampNanosecond, tableToIPC, vectorFromArray } from 'apache-arrow';
import { expect, test } from 'vitest';
import { meansByHour } from '../../dist/examples/columns/by-hour.js';
import { madeUpTrips } from '../../dist/examples/columns/trips.js';
import { allDevices } from '../support/devices.js';
import { scratchFolder } from '../support/npy.js';

const MAIN = fileURLToPath(new URL('../../dist/examples/columns/main.js', import.meta.url));
const folder = scratchFolder();
const [file, out] = [join(folder, 'orders.arrow'), join(folder, 'chart.svg')];

test.each(allDevices)('the means on %s are those of a plain loop over the rows', (device) => {
  const table = madeUpTrips(20_000);
  const groups = Array.from({ length: 24 }, () => [] as number[]);
  for (const { pickup, fare } of table)
    if (pickup !== null && fare !== null && fare >= 5) groups[new Date(pickup).getUTCHours()].push(fare);
  const { counts, means } = meansByHour(table, { time: 'pickup', value: 'fare', least: 5 }, device);
  expect([...counts]).toEqual(groups.map((fares) => fares.length));
  expect([...means]).toEqual(groups.map((fares) => expect.closeTo(fares.reduce((a, b) => a + b) / fares.length, 9)));
});

function run(...flags: string[]) {
  const times = ['1969-12-31T23:30Z', '2026-03-01T23:00Z', '2026-03-01T04:59Z', '2026-03-01T04:00Z'].map(Date.parse);
  const columns = {
    at: vectorFromArray([...times, null], new TimestampNanosecond()),
    '<items>': vectorFromArray([10n, 20n, 7n, null, 99n], new Int64()),
  };
  writeFileSync(file, tableToIPC(new Table(columns), 'file'));
  return spawnSync(process.execPath, [MAIN, `--file=${file}`, `--out=${out}`, ...flags], { encoding: 'utf8' });
}

test('a file gets a bar for each hour that has rows, also before 1970', () => {
  const { stdout, stderr } = run('--time=at', '--value=<items>');
  expect(stdout, stderr).toContain('3 of 5 rows');
  const chart = readFileSync(out, 'utf8');
  const bars = [...chart.matchAll(/"\/><text[^>]*>([\d.]+)<\/text><text[^>]*>(\d+)</g)];
  expect(bars.map(([, mean, hour]) => ({ hour: +hour, mean: +mean }))).toEqual([
    { hour: 4, mean: 7 },
    { hour: 23, mean: 15 },
  ]);
  expect(chart).toContain('Mean &#60;items&#62; by hour of at');
});

test('a missing column is named beside those that there are', () => {
  const { status, stderr } = run();
  expect(stderr).toMatch(/no column 'pickup' of timestamps. Its columns are at \(Timestamp/);
  expect(status).toBe(2);
});
