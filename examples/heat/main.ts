// Steps the heat equation with a graph, while a worker saves frames as PNG files. The result is checked on the CPU.
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { defaultDevice, record, UVec } from 'uvec';
import { UVecPool } from 'uvec/piscina';
import { parseOptions } from './options.js';
import { BLOCK, diffuse, diffuseOnCpu, initialPlate, RATE } from './plate.js';

/** A GPU rounds after each operation in `float32`, and JavaScript only once for each cell. */
const TOLERANCE = 1e-4;
/** The simulation waits when the worker is this far behind, which bounds the memory of the copies. */
const MOST_UNSAVED_FRAMES = 4;

const { size, frames, steps, out, check } = parseOptions();
mkdirSync(out, { recursive: true });
const pool = new UVecPool<typeof import('../../workers/heat.js')>({
  filename: new URL('../../workers/heat.js', import.meta.url).href,
  minThreads: 1,
  maxThreads: 1,
});

const device = defaultDevice();
const plate = UVec.from(initialPlate(size), { device });
const spare = UVec.uninitialized('float32', size * size, { device });
const shape = { grid: [Math.ceil(size / BLOCK[0]), Math.ceil(size / BLOCK[1])], block: BLOCK } as const;
const twoSteps = record(device, () => {
  diffuse.launch({ from: plate, to: spare, size, rate: RATE }, shape);
  diffuse.launch({ from: spare, to: plate, size, rate: RATE }, shape);
});

const saved: Promise<void>[] = [];
for (let frame = 0; frame < frames; frame++) {
  await twoSteps.runAsync({ times: steps / 2 });
  // The copy is queued on the device, behind the steps. The worker downloads it while the next steps run.
  const copy = await plate.cloneAsync();
  const file = join(out, `frame-${String(frame).padStart(4, '0')}.png`);
  saved.push(pool.run({ plate: copy, size, file }).finally(() => copy.dispose()));
  await saved[frame - MOST_UNSAVED_FRAMES];
}
await Promise.all(saved);
await pool.close();

const result = plate.toTypedArray();
const mean = result.reduce((sum, cell) => sum + cell) / result.length;
console.log(`${frames * steps} steps of ${size} x ${size} cells on ${device}, and ${frames} frames in ${out}`);
console.log(`The mean temperature is ${mean.toFixed(4)}`);

if (check) {
  let [expected, next]: Float32Array[] = [initialPlate(size), new Float32Array(size * size)];
  for (let step = 0; step < frames * steps; step++) {
    diffuseOnCpu(expected, next, size, RATE);
    [expected, next] = [next, expected];
  }
  const worst = result.reduce((most, cell, at) => Math.max(most, Math.abs(cell - expected[at])), 0);
  console.log(
    `It ${worst <= TOLERANCE ? 'agrees' : 'DISAGREES'} with the CPU: the largest difference is ${worst.toExponential(1)}`,
  );
  if (!(worst <= TOLERANCE)) process.exitCode = 1;
}
