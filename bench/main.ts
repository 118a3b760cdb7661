// Measures uvec beside its peers in one run, since only figures from the same run can be compared.
import { type Device, devices } from 'uvec';
import { hostRead } from './benchmarks/host-read.js';
import { kernelRead } from './benchmarks/kernel-read.js';
import { racingRead } from './benchmarks/racing-read.js';
import { measure, type Result } from './measure.js';
import { parseOptions } from './options.js';
import { bareDriver } from './peers/bare-driver.js';
import { memcpy } from './peers/memcpy.js';
import { formatTable } from './table.js';

const BENCHMARKS = [hostRead, kernelRead, racingRead];

const { device, mib, rounds, json } = parseOptions();

if (device === undefined) {
  const skipped = 'No GPU to measure. To try the benchmarks on the emulator, pass --device emu:0.';
  console.log(json ? JSON.stringify({ skipped, results: [] }, null, 2) : skipped);
} else {
  await run(device);
}

async function run(device: Device): Promise<void> {
  const onGpu = device.startsWith('cuda');
  const peers = onGpu ? [bareDriver] : [memcpy];
  const setting = { device, length: (mib * 2 ** 20) / Uint32Array.BYTES_PER_ELEMENT };
  const judged = onGpu && mib === 256;

  const results: Result[] = [];
  for (const benchmark of BENCHMARKS) {
    console.error(`measuring: ${benchmark.name}`);
    results.push(await measure(benchmark, peers, setting, rounds));
  }

  const deviceName = devices().find(({ id }) => id === device)?.name ?? 'emulated';
  if (json) {
    console.log(JSON.stringify({ device, deviceName, node: process.version, rounds, judged, results }, null, 2));
  } else {
    console.log(`\n${device} (${deviceName}), Node ${process.version}, ${mib} MiB, ${rounds} rounds\n`);
    console.log(formatTable(results, judged));
    if (!judged) console.log('\nThe targets are for 256 MiB on a real GPU, and do not apply to this run.');
  }
  if (judged && results.some(({ met }) => !met)) process.exitCode = 1;
}
