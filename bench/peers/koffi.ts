// koffi's addon, from its package for this system. The package `koffi` adds nothing that the peers use, and it has
// an install script, for which pnpm would refuse to install uvec.
import { createRequire } from 'node:module';

export const koffi: typeof import('koffi').default = createRequire(import.meta.url)(
  `@koromix/koffi-${process.platform}-${process.arch}`,
);
