// A PyTorch function in another process fills a vector, and Node reads it. Nothing is copied between the two.
import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { defaultDevice, UVec } from 'uvec';
import { publish } from 'uvec/ipc';
import { argMax } from 'uvec/ops';

const [ROWS, CLASSES] = [1000, 10];
// This module runs from dist/, and the script is not copied there.
const SCRIPT = fileURLToPath(new URL('../../../examples/pytorch/classify.py', import.meta.url));
const PYTHONPATH = dirname(createRequire(import.meta.url).resolve('uvec/python/uvec_client.py'));

const device = defaultDevice();
// Row n is largest in column n % CLASSES.
const values = Float32Array.from({ length: ROWS * CLASSES }, (_, i) =>
  i % CLASSES === Math.floor(i / CLASSES) % CLASSES ? 3 : 1,
);
const logits = UVec.from(values, { device });
const probabilities = UVec.zeros('float32', logits.length, { device }).tensor([ROWS, CLASSES]);

const folder = mkdtempSync(join(tmpdir(), 'uvec-pytorch-'));
const server = await publish(join(folder, 'vectors.sock'), {
  logits: logits.readonly().tensor([ROWS, CLASSES]),
  probabilities,
});
try {
  await promisify(execFile)('python3', ['-B', SCRIPT, server.path, device], { env: { ...process.env, PYTHONPATH } });
  const classes = argMax(probabilities, { axis: 1 }).toTypedArray();
  const right = classes.filter((found, row) => found === row % CLASSES).length;
  console.log(
    `On ${device}, ${right} of ${ROWS} rows have the right class, with probability ${probabilities.get(0, 0).toFixed(3)}`,
  );
  if (right !== ROWS) process.exitCode = 1;
} catch (error) {
  console.error(`This example needs python3 with PyTorch. ${(error as Error).message}`);
  process.exitCode = 2;
} finally {
  await server.close();
  rmSync(folder, { recursive: true });
}
