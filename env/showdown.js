'use strict';
// The installed simulator. NODE_PATH points at the cache folder that holds it.
const showdown = require('pokemon-showdown/dist/sim');

const FORMAT = 'gen9multirandombattle';
const VERSION = require('pokemon-showdown/package.json').version;

// What each species can learn takes half of Showdown's start to load, and no battle reads it.
const {Dex} = showdown, loadFile = Dex.loadDataFile.bind(Dex);
Dex.loadDataFile = (folder, kind) => kind === 'Learnsets' ? {} : loadFile(folder, kind);
Object.defineProperty(Dex.data, 'Learnsets', {get: () => loadFile(`${Dex.dataDir}/`, 'Learnsets')});

const dex = Dex.forFormat(FORMAT);

module.exports = {...showdown, dex, FORMAT, VERSION};
