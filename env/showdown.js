'use strict';
// The installed simulator. NODE_PATH points at the cache folder that holds it.
const showdown = require('pokemon-showdown/dist/sim');

const FORMAT = 'gen9multirandombattle';
const VERSION = require('pokemon-showdown/package.json').version;
const dex = showdown.Dex.forFormat(FORMAT);

module.exports = {...showdown, dex, FORMAT, VERSION};
