// What a file is, by its first bytes, so that a refusal can say which call reads it.
// biome-ignore-all lint/suspicious/noControlCharactersInRegex: these are binary signatures
import { show } from '../errors/checks.js';
import { fail } from '../errors/error.js';
import type { Input } from './input.js';

const PREFIX_BYTES = 48;

/** Each pattern is for the bytes as Latin-1. The first that matches counts. */
const FORMATS = {
  npy: [/^\x93NUMPY/, "a .npy file. Read it with load() of 'uvec/npy'"],
  npz: [
    /^PK(?:\x03\x04|\x05\x06)/,
    "a zip archive. Read a .npz file with loadArchive() of 'uvec/npy'. " +
      'Write a checkpoint from torch.save() again with safetensors.torch.save_file()',
  ],
  safetensors: [/^.{7}[^\s -~]\s*\{/s, "a safetensors file. Read it with load() of 'uvec/safetensors'"],
  json: [
    /^(?:\xef\xbb\xbf)?\s*\{/,
    "JSON. If it is a sharded model's index, give its path to load() of 'uvec/safetensors'",
  ],
  arrow: [/^(?:ARROW1|\xff{4})/, "Arrow data. Read it with load() of 'uvec/arrow'"],
  pointer: [/^version https:\/\/git-lfs/, 'a Git LFS pointer to the real file. Fetch that with `git lfs pull`'],
  gzip: [/^\x1f\x8b/, 'compressed with gzip. Unpack it, or pass a stream through zlib.createGunzip()'],
  page: [/^(?:\xef\xbb\xbf)?\s*<(?:!doctype|html|\?xml)/i, 'a web page, such as a failed download leaves'],
  utf16: [/^(?:\xff\xfe|\xfe\xff)/, "text in UTF-16, such as PowerShell's > makes. Copy the original byte for byte"],
  feather: [/^FEA1/, "a Feather file of version 1. Write it again with today's pyarrow"],
  gguf: [/^GGUF/, 'a GGUF model, which uvec does not read. Use its safetensors version'],
  hdf5: [/^\x89HDF/, 'an HDF5 file, which uvec does not read. Save its arrays with numpy.save()'],
  parquet: [/^PAR1/, "a Parquet file. Read it into an Arrow table, and use fromArrow() of 'uvec/arrow'"],
  pickle: [/^\x80[\x02-\x05]/, 'a Python pickle, which only Python can run. Write it with numpy.save() or safetensors'],
} as const satisfies Record<string, [RegExp, string]>;

type Format = keyof typeof FORMATS;

export const PYTORCH_CHECKPOINT =
  'it is a checkpoint from torch.save(), which only Python can run. Write it with safetensors.torch.save_file().';

/** Returns which of the `wanted` formats the input has, or refuses it. `name` describes the first, for the message. */
export async function checkFormat<F extends Format>(input: Input, name: string, ...wanted: F[]): Promise<F> {
  const prefix = (await input.peek(PREFIX_BYTES)).toString('latin1');
  const found = [...wanted, ...(Object.keys(FORMATS) as Format[])].find((each) => FORMATS[each][0].test(prefix));
  if (wanted.includes(found as F)) return found as F;
  if (found) fail('ARGUMENT', `it is ${FORMATS[found][1]}.`);
  if (prefix.length < 9 && !/^[ -~\s]+$/.test(prefix))
    fail('LENGTH', `it is truncated: it has only ${prefix.length} bytes.`);
  return fail('ARGUMENT', `it is not ${name}: it begins with ${show(prefix.slice(0, 16))}.`);
}
