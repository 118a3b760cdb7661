// Plans the launch that multiplies tiles, for `matmul` and for `nearest`.

import type { jobs } from '../../compiler/compiler.js';
import { FIRST_CUDA } from '../../device/devices.js';
import { fail } from '../../errors/error.js';
import { gpuOf } from '../../kernel/targets.js';
import * as kernels from '../../native/generated/kernels.js';
import { encodeStruct } from '../../native/struct.js';
import { countOf } from '../../types/counting.js';
import { checkSameType } from '../../types/elements.js';
import type { Input, Shape } from '../operands.js';
import type { OperationPlan } from '../operation-plan.js';
import {
  type Bounding,
  bytesOf,
  type Description,
  isListed,
  LINE,
  type Loading,
  OPERAND_TYPES,
  type OperandType,
  type Storing,
  sharedBytesOf,
} from './description.js';
import { tileKernel } from './tile-kernel.js';
import { blocksOf, chooseTiling, type Gpu, type Problem, partLengthOf, tilingsFor } from './tilings.js';

/** The last two strides of each matrix are along m or n and k, or along m and n. Those before are along the batch. */
export interface Product {
  readonly type: OperandType;
  readonly batch: Shape;
  readonly m: number;
  readonly n: number;
  readonly k: number;
  readonly a: jobs.Elements;
  readonly b: jobs.Elements;
}

/** For the tests: the kernels of another GPU, or the one at an index among its tilings. */
export const forced: { gpu?: Gpu; tiling?: number } = {};

export const gpuFor = ({ device }: OperationPlan): Gpu | undefined =>
  device < FIRST_CUDA ? undefined : (forced.gpu ?? gpuOf(device));

export function operandType(call: string, first: Input, second: Input, secondName: string): OperandType {
  const { name } = first.layout;
  if (!OPERAND_TYPES.includes(name as OperandType))
    fail('DTYPE', `${call} takes floats, int8 or uint8, not ${name}. Use convert() first.`);
  checkSameType(second.layout, first.layout, secondName);
  return name as OperandType;
}

/** `largest` is that of one factor. */
export function checkExactSums(type: OperandType, k: number, largest = type === 'int8' ? 128 : 255): void {
  const most = Math.floor((2 ** 31 - 1) / largest ** 2);
  if (bytesOf(type) === 1 && k > most)
    fail(
      'LIMIT',
      `${type} has exact int32 sums of at most ${most} terms here, not ${k}. Convert both sides to float64.`,
    );
}

/** The batch's axes are taken from the last one on, after that of the parts of k. */
export function matrixOf({ part, origin, strides }: jobs.Elements, partStride = 0): kernels.Matrix {
  const [innerStride, outerStride, ...batchStrides] = strides.toReversed();
  return { elements: part, origin, outerStride, innerStride, batchStrides: [partStride, ...batchStrides] };
}

/** The most bytes, up to 16, to which the starts of all lines along that axis are aligned. It is 0 if those have gaps. */
function alignmentOf(plan: OperationPlan, { part, origin, strides, dtype }: jobs.Elements, axis: -1 | -2): number {
  const size = bytesOf(dtype as OperandType);
  const distances = [plan.phaseOf(part) + origin * size, ...strides.toSpliced(axis, 1).map((stride) => stride * size)];
  return strides.at(axis) === 1
    ? ([16, 8, 4, 2, 1].find((bytes) => distances.every((each) => each % bytes === 0)) as number)
    : 0;
}

function loadingOf(plan: OperationPlan, gpu: Gpu, operand: jobs.Elements, [rows, k]: Shape, mayTurn: boolean): Loading {
  const [size, [rowStride, kStride]] = [bytesOf(operand.dtype as OperandType), operand.strides.slice(-2).map(Math.abs)];
  const goesAlongK = rows === 1 || (k > 1 && kStride <= rowStride) || rowStride === 0;
  // Tensor cores take bytes only along k.
  if (!goesAlongK && (!mayTurn || size === 1)) return { isAlongK: true, unit: 16, way: 'across' };
  let unit = alignmentOf(plan, operand, goesAlongK ? -1 : -2);
  // A plain load cannot stop at the end of a line.
  while (gpu.capability < 80 && unit > size && ((goesAlongK ? k : rows) * size) % unit !== 0) unit /= 2;
  if (unit < 4) return { isAlongK: goesAlongK, unit: Math.max(size, 4), way: 'along' };
  return { isAlongK: goesAlongK, unit, way: gpu.capability < 80 ? 'whole' : 'async' };
}

/** One launch, whose kernel is chosen first, since that decides whether k is cut into parts. */
export class Multiplication {
  readonly parts: number;
  readonly #plan: OperationPlan;
  readonly #product: Product;
  readonly #partLength: number;
  readonly #kernel: Omit<Description, 'ending' | 'batchRank'> | undefined;

  /** Of a product that is stored, it does not matter yet where that goes. */
  constructor(plan: OperationPlan, product: Product, bounding?: Bounding) {
    const [{ type, m, n, k, a, b }, count, gpu] = [product, countOf(product.batch), gpuFor(plan)];
    this.#plan = plan;
    this.#product = product;
    if (gpu) {
      const loadings = (tile?: { m: number; n: number }): Loading[] =>
        [a, b].map((operand, side) =>
          loadingOf(
            plan,
            gpu,
            operand,
            [[m, n][side], k],
            !bounding && (!tile || [tile.m, tile.n][side] * bytesOf(type) >= LINE),
          ),
        );
      const ending = bounding ?? {
        kind: 'store',
        targetType: type,
        biasType: undefined,
        isTransposed: false,
        width: 1,
      };
      const isRagged = loadings().some(({ way }, side) => (way === 'along' || way === 'across') && [m, n][side] > 32);
      const problem: Problem = { type, m, n, k, count, ending, isRagged, isAlongN: !loadings()[1].isAlongK };
      const all = tilingsFor(problem, gpu);
      const [tiling, partLength] = chooseTiling(
        problem,
        gpu,
        forced.tiling === undefined ? all : [all[forced.tiling % all.length]],
      );
      const [first, second] = loadings(tiling);
      const loaders = first.way === 'async' && second.way === 'async' ? tiling.loaders : 0;
      const architecture = gpu.capability >= 90 ? 90 : gpu.capability >= 80 ? 80 : 50;
      this.#kernel = { ...tiling, loaders, architecture, type, a: first, b: second };
      this.#partLength = partLength;
    } else {
      // A few sums of a long k would keep only one core busy.
      const isNarrow = !bounding && m * n * count <= 2 ** 14;
      this.#partLength = partLengthOf(product, isNarrow ? Math.min(Math.ceil(k / 2 ** 14), 64) : 1);
    }
    this.parts = Math.ceil(k / this.#partLength);
  }

  /** With several parts, the target has a first axis for those. */
  store(target: jobs.Elements, bias: jobs.Elements | undefined): void {
    const [{ m, n }, size] = [this.#product, bytesOf(target.dtype as OperandType)];
    const [rowStride, columnStride] = target.strides.slice(-2).map(Math.abs);
    const isTransposed = m > 1 && (n === 1 || rowStride < columnStride);
    const aligned = alignmentOf(this.#plan, target, isTransposed ? -2 : -1);
    const width = [8, 4, 2].find((each) => each * size <= aligned && (isTransposed ? m : n) % each === 0) ?? 1;
    const [targetType, biasType] = [target.dtype, bias?.dtype] as [Storing['targetType'], Storing['biasType']];
    const [partStride, ...strides] = this.parts > 1 ? target.strides : [0, ...target.strides];
    this.launch(
      { kind: 'store', targetType, biasType, isTransposed, width },
      {
        ...{ target: matrixOf({ ...target, strides }, partStride), targetType: kernels.TYPE_CODES[targetType] },
        ...(bias && { bias: matrixOf(bias), biasType: kernels.TYPE_CODES[bias.dtype] }),
      },
    );
  }

  launch(ending: Storing | Bounding, further: kernels.ProductParams): void {
    const [plan, { type, batch, m, n, k, a, b }, partLength, { parts }] = [
      this.#plan,
      this.#product,
      this.#partLength,
      this,
    ];
    const [first, second] = [a, b].map((operand) => matrixOf(operand, partLength * (operand.strides.at(-1) as number)));
    const params = {
      ...{ a: first, b: second, m, n, k, partLength: Math.min(partLength, k), batch: [parts, ...batch.toReversed()] },
      ...{ type: kernels.TYPE_CODES[type], ...further },
    };
    const count = countOf(batch) * parts;
    plan.cost += (countOf(batch) * m * n * k) / 8;
    if (!this.#kernel) {
      plan.launch('product', kernels.ProductParams, params, 1);
      return;
    }
    const description: Description = { ...this.#kernel, batchRank: count > 1 ? batch.length + 1 : 0, ending };
    const blocks = blocksOf({ m, n, k, count: countOf(batch) }, description, partLength);
    if (blocks >= 2 ** 31)
      fail('LIMIT', `the product has ${blocks} tiles, and a GPU takes fewer than 2³¹. Divide the batch.`);
    plan.planner.add({
      ...encodeStruct(kernels.ProductParams, params),
      key: JSON.stringify(description),
      generate: () => tileKernel(description),
      numbers: [],
      blocks: isListed(description)
        ? Math.min(blocks, (gpuFor(plan) as Gpu).multiprocessors * description.blocksAtOnce)
        : blocks,
      threads: description.threads + description.loaders,
      sharedBytes: sharedBytesOf(description),
      cost: 0,
    });
  }
}
