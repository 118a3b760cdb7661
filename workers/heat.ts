// The task of examples/heat.
import { task } from 'uvec/piscina';
import { saveFrame } from '../examples/heat/frames.js';

export default task(saveFrame);
