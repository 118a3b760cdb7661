// `scan`. Its kernels are generated, but for long rows of one type on a GPU, which a hand-written one takes in one pass.
import { checkBoolean } from '../errors/checks.js';
import { optionNames } from '../errors/options.js';
import { loadCompiler } from '../kernel/each-definition.js';
import { HOST } from '../native/device-names.js';
import { SCAN_STATE_BYTES, SCAN_TILE_BYTES, ScanParams } from '../native/generated/kernels.js';
import type { Part } from '../native/struct.js';
import type { Plan } from '../run/plan.js';
import { Geometry } from '../tensor/geometry.js';
import type { Layout } from '../types/layout.js';
import { type Definition, oneCommand } from './definition.js';
import type { Operation } from './execute.js';
import { scalarInput, scalarLayout, sumLayout } from './operands.js';
import type { OwnOptions } from './options.js';
import { overRows, type Rows } from './rows.js';

/** For types of 4 and 8 bytes. */
export function planTileScan(
  plan: Plan,
  target: Part,
  source: Part,
  { layout, rows, length }: Rows,
  isExclusive: boolean,
): void {
  const tiles = rows * Math.ceil((length * layout.size) / SCAN_TILE_BYTES);
  // The one tile of a row reads no state.
  const states = tiles > rows ? plan.filled(tiles * SCAN_STATE_BYTES) : plan.scratch(tiles * SCAN_STATE_BYTES);
  const name = `scan_${layout.kind === 'float' ? layout.name : layout.size}`;
  plan.launch(name, ScanParams, { target, source, rows, length, isExclusive, states }, tiles);
}

const isInteger = ({ kind }: Layout): boolean => kind === 'signed' || kind === 'unsigned';

function resultLayout(source: Layout, dtype: unknown, out: unknown): Layout {
  if (dtype !== undefined) return scalarLayout(dtype, 'scan');
  if (out !== undefined) return scalarInput(out, 'out').layout;
  return isInteger(source) && source.size <= 2 ? sumLayout(source) : source;
}

function scanning({ axis: given, exclusive = false, dtype, out }: OwnOptions, value: unknown): Operation {
  const isExclusive = checkBoolean(exclusive, 'exclusive');
  const input = scalarInput(value, 'the source');
  const [from, to] = [input.layout, resultLayout(input.layout, dtype, out)];
  const isOneType = from.size >= 4 && (from === to || (isInteger(from) && isInteger(to) && from.size === to.size));
  return overRows(input, given, {
    name: 'scan',
    key: [isExclusive, to.name],
    outs: [out],
    results: (length) => [[to, length]],
    plan(plan, rows, terms, sums) {
      const [[shape], { axis, length }] = [plan.shapes.inputs, rows];
      const isDense =
        input.kind === 'elements' &&
        (input.geometry?.isContiguous ?? true) &&
        (axis ?? shape.length - 1) === shape.length - 1;
      // With thousands of rows, a warp for each keeps the memory busy.
      if (plan.device !== HOST && isOneType && isDense && length > (rows.rows < 4096 ? 2 ** 11 : 2 ** 14)) {
        planTileScan(plan, sums.dense(), terms.dense(), rows, isExclusive);
        return;
      }
      const [source, own] = [plan.source(0), plan.target(0)];
      const flat = new Geometry(shape).strides.map((stride) => stride * own.strides[0]);
      const target = axis === undefined ? { ...own, strides: flat } : own;
      loadCompiler().planScan(plan.planner, { shape, axis, source, target, isExclusive });
    },
  });
}

export const SCAN: Definition = oneCommand(optionNames('axis', 'exclusive', 'dtype', 'out'), scanning);
