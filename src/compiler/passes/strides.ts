// For the CPU: turns integers that follow `i` with a stride into ramps, whose arithmetic is done once for a batch. It
// also interleaves the local arrays of a batch's calls, so that they load one element together.
import type { Jump, Kernel, Loop, Value, Work } from '../ir/ir.js';
import { varyingValues } from '../ir/spread.js';
import { Rebuild } from './rebuild.js';

function isCallOrColumn({ op, inputs: [call, start] }: Value): boolean {
  if (op !== 'sub' || call.op !== 'index' || start.op !== 'mul') return op === 'index';
  const [row, width] = start.inputs;
  return row.op === 'udiv' && row.inputs[0].op === 'first' && row.inputs[1].inputs[0] === width;
}

class Strides extends Rebuild {
  readonly #varying: ReadonlySet<Value>;

  constructor(varying: ReadonlySet<Value>) {
    super();
    this.#varying = varying;
  }

  /** A counter that begins as a ramp stays one, if all lanes add the same to it. The loop then carries only its first value. */
  protected override *loop(loop: Loop, args: readonly Value[]): Work<void> {
    const [{ builder }, last] = [this, loop.body.at(-1) as Jump];
    const staysRamp = loop.parameters.map((parameter, at) => {
      const { op, inputs } = last.to === loop ? last.args[at] : parameter;
      const isStep = op === 'add' && inputs[0] === parameter && inputs[1].depth < parameter.depth;
      return args[at].op === 'ramp' && isStep && !this.#varying.has(inputs[1]);
    });
    if (!staysRamp.includes(true)) return yield* super.loop(loop, args);
    const firsts = (values: readonly Value[]): Value[] =>
      values.map((each, at) => (staysRamp[at] ? each.inputs[0] : each));
    const parameters = builder.openLoop(firsts(args), loop.style);
    const values = parameters.map((each, at) =>
      staysRamp[at] ? builder.apply('ramp', each, args[at].inputs[1]) : each,
    );
    builder.closeLoop(firsts(yield* this.round(loop, values)));
  }

  protected override instruction(old: Value, inputs: readonly Value[]): Value {
    const { builder } = this;
    const { op, type, memory } = old;
    const one = builder.constant(type, 1);
    if (op === 'index') return builder.apply('ramp', builder.make('first', type, []), one);
    if (op === 'thread') return builder.apply('ramp', builder.constant(type, 0), one);
    if (memory?.space === 'local' && op !== 'clear') {
      const [lanes, isVarying] = [builder.make('lanes', 'i32', []), this.#varying.has(old.inputs[0])];
      const row = builder.apply(
        'mul',
        builder.apply('add', inputs[0], builder.constant('i32', old.number as number)),
        lanes,
      );
      const ramp = builder.apply('ramp', isVarying ? builder.constant('i32', 0) : row, builder.constant('i32', 1));
      return builder.access(op, memory, [isVarying ? builder.apply('add', row, ramp) : ramp, ...inputs.slice(1)]);
    }
    const isRamp = inputs.map((input) => input.op === 'ramp');
    const isLinear = isRamp.includes(true) && old.inputs.every((input, at) => isRamp[at] || !this.#varying.has(input));
    // The numbers and the columns of a batch's calls never wrap, as other ramps might where no call is.
    if (isLinear && isCallOrColumn(old.inputs[0]) && (op === 'convert' || op === 'uconvert') && type[0] === 'i')
      return builder.apply('ramp', builder.make(op, type, [inputs[0].inputs[0]]), one);
    if (!isLinear || !(op === 'add' || op === 'sub' || (op === 'mul' && isRamp[0] !== isRamp[1])))
      return super.instruction(old, inputs);
    const partsOf = (input: Value): readonly Value[] =>
      input.op === 'ramp' ? input.inputs : [input, op === 'mul' ? input : builder.constant(type, 0)];
    const [a, b] = inputs.map(partsOf);
    return builder.apply('ramp', builder.apply(op, a[0], b[0]), builder.apply(op, a[1], b[1]));
  }
}

export function* findStrides(kernel: Kernel): Work<Kernel> {
  return yield* new Strides(yield* varyingValues(kernel)).run(kernel);
}
