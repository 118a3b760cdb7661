// The tests of each kind of GPU have a file of their own, so that their kernels are compiled side by side.
import { testEachTiling } from './compare-products.js';

testEachTiling(90);
