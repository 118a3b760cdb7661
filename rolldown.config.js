// Joins what tsc has made of src/ into one file and a small one for each entry. A thread takes four times as long to
// load the modules one by one.
export default {
  input: {
    ...Object.fromEntries(
      ['index', 'emulator', 'internals', 'npy', 'arrow'].map((name) => [name, `./dist/src/${name}.js`]),
    ),
    piscina: './dist/src/piscina/index.js',
  },
  platform: 'node',
  external: /^[^./]/,
  logLevel: 'warn',
  output: {
    dir: 'dist/lib',
    cleanDir: true,
    chunkFileNames: '[name].js',
    minifyInternalExports: false,
    codeSplitting: { groups: [{ name: 'core', test: /dist\/src\/(?!io\/|piscina\/)\w+\/(\w+\/)?[\w-]+\.js$/ }] },
  },
};
