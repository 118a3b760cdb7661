// Classifies the MNIST test digits by their nearest training digit, from a pool of threads that share one GPU.
// Nothing here copies or locks: each access says what it needs, and the data follows.
import { UVec } from 'uvec';
import { UVecPool } from 'uvec/piscina';
import { DIGITS, loadImages, loadLabels, PIXELS } from './dataset.js';
import { parseOptions } from './options.js';
import { printCopies, printPlan, printProgress, printScores } from './report.js';

const options = parseOptions();
const { device, queries, workers, chunkSize } = options;
printPlan(options);
const started = performance.now();

// These start on the host. The first kernel to read a range uploads it, once, however many threads ask.
const trainImages = loadImages('train');
const trainLabels = loadLabels('train');
const testImages = loadImages('t10k');
const testLabels = loadLabels('t10k');
// This starts on the device: for each test digit, the index of its nearest training digit.
const neighbours = UVec.uninitialized('uint32', queries, { device });

const pool = new UVecPool<typeof import('../../workers/mnist.js')>({
  filename: new URL('../../workers/mnist.js', import.meta.url).href,
  minThreads: workers,
  maxThreads: workers,
});

// The chunks do not overlap, so the workers write them side by side.
let classified = 0;
await Promise.all(
  neighbours.chunks(chunkSize).map(async (chunk) => {
    const images = testImages.view(chunk.begin * PIXELS, (chunk.begin + chunk.length) * PIXELS);
    await pool.run({ device, train: trainImages, queries: images, neighbours: chunk }, { name: 'classify' });
    classified += chunk.length;
    printProgress(classified, queries);
  }),
);

// Now every worker reads the whole result on the host. One of them downloads it.
const scores = await Promise.all(
  Array.from({ length: workers }, (_, worker) => {
    const digits = DIGITS.filter((digit) => digit % workers === worker);
    return pool.run({ digits, neighbours, trainLabels, testLabels }, { name: 'score' });
  }),
);

printScores(scores.flat(), performance.now() - started);
printCopies({ 'training images': trainImages, 'test images': testImages, result: neighbours });

await pool.close();
for (const vector of [trainImages, trainLabels, testImages, testLabels, neighbours]) vector.dispose();
