// A kernel's code for GPUs: checking its definition, and having it compiled.
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Variant } from '../compiler/compiler.js';
import { checkIdentifier, show } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import { checkOptions, optionNames } from '../errors/options.js';
import { PACKAGE_ROOT } from '../native/addon.js';
import { type KernelCode, native, newWatchKey } from '../native/calls.js';
import { retryWhileBusy } from '../wait/blockers.js';
import { type AsyncWaitOptions, type Steps, Wait } from '../wait/steps.js';
import type { Each } from './each.js';
import type { Param, Signature } from './params.js';
import { checkPtxSignature } from './ptx-signature.js';
import { ALIGNMENTS_KERNEL, withSignatureCheck } from './signature-check.js';

export interface CodeDefinition {
  /** The kernel's name in its code. With `source` it may be in a namespace, or a template's instance: `'scale<float>'`. */
  name: string;
  /** CUDA C++. It needs NVRTC. */
  source?: string;
  /** Instead of `source`. It needs only the driver. */
  ptx?: string;
  /** Where `source` finds its own headers. CUDA's are found without this. */
  includeDirs?: readonly (string | URL)[];
  /** NVRTC's flags, one in each string, such as `'--use_fast_math'` or `'--gpu-architecture=sm_90a'`. */
  compilerOptions?: readonly string[];
}

export interface CheckOptions extends AsyncWaitOptions {
  /** The architecture to compile for, as `90`, `'sm_90'` or `'sm_90a'`. It is `'sm_90'` by default. */
  arch?: number | string;
}

const CHECK_OPTIONS = optionNames('arch');

const DEFAULT_ARCHITECTURE = 90;
const ARCHITECTURE_FLAG = /^(--gpu-architecture|-arch)\b/;
// No quotes, parentheses, semicolons, slashes or line breaks: the name goes into generated code.
const CPP_NAME = /^[A-Za-z_]\w*(::[A-Za-z_]\w*)*(<[\w ,:<>*+-]*>)?$/;

/** Whether the first `<` is closed by the last character, and by no earlier one. */
function hasOneArgumentList(name: string): boolean {
  let depth = 0;
  for (const { 0: bracket, index } of name.matchAll(/[<>]/g)) {
    depth += bracket === '<' ? 1 : -1;
    if (depth === 0 && index !== name.length - 1) return false;
  }
  return depth === 0;
}

function checkName(name: unknown, isPtx: boolean): string {
  if (isPtx || typeof name !== 'string' || /^\w*$/.test(name)) return checkIdentifier(name, "a kernel's name");
  if (CPP_NAME.test(name) && hasOneArgumentList(name)) return name;
  return fail('ARGUMENT', `a kernel's name must be a C++ name such as 'scale' or 'scale<float>', not ${show(name)}.`);
}

function checkText(text: unknown, name: string): string {
  if (typeof text === 'string' && !text.includes('\0')) return text;
  return fail('ARGUMENT', `${name} must be text, not ${show(text)}.`);
}

function checkList(list: unknown, name: string): readonly unknown[] {
  return Array.isArray(list) ? [...list] : fail('ARGUMENT', `${name} must be an array, not ${show(list)}.`);
}

function includeFlag(folder: unknown): string {
  const path = folder instanceof URL && folder.protocol === 'file:' ? fileURLToPath(folder) : folder;
  return `--include-path=${resolve(checkText(path, 'each of includeDirs'))}`;
}

export class Code {
  readonly name: string;
  readonly #source: string | undefined;
  readonly #ptx: string | undefined;
  readonly #each: Each | undefined;
  readonly #flags: readonly string[];

  constructor({ name, source, ptx, includeDirs = [], compilerOptions = [] }: CodeDefinition, each?: Each) {
    this.#each = each;
    this.name = checkName(name, ptx !== undefined);
    this.#source = source === undefined ? undefined : checkText(source, 'source');
    this.#ptx = ptx === undefined ? undefined : checkText(ptx, 'ptx');
    if (source !== undefined && ptx !== undefined) fail('ARGUMENT', `give kernel ${name} source or ptx, not both.`);
    this.#flags = [
      ...checkList(compilerOptions, 'compilerOptions').map((flag) => checkText(flag, 'each of compilerOptions')),
      ...[...checkList(includeDirs, 'includeDirs'), `${PACKAGE_ROOT}include`].map(includeFlag),
    ];
    const old = this.#flags.find((flag) => /^--?std[= ]c\+\+(03|11|14)$/.test(flag));
    if (old) fail('ARGUMENT', `${old} is too old: uvec checks a kernel's parameters with C++17.`);
  }

  get exists(): boolean {
    return (this.#source ?? this.#ptx ?? this.#each) !== undefined;
  }

  get ptx(): string | undefined {
    return this.#ptx ?? this.#each?.ptx().text;
  }

  /** As the addon takes it. Throws COMPILE if PTX does not match the params. */
  forAddon({ params, callsOffset, sizeOffsets }: Signature, variant?: Variant): KernelCode {
    if (!this.#each) return this.#givenCode(params);
    const all = [...params, ...[...sizeOffsets, callsOffset as number].map((offset) => ({ name: 'threads', offset }))];
    const parameters = all.map(({ name, offset }) => ({ name, offset, alignment: 0 }));
    return {
      text: this.#each.ptx(variant).text,
      isPtx: true,
      name: this.#each.entry,
      factsName: '',
      flags: [],
      parameters,
    };
  }

  #givenCode(params: readonly Param[]): KernelCode {
    const { name } = this;
    const isPtx = this.#ptx !== undefined;
    const alignments = isPtx ? checkPtxSignature(this.#ptx as string, name, params) : [];
    return {
      text: this.#ptx ?? withSignatureCheck(this.#source as string, name, params),
      isPtx,
      name,
      factsName: ALIGNMENTS_KERNEL,
      flags: this.#flags,
      parameters: params.map(({ name, offset }, index) => ({ name, offset, alignment: alignments[index] ?? 0 })),
    };
  }

  /** Compiles source, or compares PTX with the params. It needs no GPU. */
  *check(signature: Signature, options: CheckOptions | undefined): Steps<void> {
    const { arch } = checkOptions(options, CHECK_OPTIONS);
    const wait = Wait.fromChecked(options, false);
    const [, kind = 'sm_', number, suffix] =
      /^(sm_|compute_)?([1-9]\d{1,2})([af]?)$/.exec(String(arch ?? DEFAULT_ARCHITECTURE)) ??
      fail('ARGUMENT', `arch must be an architecture such as 90, 'sm_90' or 'sm_90a', not ${show(arch)}.`);
    if (!this.exists || this.#each) return;
    const code = this.forAddon(signature);
    if (code.isPtx) return;
    const chosen = arch === undefined || code.flags.some((flag) => ARCHITECTURE_FLAG.test(flag));
    const flags = chosen ? code.flags : [...code.flags, `--gpu-architecture=${kind}${number}${suffix}`];
    const key = newWatchKey();
    try {
      yield* retryWhileBusy(wait, () => native.kernels.checkSource(key, { ...code, flags }, Number(number)));
    } finally {
      native.kernels.forgetCheck(key);
    }
  }
}
