// The copies that are timed. Each reads a strided source into a row-major target.
export interface Layout {
  name: string;
  dtype: 'uint8' | 'float16' | 'float32' | 'float64';
  shape: number[];
  strides: number[];
  /** The least speed, as a multiple of each peer's. */
  targets?: Record<string, number>;
}

const [PIXELS, PAR] = [2160 * 3840, { PyTorch: 1 }];

function transpose(dtype: Layout['dtype'], rows: number, columns: number, targets?: Layout['targets']): Layout {
  return {
    name: `${rows} x ${columns} ${dtype} transpose`,
    dtype,
    shape: [columns, rows],
    strides: [1, columns],
    targets,
  };
}

function planar(frames: number): Layout {
  const [shape, strides] = [
    [frames, 3, 2160, 3840],
    [3 * PIXELS, 1, 3 * 3840, 3],
  ];
  return { name: `HWC to CHW, 4K uint8 x ${frames}`, dtype: 'uint8', shape, strides, targets: PAR };
}

export const ON_GPU: Layout[] = [
  transpose('float32', 8192, 8192, { PyTorch: 2.2, 'flat copy': 0.8 }),
  {
    name: 'NCHW to NHWC, float32',
    dtype: 'float32',
    shape: [64, 128, 128, 64],
    strides: [64 * 128 * 128, 128, 1, 128 * 128],
    targets: { PyTorch: 1.2 },
  },
  planar(11),
  planar(1),
  { name: 'every 2nd row, 3rd column', dtype: 'float32', shape: [4096, 2731], strides: [2 * 8192, 3], targets: PAR },
  transpose('float32', 8191, 4099, PAR),
  transpose('uint8', 16383, 16387, PAR),
  { name: 'CHW to HWC, 4K uint8 x 11', dtype: 'uint8', shape: [11, PIXELS, 3], strides: [3 * PIXELS, 1, PIXELS] },
  { name: '8191 x 4099 float32 crop', dtype: 'float32', shape: [8191, 4099], strides: [8192, 1], targets: PAR },
  transpose('float16', 8192, 16384),
  transpose('float64', 4096, 8192),
];

export const ON_CPU: Layout[] = [transpose('float32', 4096, 4096, { 'plain loop': 3 })];
