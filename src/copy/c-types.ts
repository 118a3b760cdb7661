// Element types as CUDA C++ spells them.
import type { DType, PointerType, ScalarType, SpanType } from '../types/dtypes.js';

const SCALARS: Record<ScalarType, string> = {
  int8: 'signed char',
  uint8: 'unsigned char',
  int16: 'short',
  uint16: 'unsigned short',
  int32: 'int',
  uint32: 'unsigned',
  int64: 'long long',
  uint64: 'unsigned long long',
  float16: 'unsigned short',
  bfloat16: 'unsigned short',
  float32: 'float',
  float64: 'double',
};

/** Names types, and collects the declarations that those names need. Member names are C identifiers. */
export class CTypes {
  readonly declarations: string[] = [];
  readonly #names = new Map<DType, string>();

  nameOf(dtype: DType): string {
    if (typeof dtype === 'string') return SCALARS[dtype];
    const known = this.#names.get(dtype);
    if (known) return known;
    const name = this.#declare(dtype);
    this.#names.set(dtype, name);
    return name;
  }

  /** A pointer or a span whose elements cannot be written. */
  readonlyNameOf(dtype: PointerType | SpanType): string {
    if (dtype.kind === 'pointer') return `const ${this.nameOf(dtype.to)}*`;
    return this.#span(`const ${this.nameOf(dtype.of)}`);
  }

  #declare(dtype: Exclude<DType, ScalarType>): string {
    if (dtype.kind === 'pointer') return this.#alias(`${this.nameOf(dtype.to)}*`);
    if (dtype.kind === 'span') return this.#span(this.nameOf(dtype.of));
    if (dtype.kind === 'struct') {
      const members = Object.entries(dtype.members).map(([member, type]) => `${this.nameOf(type)} ${member};`);
      return this.#alias(`struct { ${members.join(' ')} }`);
    }
    const element = this.nameOf(dtype.of);
    const index = (qualifier: string): string =>
      `__device__ ${qualifier} ${element}& operator[](long long k) ${qualifier} { return at[k]; }`;
    return this.#struct(`${element} at[${dtype.length}]; ${index('')} ${index('const')}`);
  }

  #span(element: string): string {
    const index = `__device__ ${element}& operator[](long long k) const { return data[k]; }`;
    return this.#struct(`${element}* data; unsigned long long length; ${index}`);
  }

  #struct(body: string): string {
    return this.#add((name) => `struct ${name} { ${body} };`);
  }

  #alias(type: string): string {
    return this.#add((name) => `typedef ${type} ${name};`);
  }

  #add(declaration: (name: string) => string): string {
    const name = `uvec_type${this.declarations.length}`;
    this.declarations.push(declaration(name));
    return name;
  }
}
