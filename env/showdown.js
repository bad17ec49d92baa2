'use strict';
// The installed simulator. NODE_PATH points at the cache folder that holds it.
const {Battle, BattleStream, Dex, PRNG, Pokemon, TeamValidator, Teams, toID} = require('pokemon-showdown/dist/sim');

const FORMAT = 'gen9multirandombattle';
const VERSION = require('pokemon-showdown/package.json').version;
const dex = Dex.forFormat(FORMAT);

module.exports = {Battle, BattleStream, Dex, PRNG, Pokemon, TeamValidator, Teams, toID, dex, FORMAT, VERSION};
