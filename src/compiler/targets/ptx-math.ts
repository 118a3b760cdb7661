// The functions of math.cu. Only those that a kernel uses go into its PTX, since the driver compiles all of it.

/** The functions and tables of a module, by name. A function's definition comes after its declaration, and replaces it. */
function definitionsIn(ptx: string): Map<string | undefined, string> {
  const parts = ptx.split(/^(?=\.(?:func|global|const|visible) )/m);
  return new Map(parts.map((part) => [/^.*?(\w+)(?:\(?$|\[)/m.exec(part)?.[1], part]));
}

/** Returns the definitions of these functions, each after those that it needs itself. */
export function definitionsOf(names: ReadonlySet<string>, readPtx: () => string): string[] {
  if (names.size === 0) return [];
  const all = definitionsIn(readPtx());
  const ordered = new Set<string>();
  const include = (name: string): void => {
    const text = all.get(name) as string;
    for (const [used] of text.matchAll(/\b(?:__|uvec_|_Z)\w+/g)) if (used !== name && all.has(used)) include(used);
    ordered.add(text);
  };
  for (const name of names) include(name);
  return [...ordered];
}
