// The tensor copies that are timed. Each reads a strided source into a row-major target.
import { PYTORCH } from '../peers/peer.js';
import { FLAT, PLAIN_LOOP } from './settled.js';

export interface Layout {
  part?: string;
  title: string;
  dtype: 'uint8' | 'float16' | 'float32' | 'float64';
  shape: number[];
  strides: number[];
  /** The least speed, as a multiple of each peer's. */
  targets?: Record<string, number>;
}

const PIXELS = 2160 * 3840;
const PAR = { [PYTORCH]: 1 };

function transpose(dtype: Layout['dtype'], rows: number, columns: number, targets?: Layout['targets']): Layout {
  const [part, title] = [`${dtype}-${rows}`, `${rows} x ${columns} ${dtype} transpose`];
  return { part, title, dtype, shape: [columns, rows], strides: [1, columns], targets };
}

function strided(part: string, title: string, shape: number[], strides: number[], targets?: Layout['targets']): Layout {
  return { part, title, dtype: title.includes('uint8') ? 'uint8' : 'float32', shape, strides, targets };
}

function planar(frames: number): Layout {
  const title = `HWC to CHW, 4K uint8 x ${frames}`;
  return strided(`chw-${frames}`, title, [frames, 3, 2160, 3840], [3 * PIXELS, 1, 3 * 3840, 3], PAR);
}

export const ON_GPU: Layout[] = [
  transpose('float32', 8192, 8192, { [PYTORCH]: 2.2, [FLAT]: 0.8 }),
  strided('nhwc', 'NCHW to NHWC, float32', [64, 128, 128, 64], [64 * 128 * 128, 128, 1, 128 * 128], { [PYTORCH]: 1.2 }),
  planar(11),
  planar(1),
  strided('sparse', 'every 2nd row, 3rd column', [4096, 2731], [2 * 8192, 3], PAR),
  transpose('float32', 8191, 4099, PAR),
  transpose('uint8', 16383, 16387, PAR),
  strided('hwc', 'CHW to HWC, 4K uint8 x 11', [11, PIXELS, 3], [3 * PIXELS, 1, PIXELS]),
  strided('crop', '8191 x 4099 float32 crop', [8191, 4099], [8192, 1], PAR),
  transpose('float16', 8192, 16384),
  transpose('float64', 4096, 8192),
];

export const ON_CPU: Layout = {
  ...transpose('float32', 4096, 4096, { [PLAIN_LOOP]: 3 }),
  title: '4096 x 4096 float32 transpose on the CPU',
};

export const TINY: Layout = transpose('float32', 8, 8);
