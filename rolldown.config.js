// Joins what tsc has made of src/ into one file and a small one for each entry. A thread takes four times as long to
// load the modules one by one.
const output = {
  cleanDir: true,
  minifyInternalExports: false,
  codeSplitting: {
    groups: [{ name: 'core', test: /dist\/src\/(?!io\/|ipc\/|ops\/|piscina\/)\w+\/(\w+\/)?[\w-]+\.js$/ }],
  },
};

const shared = { platform: 'node', external: /^[^./]/, logLevel: 'warn' };

const library = {
  input: {
    ...Object.fromEntries(
      ['index', 'emulator', 'internals', 'npy', 'safetensors', 'arrow'].map((name) => [name, `./dist/src/${name}.js`]),
    ),
    ipc: './dist/src/ipc/index.js',
    'ipc-server': './dist/src/ipc/server-thread.js',
    ops: './dist/src/ops/index.js',
    piscina: './dist/src/piscina/index.js',
    'safetensors-listing': './dist/src/io/safetensors/listing-thread.js',
  },
  ...shared,
  output: [
    { ...output, dir: 'dist/lib', chunkFileNames: '[name].js' },
    // For loaders that cannot require an ES module, such as Jest's.
    { ...output, dir: 'dist/commonjs', format: 'cjs', entryFileNames: '[name].cjs', chunkFileNames: '[name].cjs' },
  ],
};

// `kernel()` cannot wait for an import, so the compiler is one script, with its parser in it. V8 reads it faster when
// it is minified. It comes second, since the first empties the folder.
const compiler = {
  ...shared,
  external: [],
  input: './dist/src/compiler/compiler.js',
  output: { file: 'dist/commonjs/compiler.cjs', format: 'cjs', minify: { codegen: { asciiOnly: true } } },
};

export default [library, compiler];
