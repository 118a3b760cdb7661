// The PTX of the instructions that touch no memory. Each names its rounding, which keeps the driver from fusing it.
import { isConstant, isFloat, type Op, type Type, type Value } from '../ir/ir.js';
import type { MathLibrary } from './ptx-math.js';

export interface Registers {
  /** A register, or a literal. */
  of(value: Value): string;
  fresh(type: Type): string;
  readonly math: MathLibrary;
}

export const SIGNED = { bool: 'pred', i32: 's32', i64: 's64', f32: 'f32', f64: 'f64' } as const;
const UNSIGNED = { ...SIGNED, i32: 'u32', i64: 'u64' };
export const BITS = { bool: 'pred', i32: 'b32', i64: 'b64', f32: 'b32', f64: 'b64' };
const ROUNDINGS: Partial<Record<Op, string>> = { floor: 'rmi', ceil: 'rpi', trunc: 'rzi', rint: 'rni' };

export function literal(type: Type, number: number): string {
  if (!isFloat(type)) return String(number || 0);
  const bytes = Buffer.alloc(type === 'f32' ? 4 : 8);
  bytes[type === 'f32' ? 'writeFloatBE' : 'writeDoubleBE'](number);
  return `${type === 'f32' ? '0f' : '0d'}${bytes.toString('hex').toUpperCase()}`;
}

/** For an instruction that PTX has as it is. */
function opcodeOf({ op, type, inputs }: Value): string {
  const from = inputs[0].type;
  switch (op) {
    case 'add':
    case 'sub':
    case 'mul':
    case 'div':
    case 'fma':
    case 'sqrt':
      return `${op}${isFloat(type) ? '.rn' : op === 'mul' ? '.lo' : ''}.${SIGNED[type]}`;
    case 'mulhi':
      return `mul.hi.${UNSIGNED[type]}`;
    case 'rsqrt':
      return `rsqrt.approx.${type}`;
    case 'umin':
    case 'umax':
    case 'udiv':
    case 'ushr':
      return `${op.slice(1)}.${UNSIGNED[type]}`;
    case 'and':
    case 'or':
    case 'xor':
    case 'not':
    case 'shl':
    case 'clz':
      return `${op}.${BITS[type]}`;
    case 'lt':
    case 'le':
    case 'eq':
      return `setp.${op}.${SIGNED[from]}`;
    case 'ult':
    case 'ule':
      return `setp.${op.slice(1)}.${UNSIGNED[from]}`;
    case 'bitcast':
      return `mov.${BITS[type]}`;
    case 'convert':
    case 'uconvert': {
      const rounding = isFloat(type) ? (from === 'f32' ? '' : '.rn') : isFloat(from) ? '.rzi' : '';
      // After `cvt.s64.u32`, NVIDIA's assembler can make a shift a signed product.
      const names = op === 'convert' ? SIGNED : UNSIGNED;
      return `cvt${rounding}.${names[type]}.${names[from]}`;
    }
    default:
      return ROUNDINGS[op] ? `cvt.${ROUNDINGS[op]}.${type}.${type}` : `${op}.${SIGNED[type]}`;
  }
}

/** The remainder by 2³² is exact. It is NaN for an infinity, and the low half of what NaN converts to is 0. */
function wrap(target: string, type: Type, operand: string, registers: Registers): string[] {
  const [rest, wide, isTop] = [type, 'i64', 'bool'].map((each) => registers.fresh(each as Type));
  const remainder = [
    `mul.rn.${type} ${rest}, ${operand}, ${literal(type, 2 ** -32)}`,
    `cvt.${type === 'f32' ? 'rni' : 'rzi'}.${type}.${type} ${rest}, ${rest}`,
    `fma.rn.${type} ${rest}, ${rest}, ${literal(type, -(2 ** 32))}, ${operand}`,
  ];
  if (type === 'f64') return [...remainder, `cvt.rzi.s64.f64 ${wide}, ${rest}`, `cvt.s32.s64 ${target}, ${wide}`];
  // A single that is large has no fraction, so its remainder may have either sign, and then needs no 64 bits.
  return [
    ...remainder,
    `cvt.rzi.s32.f32 ${target}, ${rest}`,
    `setp.eq.f32 ${isTop}, ${rest}, ${literal(type, 2 ** 31)}`,
    `selp.s32 ${target}, ${-(2 ** 31)}, ${target}, ${isTop}`,
  ];
}

const isLoaded = ({ op, inputs }: Value): boolean =>
  op === 'load' ||
  op === 'part' ||
  op === 'argument' ||
  (op === 'select' && inputs.some((input) => input.op === 'load'));

/**
 * NVIDIA's assembler can convert the integer instead of the float if it knows that the bits are 0 or 1, and can take the
 * wrong register for a high half. So only bits from memory get its instruction, and any others are moved into place.
 */
function half(target: string, bits: Value, registers: Registers): string[] {
  const given = registers.of(bits);
  if (isLoaded(bits)) return [`{ .reg .b16 half; cvt.u16.u32 half, ${given}; cvt.f32.f16 ${target}, half; }`];
  const [word, by] = bits.inputs;
  if (
    word?.op === 'part' &&
    ((bits.op === 'ushr' && by.number === 16) || (bits.op === 'and' && by.number === 0xffff))
  ) {
    const halves = bits.op === 'and' ? 'half, other' : 'other, half';
    return [`{ .reg .b16 half, other; mov.b32 {${halves}}, ${registers.of(word)}; cvt.f32.f16 ${target}, half; }`];
  }
  const [sign, size, isSpecial] = (['i32', 'i32', 'bool'] as const).map((type) => registers.fresh(type));
  return [
    `and.b32 ${size}, ${given}, ${0x7fff}`,
    `setp.ge.s32 ${isSpecial}, ${size}, ${0x7c00}`,
    `shl.b32 ${size}, ${size}, 13`,
    `@${isSpecial} or.b32 ${size}, ${size}, ${0x7f800000}`,
    `and.b32 ${sign}, ${given}, ${0x8000}`,
    `shl.b32 ${sign}, ${sign}, 16`,
    `or.b32 ${size}, ${size}, ${sign}`,
    `mov.b32 ${target}, ${size}`,
    `mul.rn.f32 ${target}, ${target}, ${literal('f32', 2 ** 112)}`,
  ];
}

function call(value: Value, target: string, operands: readonly string[], math: MathLibrary): string {
  const takes = value.inputs[0].type;
  const name = `uvec_${value.name}_${takes}`;
  const inlined = math.inline(name, target, operands);
  if (inlined) return inlined;
  math.use(name);
  const passing = operands.map(
    (operand, at) => `.param .${BITS[takes]} in${at}; st.param.${takes} [in${at}], ${operand};`,
  );
  const calling = `call (out), ${name}, (${operands.map((_, at) => `in${at}`).join(', ')});`;
  return `{ ${passing.join(' ')} .param .${BITS[value.type]} out; ${calling} ld.param.${SIGNED[value.type]} ${target}, [out]; }`;
}

export function instructionsOf(value: Value, registers: Registers): string[] {
  const { op, type, inputs } = value;
  const [target, operands] = [registers.of(value), inputs.map(registers.of)];
  const [a, b, c] = operands;
  const plain = (): string => `${opcodeOf(value)} ${target}, ${operands.join(', ')}`;
  if (op === 'select') return [`selp.${SIGNED[type]} ${target}, ${b}, ${c}, ${a}`];
  if (op === 'mul' && type === 'i64' && inputs.every((each) => each.op === 'convert' && each.inputs[0].type === 'i32'))
    return [`mul.wide.s32 ${target}, ${inputs.map((each) => registers.of(each.inputs[0])).join(', ')}`];
  if (type === 'i64' && ['shl', 'shr', 'ushr', 'clz'].includes(op)) {
    // Counts of bits have 32 bits themselves.
    const count = registers.fresh('i32');
    if (op === 'clz') return [`clz.b64 ${count}, ${a}`, `cvt.u64.u32 ${target}, ${count}`];
    if (inputs[1].op !== 'constant')
      return [`cvt.s32.s64 ${count}, ${b}`, `${opcodeOf(value)} ${target}, ${a}, ${count}`];
  }
  if (op === 'call') return [call(value, target, operands, registers.math)];
  if (op === 'wrap') return wrap(target, inputs[0].type, a, registers);
  // NVIDIA's assembler can lose the constant of `xor x, -1` on a path where it knows that x is 0.
  if (op === 'xor' && isConstant(inputs[1], -1)) return [`sub.${SIGNED[type]} ${target}, -1, ${a}`];
  if (op === 'half') return half(target, inputs[0], registers);
  if ((op === 'min' || op === 'max') && isFloat(type)) {
    const isNan = registers.fresh('bool');
    return [
      plain(),
      `setp.nan.${type} ${isNan}, ${a}, ${b}`,
      `selp.${type} ${target}, ${literal(type, NaN)}, ${target}, ${isNan}`,
    ];
  }
  return [plain()];
}
