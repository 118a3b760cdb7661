// Prints the microseconds from importing the library to having a host vector.
const started = performance.now();
const { UVec } = await import('uvec');
const vector = UVec.zeros('uint32', 4);
const time = (performance.now() - started) * 1000;

if (vector.get(3) !== 0) throw new Error('a new vector is not zero');
console.log(time);

export {};
