// One call for each pixel. The same function runs on a GPU and on the CPU, and gives the same picture.
import { kernel, struct } from 'uvec';

/** The steps until the orbit of the point leaves the circle of radius 2, or `limit` if it stays inside. */
function escapeTime(cx: number, cy: number, limit: number): number {
  let steps = 0;
  for (let x = 0, y = 0; steps < limit && x * x + y * y <= 4; steps++) {
    const next = x * x - y * y + cx;
    y = 2 * x * y + cy;
    x = next;
  }
  return steps;
}

/** From 0 to 1 and back, again and again. */
const wave = (phase: number): number => Math.abs(((phase + 1) % 2) - 1);

export const mandelbrot = kernel({
  name: 'mandelbrot',
  params: {
    pixels: { overwrite: 'uint8' },
    width: 'int32',
    limit: 'int32',
    view: struct({ left: 'float64', top: 'float64', step: 'float64' }),
  },
  uses: () => [escapeTime, wave],
  each(i, { pixels, width, limit, view }) {
    const steps = escapeTime(view.left + (i % width) * view.step, view.top - Math.floor(i / width) * view.step, limit);
    const phase = steps < limit ? Math.sqrt(steps) : 0;
    pixels[4 * i] = 255 * wave(phase / 9);
    pixels[4 * i + 1] = 255 * wave(phase / 7);
    pixels[4 * i + 2] = 255 * wave(phase / 4);
    pixels[4 * i + 3] = 255;
  },
});
