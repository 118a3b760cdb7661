// A PTX function's body under construction: registers, instructions, and logic on predicates.

/** `s32` and `u32` share their registers, and differ in how they are read. */
export type RegisterType = 'pred' | 's32' | 'u32' | 's64' | 'f32' | 'f64';

/** A predicate register, or what it would hold if that is known while compiling. */
export type Flag = string | boolean;

const PREFIXES = { pred: '%p', s32: '%r', u32: '%r', s64: '%l', f32: '%f', f64: '%d' };
const DECLARED_AS = { '%p': 'pred', '%r': 'b32', '%l': 'b64', '%f': 'f32', '%d': 'f64' };
const REGISTER = /%[prlfd]\d+/g;

export function literal(type: RegisterType, value: number): string {
  if (type !== 'f32' && type !== 'f64') return String(value || 0);
  const bytes = Buffer.alloc(type === 'f32' ? 4 : 8);
  bytes[type === 'f32' ? 'writeFloatBE' : 'writeDoubleBE'](value);
  return `${type === 'f32' ? '0f' : '0d'}${bytes.toString('hex').toUpperCase()}`;
}

export class Assembly {
  /** A line with a `target` has no other effect than to set that register. */
  readonly #lines: { text: string; target?: string }[] = [];
  readonly #counts: Record<string, number> = { '%p': 0, '%r': 0, '%l': 0, '%f': 0, '%d': 0 };
  #labels = 0;

  register(type: RegisterType): string {
    return `${PREFIXES[type]}${this.#counts[PREFIXES[type]]++}`;
  }

  newLabel(): string {
    return `L${this.#labels++}`;
  }

  place(label: string): void {
    this.#lines.push({ text: `${label}:` });
  }

  /** An instruction that is always kept. */
  effect(instruction: string, guard: Flag = true): void {
    this.set(undefined, instruction, guard);
  }

  /** An instruction that is kept only if its target is used. */
  set(target: string | undefined, instruction: string, guard: Flag = true): void {
    if (guard === false) return;
    const ending = instruction.endsWith('}') ? '' : ';';
    this.#lines.push({ text: `  ${guard === true ? '' : `@${guard} `}${instruction}${ending}`, target });
  }

  /** Gives a new register with the result. */
  compute(type: RegisterType, opcode: string, ...operands: (string | number)[]): string {
    const target = this.register(type);
    this.set(target, `${opcode} ${target}, ${operands.join(', ')}`);
    return target;
  }

  move(type: RegisterType, target: string, source: Flag): void {
    this.set(target, `mov.${type} ${target}, ${typeof source === 'boolean' ? Number(source) : source}`);
  }

  copy(type: RegisterType, source: Flag): string {
    const target = this.register(type);
    this.move(type, target, source);
    return target;
  }

  compare(comparison: string, type: RegisterType | 'u64', a: string | number, b: string | number): string {
    return this.compute('pred', `setp.${comparison}.${type}`, a, b);
  }

  select(type: RegisterType, flag: Flag, yes: string, no: string): string {
    if (typeof flag === 'boolean') return flag ? yes : no;
    return this.compute(type, `selp.${type}`, yes, no, flag);
  }

  not(flag: Flag): Flag {
    return typeof flag === 'boolean' ? !flag : this.compute('pred', 'not.pred', flag);
  }

  and(...flags: Flag[]): Flag {
    return this.#combine('and', true, flags);
  }

  or(...flags: Flag[]): Flag {
    return this.#combine('or', false, flags);
  }

  xor(a: Flag, b: Flag): Flag {
    if (typeof a === 'boolean') return a ? this.not(b) : b;
    return typeof b === 'boolean' ? this.xor(b, a) : this.compute('pred', 'xor.pred', a, b);
  }

  /** The declarations and the instructions. Values are emitted with all their flags, and here the unused ones go. */
  finish(): string[] {
    const setters = new Map<string | undefined, string[]>();
    for (const { text, target } of this.#lines) setters.get(target)?.push(text) ?? setters.set(target, [text]);
    const used = new Set<string | undefined>([undefined]);
    for (const target of used)
      for (const text of setters.get(target) ?? [])
        for (const register of text.match(REGISTER) ?? []) used.add(register);
    return [
      ...Object.entries(DECLARED_AS).map(([prefix, type]) => `  .reg .${type} ${prefix}<${this.#counts[prefix] + 1}>;`),
      ...this.#lines.filter(({ target }) => used.has(target)).map(({ text }) => text),
    ];
  }

  #combine(opcode: string, neutral: boolean, flags: Flag[]): Flag {
    if (flags.includes(!neutral)) return !neutral;
    const [first = neutral, ...rest] = new Set(flags.filter((flag) => flag !== neutral));
    return rest.reduce((a, b) => this.compute('pred', `${opcode}.pred`, a as string, b as string), first);
  }
}
