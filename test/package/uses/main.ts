import { results } from './kernel.js';

console.log(results());
