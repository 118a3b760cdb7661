// A user's application that imports the pool alone, for a bundler.
import { UVecPool } from 'uvec/piscina';

console.log(7, UVecPool.name);
