// Temperatures from 0 to 1 as a grey PNG file.
import { writeFileSync } from 'node:fs';
import { PNG } from 'pngjs';
import type { ReadonlyUVec } from 'uvec';

const GREY = 0;
const NO_FILTER = 0;

export interface Frame {
  plate: ReadonlyUVec<'float32'>;
  size: number;
  file: string;
}

export function saveFrame({ plate, size, file }: Frame): void {
  const data = Buffer.alloc(size * size);
  plate.read((cells) => {
    for (let at = 0; at < cells.length; at++) data[at] = 255 * cells[at];
  });
  const image = Object.assign(new PNG(), { width: size, height: size, data });
  const options = { colorType: GREY, inputColorType: GREY, inputHasAlpha: false, filterType: NO_FILTER } as const;
  writeFileSync(file, PNG.sync.write(image, options));
}
