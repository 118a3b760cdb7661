// The last stage: a program becomes a PTX module. Of the user's text only numbers get into it, as hexadecimal bits or
// decimal integers, and the name of the entry, which the caller has checked.
import { type Assumptions, NO_ASSUMPTIONS, ordinarySizes } from '../infer/assumptions.js';
import { type ArrayInfo, bytesOf, type NodeOf, type Program, unrefined } from '../ir.js';
import { Assembly, type Flag } from './assembly.js';
import { MathLibrary } from './math-library.js';
import { addressOf, arrayArgument, loadArgument, prefetch } from './memory.js';
import { newValue, registerFor } from './values.js';
import { type Context, Version } from './version.js';

/** As scripts/nvrtc.js makes the built-in kernels. Every driver from 525 on takes it. */
const HEADER = ['.version 8.0', '.target sm_50', '.address_size 64'];

function holds(code: Assembly, { parameters }: Program, { count, numbers }: Assumptions, calls: string): Flag {
  const lengths = parameters.flatMap(({ access }, parameter) =>
    access === 'value' ? [] : code.compute('s64', 'ld.param.u64', addressOf({ parameter, offset: 8 })),
  );
  // The largest count is a power of two less 1, so one comparison serves for all.
  const allBits = lengths.reduce((a, b) => code.compute('s64', 'or.b64', a, b), calls);
  const inRange = [...numbers].map(([node, { min, max }]) => {
    const { place, element } = node as NodeOf<'argument'>;
    const above = code.compute('s32', 'sub.s32', loadArgument(code, place, element).operand, min);
    return code.compare('le', 'u32', above, max - min);
  });
  return code.and(code.compare('le', 'u64', allBits, count.max), ...inRange);
}

/** The vectors of which a call loads element `i`. */
function streamedVectors({ blocks }: Program): Set<NodeOf<'argument'>> {
  const loads = blocks.flatMap(({ nodes }) => nodes).filter(({ op }) => op === 'load');
  const arrays = loads.filter(({ inputs }) => unrefined(inputs[1]).op === 'index').map(({ inputs }) => inputs[0]);
  return new Set(
    arrays.filter((array) => array.op === 'argument' && array.array?.space === 'global') as NodeOf<'argument'>[],
  );
}

/** Each thread strides over the calls, since a large launch has fewer threads than calls. */
function emitCalls(context: Context, program: Program, assumptions: Assumptions, allCalls: string): void {
  const { code } = context;
  const { count } = assumptions;
  const held = registerFor(count);
  const [unsigned, multiply] = held === 's32' ? (['u32', 'mul.lo.u32'] as const) : (['u64', 'mul.wide.u32'] as const);
  const [block, blocks, width, thread] = ['%ctaid.x', '%nctaid.x', '%ntid.x', '%tid.x'].map((name) =>
    code.compute('u32', 'mov.u32', name),
  );
  const calls = code.compute(held, `cvt.${unsigned}.u64`, allCalls);
  const stride = code.compute(held, multiply, blocks, width);
  const index = code.compute(
    held,
    `add.${held}`,
    code.compute(held, multiply, block, width),
    code.compute(held, `cvt.${unsigned}.u32`, thread),
  );
  const [start, end] = [code.newLabel(), code.newLabel()];
  code.effect('ret', code.compare('ge', unsigned, index, calls));

  code.place(start);
  const next = code.compute(held, `add.${held}`, index, stride);
  // The next call's elements are fetched while this one runs.
  for (const { array, place } of streamedVectors(program))
    prefetch(code, arrayArgument(code, array as ArrayInfo, place, count), newValue(count, held, next));
  new Version(context, program, assumptions).emit(index, end);
  code.place(end);
  code.move(held, index, next);
  code.effect(`bra ${start}`, code.compare('lt', unsigned, index, calls));
  code.effect('ret');
}

export function emit(program: Program, entry: string, readMathPtx: () => string): string {
  const { parameters, blocks } = program;
  const localArrays = blocks.flatMap(({ nodes }) => nodes).filter(({ op }) => op === 'local');
  const locals = new Map(localArrays.map((node, index) => [node, `local${index}`]));
  const [code, library] = [new Assembly(), new MathLibrary(readMathPtx)];
  const context = { code, library, locals };

  const calls = code.compute('s64', 'ld.param.u64', '[calls]');
  const [ordinary, general] = [ordinarySizes(program), code.newLabel()];
  code.effect(`bra ${general}`, code.not(holds(code, program, ordinary, calls)));
  emitCalls(context, program, ordinary, calls);
  code.place(general);
  emitCalls(context, program, NO_ASSUMPTIONS, calls);

  const body = code.finish().join('\n');
  return [
    ...HEADER,
    ...library.definitionsFor(body),
    `.visible .entry ${entry}(`,
    ...parameters.map(({ size, alignment }, at) => `  .param .align ${alignment} .b8 argument${at}[${size}],`),
    '  .param .u64 calls',
    ') {',
    ...[...locals].map(([{ array }, name]) => {
      const { element, length } = array as Required<ArrayInfo>;
      return `  .local .align 8 .b8 ${name}[${Math.max(length * bytesOf(element), 1)}];`;
    }),
    body,
    '}\n',
  ].join('\n');
}
