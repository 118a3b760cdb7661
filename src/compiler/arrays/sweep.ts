// One launch of an array kernel, as it is planned: its axes, its schedule, its arguments and its description.
import { countOf, MOST_BLOCKS } from '../../types/counting.js';
import { blocksOf } from '../grid.js';
import { bytesOf } from '../ir/ir.js';
import { type Argument, Arguments, type Size } from './arguments.js';
import { type Axes, type Axis, arrange, continues, inTiles, isOperand, leaderOf, type Operand } from './axes.js';
import type { Description, OperandDescription, Term } from './description.js';
import { generate, type Recipe } from './generate.js';
import { type Elements, type Planner, type Shape, type Source, sourcesIn } from './job.js';
import { LARGEST_BLOCK, type Purpose, placesIn, type Schedule, scheduleOf } from './schedule.js';

export interface Job {
  readonly shape: Shape;
  readonly purpose: Purpose;
  /** What the kernel reads and writes, by the names that its recipe uses. */
  readonly sources: Readonly<Record<string, Source | undefined>>;
  /** By default all axes are. */
  readonly isWalked?: (axis: number) => boolean;
  /** The walk follows its memory. By default that is the largest operand, and with `null` it is in row-major order. */
  readonly leader?: Operand | null;
  /** About how many instructions the recipe adds for each place. */
  readonly weight?: number;
}

/** The places along the last axis and in all, for a GPU and for the CPU. */
const TILES = { gpu: [16, 1024], cpu: [64, 4096] } as const;

/** A table has room for a useful share of a vector of this size at most. Blocks that have one are large. */
const MOST_COLLECTED_BYTES = 2 ** 20;

export class Sweep {
  readonly args = new Arguments();
  readonly outputs: number;
  readonly length: number;
  schedule: Schedule;
  readonly #planner: Planner;
  readonly #job: Job;
  readonly #sources: readonly Source[];
  readonly #operands: readonly Operand[];
  readonly #axes: Axes;
  readonly #weight: number;

  /** The shape must not be empty. */
  constructor(planner: Planner, job: Job) {
    const { shape, purpose, sources, isWalked = () => true, weight = 0 } = job;
    const isOnCpu = planner.target === 'cpu';
    this.#planner = planner;
    this.#job = job;
    this.#sources = [...sourcesIn(Object.values(sources).filter((source) => source !== undefined))];
    const operands = this.#sources.filter(isOperand);
    this.#operands = operands;
    const axes = arrange(
      shape,
      operands,
      isWalked,
      job.leader === null ? undefined : (job.leader ?? leaderOf(shape, ...operands)),
    );
    const [width, area] = TILES[isOnCpu ? 'cpu' : 'gpu'];
    this.#axes = purpose === 'map' ? inTiles(axes, operands, width, area) : axes;
    this.#weight = this.#sources.reduce((sum, each) => sum + (each.kind === 'call' ? each.fn.weight : 1), weight);
    this.schedule = scheduleOf(isOnCpu, this.#axes, operands, purpose, this.#weight);
    [this.outputs, this.length] = [placesIn(this.#axes.kept), placesIn(this.#axes.walked)];
  }

  get parts(): number {
    return Math.ceil(this.length / this.schedule.partLength);
  }

  /** Adds the launch to the plan. A GPU's blocks collect their updates of the operand named `collected` if that pays. */
  add<Details>(recipe: Recipe<Details>, details: Details, collected?: string): void {
    const target = collected === undefined ? undefined : (this.#job.sources[collected] as Elements);
    if (target && this.schedule.team === 'threads' && target.part.end - target.part.begin <= MOST_COLLECTED_BYTES) {
      const partLength = (this.schedule.partLength * LARGEST_BLOCK) / this.schedule.threads;
      this.schedule = { ...this.schedule, threads: LARGEST_BLOCK, members: LARGEST_BLOCK, partLength };
    }
    const [{ args, outputs, parts }, planner] = [this, this.#planner];
    const { team, threads, members } = this.schedule;
    const blocksPerPart = Math.ceil((outputs * members) / threads);
    const described = this.#describe(blocksPerPart);
    const calls = parts * (team === 'threads' ? blocksPerPart : outputs);
    args.size(calls);
    const description = { ...described, isWide: args.isWide };
    const bytes = args.bytes;
    const spanOf = (operand: Operand): Argument => described.operands[this.#operands.indexOf(operand)].span as Argument;
    const tables = target ? [{ place: spanOf(target).at, bytes: Math.max(bytesOf(target.dtype), 4) }] : [];
    const layout = { groupSize: threads, sharedBytes: 0, tables };
    const limits = { ...planner.limits, maxBlockThreads: threads };
    const grid = team === 'threads' && target ? blocksOf(layout, new DataView(bytes.buffer), calls, limits) : undefined;
    const hasLoop = this.#sources.some((source) => source.kind === 'call' && source.fn.hasLoop);
    planner.add({
      key: JSON.stringify([recipe.name, details, description]),
      generate: () => generate(recipe, details, description, bytes.length, planner.readMathPtx),
      ...{ args: bytes, slots: args.slots, numbers: args.numbers, threads },
      blocks: grid?.blocks ?? (team === 'threads' ? Math.min(calls, MOST_BLOCKS) : 1),
      sharedBytes: grid?.privateBytes ?? 0,
      cost: hasLoop ? Infinity : countOf(this.#job.shape) * Math.min(this.#weight, 1000),
    });
  }

  #describe(blocksPerPart: number): Omit<Description, 'isWide'> {
    const [{ args, outputs, length }, { kept, walked, bounds }] = [this, this.#axes];
    const { members, partLength, ...schedule } = this.schedule;
    const { purpose, sources } = this.#job;
    const isReduction = purpose === 'reduction' || purpose === 'row' || purpose === 'scan';
    const divisors = (axes: readonly Axis[]): Size[] => axes.slice(1).map(({ size }) => args.divisor(size));
    const perOutput = (count: number): Size => (kept.length > 0 ? args.divisor(count) : 1);
    const indices = new Map(this.#sources.map((source, at) => [source, at]));
    const termOf = (source: Source): Term => {
      if (isOperand(source))
        return {
          kind: 'operand',
          dtype: source.kind === 'elements' ? source.dtype : undefined,
          operand: this.#operands.indexOf(source),
        };
      if (source.kind === 'given') return { kind: 'given', dtype: source.dtype, place: args.given(source.index) };
      return { ...source, inputs: source.inputs.map((input) => indices.get(input) as number) };
    };
    return {
      ...schedule,
      keepsToRows: schedule.keepsToRows && (schedule.team === 'lane' || walked.length > 1),
      target: this.#planner.target,
      kept: divisors(kept),
      walked: divisors(walked),
      outputs: perOutput(outputs),
      length: args.size(length),
      split:
        isReduction && this.parts === 1
          ? undefined
          : { partLength: args.size(partLength), blocksPerPart: perOutput(blocksPerPart) },
      memberBits: isReduction && schedule.team === 'threads' ? args.size(Math.log2(members)) : Math.log2(members),
      hasTail: purpose !== 'scan' && schedule.pack > 1 && walked.length === 1 && kept.length === 0,
      bounds: bounds.map((bound) => args.size(bound)),
      operands: walked[0].strides.map((_, at) => this.#describeOperand(at)),
      terms: this.#sources.map(termOf),
      names: Object.fromEntries(
        Object.entries(sources).flatMap(([name, source]) => (source ? [[name, indices.get(source) as number]] : [])),
      ),
    };
  }

  /** Those after the job's own are the coordinates of tiles. */
  #describeOperand(at: number): OperandDescription {
    const [{ args }, { kept, walked }, { pack }] = [this, this.#axes, this.schedule];
    const operand: Operand | undefined = this.#operands[at];
    const stridesAlong = (axes: readonly Axis[]): Size[] => {
      const isEven = axes.every((axis, index) => index === 0 || continues(axes[index - 1], axis, at));
      return (isEven ? axes.slice(-1) : axes).map(({ strides }) => args.step(strides[at]));
    };
    const common = { origin: args.step(operand?.origin ?? 0), kept: stridesAlong(kept), walked: stridesAlong(walked) };
    if (operand?.kind !== 'elements') return { ...common, isPacked: false };
    const [{ dtype, part, origin, shiftedBy }, all] = [operand, [...kept, ...walked].map(({ strides }) => strides[at])];
    const isPacked =
      pack > 1 &&
      all[all.length - 1] === 1 &&
      [...all.slice(0, -1), shiftedBy ?? 0].every((stride) => stride % pack === 0) &&
      (this.#planner.phaseOf(part) / bytesOf(dtype) + origin) % pack === 0;
    return { ...common, span: args.span(part, dtype), dtype, isPacked };
  }
}
