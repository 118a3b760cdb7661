// Holds a population, and answers requests to time an operation. Arguments: its kind, its size, the cells in a run.
import { createInterface } from 'node:readline';
import { Random } from '../../stress/random.js';
import { type Operation, operate, type PopulationKind, populate } from './populations.js';

export interface Request {
  operation: Operation;
  /** Other cells in each run, instead of one working set. */
  uniform: boolean;
  runs: number;
}

const [kind, count, cellsInRun] = process.argv.slice(2);
const population = populate(kind as PopulationKind, Number(count));
const random = new Random(1, 0);

function pick(): number[] {
  const indices = new Set<number>();
  while (indices.size < Number(cellsInRun)) indices.add(random.below(population.size));
  return [...indices];
}

const workingSet = pick();
let lastValue = 0;

function answer({ operation, uniform, runs }: Request): number[] {
  return Array.from({ length: runs }, () => operate(population, operation, uniform ? pick() : workingSet, ++lastValue));
}

for await (const line of createInterface({ input: process.stdin })) {
  try {
    console.log(JSON.stringify({ result: answer(JSON.parse(line)) }));
  } catch (error) {
    console.log(JSON.stringify({ error: String(error) }));
  }
}
