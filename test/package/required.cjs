// Each entry that is named on the command line gives the same things to `require` as to `import`.
const assert = require('node:assert/strict');

async function main() {
  for (const entry of process.argv.slice(2)) {
    const [required, imported] = [require(entry), await import(entry)];
    assert.notEqual(Object.keys(imported).length, 0);
    for (const name of Object.keys(imported)) assert.equal(required[name], imported[name], `${name} of ${entry}`);
  }
  assert.equal(require('uvec').UVec.full('int32', 3, 7, { device: 'emu:0' }).get(2), 7);
}

main();
