// The kernels that operations generate for a GPU, run in the PTX interpreter. It checks every address and every barrier.
import { beforeAll, test, vi } from 'vitest';
import { loadCompiler, OperationPlan } from '../../dist/lib/internals.js';
import { verify } from '../../dist/src/compiler/ir/verify.js';
import { Memory, runPtx } from '../support/ptx-interpreter.js';
import { runs, seed } from '../support/sequences.js';
import { Cases, DTYPES } from './cases.js';
import { compare, OPERATIONS } from './compare.js';

function interpret({ generate, args, slots, numbers, blocks, threads, sharedBytes }, constants, locate) {
  const [memory, bytes] = [new Memory(), new DataView(args.slice().buffer)];
  for (const { part, offset } of slots) {
    const { storage, begin, end } = locate(part);
    const { buffer, byteOffset } = storage.hostMirror();
    // An update of 8 or 16 bits works on the whole word.
    const start = begin - (begin % 4);
    const address = memory.add(
      buffer,
      byteOffset + start,
      Math.min(4 * Math.ceil(end / 4), buffer.byteLength - byteOffset) - start,
    );
    bytes.setBigUint64(offset, address + BigInt(begin - start), true);
  }
  for (const { index, offset } of numbers) {
    const { value } = constants[index];
    bytes[typeof value === 'number' ? 'setFloat64' : 'setBigInt64'](offset, value as never, true);
  }
  const start = memory.add(bytes.buffer);
  const symbols = Object.entries({ argument0: start, calls: start + BigInt(args.length - 8) });
  runPtx(generate().ptx, memory, symbols, { blocks, threads, privateBytes: sharedBytes });
}

// The host's plans are made for a GPU, and each generated launch becomes a call of the interpreter.
beforeAll(() => {
  loadCompiler().inspector.inspect = verify;
  const planner = Object.getOwnPropertyDescriptor(OperationPlan.prototype, 'planner')?.get as () => object;
  const setNumbers = vi.spyOn(OperationPlan.prototype, 'setNumbers');
  vi.spyOn(OperationPlan.prototype, 'planner', 'get').mockImplementation(function () {
    const add = (launch) => this.addCall((locate) => interpret(launch, setNumbers.mock.lastCall?.[0], locate));
    return { ...planner.call(this), target: 'gpu', limits: { multiprocessors: 1, blockBytes: 2 ** 14 }, add };
  });
});

const GENERATED = OPERATIONS.filter((op) => !/^(sort|argSort|topK|scan|nonzero)$/.test(op));

test.each(GENERATED)('the PTX of %s agrees with NumPy', { timeout: 120_000 * runs }, (op) => {
  for (let run = 0; run < runs; run++) {
    const source = new Cases(1000 * (seed + run) + GENERATED.indexOf(op), 1025);
    const cases = ['one', 'view', 'rows', 'rows', 'strided'].map((kind) => source.make(op, source.pick(DTYPES), kind));
    compare(cases, ['cpu']);
  }
});
