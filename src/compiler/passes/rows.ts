// For the CPU: has each batch keep to one row, where a kernel divides `i` by a width. The calls of a batch then share
// their row, and their columns follow each other, so that elements need not be gathered one by one.
import { flatten, type Kernel, type Value, type Work } from '../ir/ir.js';
import { Rebuild } from './rebuild.js';

const isRow = ({ op, type, inputs }: Value): boolean =>
  op === 'udiv' && type === 'i32' && inputs[0].op === 'index' && inputs[1].depth === 0;

class Rows extends Rebuild {
  readonly #width: Value;

  constructor(width: Value) {
    super();
    this.#width = width;
  }

  protected override instruction(old: Value, inputs: readonly Value[]): Value {
    if (!isRow(old) || old.inputs[1] !== this.#width) return super.instruction(old, inputs);
    const { builder } = this;
    return builder.apply('udiv', builder.make('first', 'i32', []), builder.apply('width', inputs[1]));
  }
}

export function* keepToRows(kernel: Kernel): Work<Kernel> {
  const row = flatten(kernel.body).find((each) => each.kind === 'value' && isRow(each)) as Value | undefined;
  return row ? yield* new Rows(row.inputs[1]).run(kernel) : kernel;
}
