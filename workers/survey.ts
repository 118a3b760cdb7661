// The survey's tasks on vectors. survey-plain.ts has the same without uvec.
import type { UVec } from 'uvec';
import { task } from 'uvec/piscina';

type Parts = UVec<'float32'>[];

function total(elements: Readonly<ArrayLike<number>>): number {
  let sum = 0;
  for (let i = 0; i < elements.length; i++) sum += elements[i];
  return sum;
}

export const poolLengths = task((parts: Parts) => parts.map(({ length }) => length));
export const poolLasts = task((parts: Parts) => parts.map((part) => part.get(part.length - 1)));
export const poolSums = task((parts: Parts) => parts.map((part) => part.read(total)));
export const poolClones = task((parts: Parts) => parts.map((part) => part.clone()));
