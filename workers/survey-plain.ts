// The tasks of survey.ts on shared typed arrays, for plain piscina.
function total(elements: Float32Array): number {
  let sum = 0;
  for (let i = 0; i < elements.length; i++) sum += elements[i];
  return sum;
}

function clone(elements: Float32Array): Float32Array {
  const copy = new Float32Array(new SharedArrayBuffer(elements.byteLength));
  copy.set(elements);
  return copy;
}

export const poolLengths = (parts: Float32Array[]): number[] => parts.map(({ length }) => length);
export const poolLasts = (parts: Float32Array[]): number[] => parts.map((part) => part[part.length - 1]);
export const poolSums = (parts: Float32Array[]): number[] => parts.map(total);
export const poolClones = (parts: Float32Array[]): Float32Array[] => parts.map(clone);
