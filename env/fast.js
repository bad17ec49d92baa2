'use strict';
// Speeds Showdown up without changing a line of its output. It leans on internals, so on one version.
const v8 = require('node:v8');
const {FORMAT, Side, Teams, VERSION, dex} = require('./showdown');
const events = require('./events');
const {memoised} = require('./memoised');

const KNOWN_VERSION = '0.11.11';
const SET_DURING_A_MOVE = [
  'hit', 'sourceEffect', 'isExternal', 'spreadHit', 'totalDamage', 'lastHit', 'moveHitData', 'selfDropped',
  'pranksterBoosted', 'smartTarget', 'isZOrMaxPowered', 'hitTargets', 'infiltrates', 'typeChangerBoosted', 'hasBounced',
  'ruinedAtk', 'ruinedDef', 'ruinedSpA', 'ruinedSpD', 'allies', 'stellarBoosted',
];

function rememberLookups() {
  for (const table of [dex.moves, dex.abilities, dex.items, dex.conditions, dex.species, dex.types]) {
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

/** Showdown adds these fields in mid-battle, and V8 throws its optimised code away at each new shape. */
function givePokemonOneShape() {
  const stock = Side.prototype.addPokemon;
  Side.prototype.addPokemon = function (set) {
    const pokemon = stock.call(this, set);
    pokemon.lastMoveTargetLoc = pokemon.pendingStaleness = pokemon.staleness = undefined;
    return pokemon;
  };
}

/** A request's `ally` repeats the partner's own `side`, and nothing reads it. */
function leaveAllyOutOfRequests() {
  const stock = Side.prototype.getRequestData;
  Side.prototype.getRequestData = function (forAlly) {
    return forAlly ? undefined : stock.call(this);
  };
}

/** Every team of the format starts from the same pool, and uses up only the list of base species. */
function rememberTeamPool() {
  const generator = Object.getPrototypeOf(Teams.getGenerator(FORMAT)), stock = generator.getPokemonPool;
  let pool;
  generator.getPokemonPool = function (...given) {
    pool ??= stock.apply(this, given);
    return [pool[0], pool[1].slice()];
  };
}

/** V8 11 optimises early and often, which takes a third of the CPU of 500 battles. Later ones have no such flag. */
function optimiseOnlyHotCode() {
  if (process.versions.v8.startsWith('11.')) v8.setFlagsFromString('--interrupt-budget=400000');
}

function install(version = VERSION) {
  if (version !== KNOWN_VERSION) {
    throw new Error(`The fast path is for Showdown ${KNOWN_VERSION}, not ${version}. Set POKECOORD_FAST_SIM=0.`);
  }
  optimiseOnlyHotCode();
  events.install();
  rememberLookups();
  copyMovesQuickly();
  givePokemonOneShape();
  leaveAllyOutOfRequests();
  rememberTeamPool();
}

module.exports = {install};
