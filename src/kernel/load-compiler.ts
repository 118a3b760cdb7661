// Loading the compiler of `each`. V8 takes twice as long to parse it as to run it, so the build keeps its bytecode.
// scripts/bytecode.js uses this before there is an addon.
import type { Script } from 'node:vm';

export type Compiler = typeof import('../compiler/compiler.js');

export function loadCompiler(
  root: string,
  load: NodeJS.Require,
): { compiler: Compiler; script: Script; bytecodePath: string } {
  const { existsSync, readFileSync }: typeof import('node:fs') = load('node:fs');
  const vm: typeof import('node:vm') = load('node:vm');
  const filename = `${root}dist/commonjs/compiler.cjs`;
  // Bytecode suits only the Node that made it.
  const bytecodePath = `${filename}.${process.version}-${process.arch}.bin`;
  const cachedData = existsSync(bytecodePath) ? readFileSync(bytecodePath) : undefined;
  const script = new vm.Script(`(function (exports) {${readFileSync(filename, 'utf8')}\n})`, { filename, cachedData });
  const compiler = {} as Compiler;
  script.runInThisContext()(compiler);
  return { compiler, script, bytecodePath };
}
