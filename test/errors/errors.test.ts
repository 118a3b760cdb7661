import { UVec, UVecError } from 'uvec';
import { failNext } from 'uvec/emulator';
import { expect, test } from 'vitest';
import { refusal, thrownBy } from '../support/expect.js';
import { startPool } from '../support/threads.js';
import { counting } from '../support/vectors.js';

function failToAllocate() {
  failNext('emu:0', 'alloc');
  counting(1, 'emu:0');
}

test.each<[string, () => unknown, string[]]>([
  ['RANGE', () => counting(17).get(23), ['17', '23']],
  ['LENGTH', () => counting(17).copyFrom(new Int32Array(23)), ['17', '23']],
  ['DTYPE', () => UVec.scalar('uint8', 300), ['uint8', '300']],
  ['DEVICE', () => counting(1, 'emu:9' as never), ['emu:9']],
  ['OUT_OF_MEMORY', failToAllocate, ['emu:0']],
])('ERR_UVEC_%s is a UVecError that gives the values, and can be rebuilt', (code, fail, values) => {
  const error = thrownBy(fail);
  expect(error).toBeInstanceOf(UVecError);
  expect(error).toBeInstanceOf(Error);
  expect(error).toEqual(refusal(code));
  for (const value of values) expect(error.message).toContain(value);

  const rebuilt = UVecError.from(structuredClone(error));
  expect(rebuilt).toBeInstanceOf(UVecError);
  expect(rebuilt).toMatchObject({ code: `ERR_UVEC_${code}`, message: error.message });
});

test('an error from a piscina worker is rebuilt', async () => {
  const run = startPool(1);
  const error = await run(({ UVec }) => UVec.zeros('int32', 1).get(1)).catch((thrown) => thrown);
  expect(UVecError.from(error)).toBeInstanceOf(UVecError);
  expect(UVecError.from(error)).toEqual(refusal('RANGE'));
});
