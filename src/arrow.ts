// `uvec/arrow`: Apache Arrow's columns. It needs the `apache-arrow` package.
import './tensor/tensor.js'; // for the `tensor` method of the vectors that `fromArrow` gives

export type { ArrowElement, ArrowScalar, ArrowType } from './io/arrow/dtypes.js';
export {
  type FromArrowOptions,
  fromArrow,
  fromArrowAsync,
  type ValidFromArrowOptions,
  validFromArrow,
  validFromArrowAsync,
} from './io/arrow/from-arrow.js';
export { type Loaded, type LoadOptions, load } from './io/arrow/load.js';
export { toArrow } from './io/arrow/to-arrow.js';
