'use strict';
// Speeds Showdown up without changing a line of its output. It leans on internals, so on one version.
const {Battle, VERSION, dex} = require('./showdown');

const KNOWN_VERSION = '0.11.11';
const PREFIXES = ['on', 'onAlly', 'onFoe', 'onAny', 'onSource'];

function memoised(compute) {
  const known = new Map();
  return key => {
    let value = known.get(key);
    if (value === undefined) known.set(key, value = compute(key));
    return value;
  };
}

let handlerCount = 0;
const MAX_HANDLER_NAMES = 4096;
const handlerNumber = memoised(() => handlerCount++);
const handlersOfEvent = memoised(event => {
  const names = PREFIXES.map(prefix => prefix + event);
  return {own: names[0], numbers: names.map(handlerNumber)};
});

function handlersOf(effect) {
  const names = Object.keys(effect).filter(key => key.startsWith('on') && effect[key] !== undefined);
  if (effect.onStart) names.push('onSwitchIn');
  return names.map(handlerNumber);
}
const handlersOfId = memoised(id => [dex.conditions, dex.abilities, dex.items, dex.species]
  .flatMap(table => handlersOf(table.getByID(id))));

// Which handlers a battle has ever held. Every effect gets its state from initEffectState, and entries are
// never removed, so this can only err towards Showdown's own search, also after a rewind.
const INDEX = Symbol('handlers');
function indexOf(battle) {
  return battle[INDEX] ??= new Uint8Array(MAX_HANDLER_NAMES);
}

function wrap(owner, name, wrapper) {
  owner[name] = wrapper(owner[name]);
}

function skipAbsentHandlers() {
  const proto = Battle.prototype;
  wrap(proto, 'initEffectState', stock => function (state, order) {
    if (state.id) {
      const index = indexOf(this);
      for (const number of handlersOfId(state.id)) index[number] = 1;
    }
    return stock.call(this, state, order);
  });
  wrap(proto, 'runEvent', stock => function (event, target, source, effect, relay, onEffect, fastExit) {
    const {own, numbers} = handlersOfEvent(event);
    const index = this[INDEX];
    if (index[numbers[0]] | index[numbers[1]] | index[numbers[2]] | index[numbers[3]] | index[numbers[4]] ||
        (onEffect && effect[own] !== undefined) || Array.isArray(target) || this.eventDepth >= 8) {
      return stock.call(this, event, target, source, effect, relay, onEffect, fastExit);
    }
    if (typeof relay === 'number' && relay === Math.abs(Math.floor(relay))) return this.modify(relay, 1);
    return relay ?? true;
  });
  // With `withKey`, effects that merely have a duration are wanted too.
  for (const name of ['findPokemonEventHandlers', 'findSideEventHandlers', 'findFieldEventHandlers']) {
    wrap(proto, name, stock => function (holder, handler, withKey, customHolder) {
      if (!withKey && !this[INDEX][handlerNumber(handler)]) return [];
      return stock.call(this, holder, handler, withKey, customHolder);
    });
  }
}

function rememberLookups() {
  for (const table of [dex.moves, dex.abilities, dex.items, dex.conditions, dex.species]) {
    wrap(table, 'get', stock => {
      const byName = memoised(name => stock.call(table, name));
      return name => typeof name === 'string' ? byName(name) : stock.call(table, name);
    });
  }
}

function copyMovesQuickly() {
  const plan = memoised(move => {
    const nested = Object.keys(move).filter(key => move[key] && typeof move[key] === 'object');
    return {template: {...move, hit: 0}, nested};
  });
  dex.getActiveMove = name => {
    if (typeof name?.hit === 'number') return name;
    const move = dex.moves.get(name);
    if (!Object.isFrozen(move)) return Object.getPrototypeOf(dex).getActiveMove.call(dex, move);
    const {template, nested} = plan(move);
    const copy = {...template};
    for (const key of nested) copy[key] = dex.deepClone(copy[key]);
    return Object.setPrototypeOf(copy, Object.getPrototypeOf(move));
  };
}

function install(version = VERSION) {
  if (version !== KNOWN_VERSION) {
    throw new Error(`The fast path is for Showdown ${KNOWN_VERSION}, not ${version}. Set POKECOORD_FAST_SIM=0.`);
  }
  skipAbsentHandlers();
  rememberLookups();
  copyMovesQuickly();
}

module.exports = {install};
