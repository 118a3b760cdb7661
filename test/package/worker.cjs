// A user's pool worker, as CommonJS.
const { task } = require('uvec/piscina');

module.exports = task(({ v }) => v.fill(v.get(0) + 1));
