'use strict';
// Speeds Showdown up without changing a line of its output. It leans on internals, so on one version.
const {VERSION, dex} = require('./showdown');
const events = require('./events');
const {memoised} = require('./memoised');

const KNOWN_VERSION = '0.11.11';
const SET_DURING_A_MOVE = [
  'hit', 'sourceEffect', 'isExternal', 'spreadHit', 'totalDamage', 'lastHit', 'moveHitData', 'selfDropped',
  'pranksterBoosted', 'smartTarget', 'isZOrMaxPowered',
];

function rememberLookups() {
  for (const table of [dex.moves, dex.abilities, dex.items, dex.conditions, dex.species]) {
    const stock = table.get.bind(table), byName = memoised(stock);
    table.get = name => typeof name === 'string' ? byName(name) : stock(name);
  }
  const format = dex.formats.get.bind(dex.formats), ruleByName = memoised(format);
  dex.formats.get = (name, trusted) => typeof name === 'string' && !trusted ? ruleByName(name) : format(name, trusted);
}

/** Each move has its own set of fields. Giving all of them one shape lets V8 optimise the code that reads them. */
function copyMovesQuickly() {
  const moves = dex.moves.all();
  const fields = [...new Set([...moves.flatMap(Object.keys), ...SET_DURING_A_MOVE])];
  const ActiveMove = new Function('move', fields.map(key => `this.${key} = move.${key};`).join(''));
  ActiveMove.prototype = Object.getPrototypeOf(moves[0]);
  const plans = new Map(moves.map(move => [move, {
    template: new ActiveMove({...move, hit: 0}),
    nested: Object.keys(move).filter(key => key !== 'flags' && move[key] && typeof move[key] === 'object'),
    flags: {...move.flags},
  }]));
  const stock = dex.getActiveMove.bind(dex);
  dex.getActiveMove = name => {
    if (typeof name?.hit === 'number') return name;
    const plan = plans.get(dex.moves.get(name));
    if (!plan) return stock(name);
    const copy = new ActiveMove(plan.template);
    copy.flags = {...plan.flags};
    for (const key of plan.nested) copy[key] = dex.deepClone(copy[key]);
    return copy;
  };
}

function install(version = VERSION) {
  if (version !== KNOWN_VERSION) {
    throw new Error(`The fast path is for Showdown ${KNOWN_VERSION}, not ${version}. Set POKECOORD_FAST_SIM=0.`);
  }
  events.install();
  rememberLookups();
  copyMovesQuickly();
}

module.exports = {install};
