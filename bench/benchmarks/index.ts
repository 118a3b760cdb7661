import type { Benchmark } from '../benchmark.js';
import { ARRAYS } from './arrays.js';
import { asyncRead } from './async-read.js';
import { create, get, launch } from './calls.js';
import { firstRead, stall } from './cold-read.js';
import { contendedFill, contention } from './contention.js';
import { eachKernels } from './each.js';
import { eachOnCpu } from './each-cpu.js';
import { loopsOnGpu } from './each-gpu-loops.js';
import { realJobs, sharedUpdates } from './each-jobs.js';
import { loadingAndSaving } from './files.js';
import { firstImport, idleOverhead } from './footprint.js';
import { hostAccess } from './host-access.js';
import { betweenProcesses } from './ipc.js';
import { launchingWorkers } from './launching-workers.js';
import { firstLaunches, heatJob, mnistJob } from './new-process.js';
import { opsOnGpu } from './ops.js';
import { opsOnCpu } from './ops-cpu.js';
import { growth, sparseUse, streaming } from './paging.js';
import { pipeline } from './pipeline.js';
import { plainDownload, plainUpload } from './plain-arrays.js';
import { PRODUCTS } from './products.js';
import { wholePrograms } from './programs.js';
import { awaiting, graph, ownStream } from './queues.js';
import { racingRead } from './racing-read.js';
import { rangesOnCpu, rangesOnGpu } from './ranges.js';
import { readingThreads } from './reading-threads.js';
import { recovery } from './recovery.js';
import { manyExtents, manyVectors } from './scaling.js';
import { scatteredRows } from './scattered-rows.js';
import { smallOps } from './small-ops.js';
import { tensorsOnCpu, tensorsOnGpu } from './tensors.js';
import { TRANSFERS } from './transfers.js';

export const BENCHMARKS: Benchmark[] = [
  ...TRANSFERS,
  racingRead,
  firstRead,
  plainDownload,
  plainUpload,
  create,
  launch,
  firstLaunches,
  graph,
  ownStream,
  awaiting,
  get,
  stall, // before the other async work, so that it includes the first use of that
  asyncRead,
  scatteredRows,
  pipeline,
  sparseUse,
  growth,
  streaming,
  launchingWorkers,
  contention,
  contendedFill,
  mnistJob,
  heatJob,
  manyVectors,
  manyExtents,
  idleOverhead,
  hostAccess,
  readingThreads,
  firstImport,
  recovery,
  rangesOnGpu,
  rangesOnCpu,
  tensorsOnGpu,
  tensorsOnCpu,
  eachKernels,
  loopsOnGpu,
  sharedUpdates,
  realJobs,
  eachOnCpu,
  opsOnGpu,
  smallOps,
  opsOnCpu,
  ...ARRAYS,
  ...PRODUCTS,
  wholePrograms,
  betweenProcesses,
  loadingAndSaving,
];
