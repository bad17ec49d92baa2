'use strict';
// Showdown asks every effect on the field for every event. Here it asks only those that can answer.
const {Battle, Pokemon, dex} = require('./showdown');
const {memoised} = require('./memoised');

const MAX_HANDLER_NAMES = 4096;
const UNPREFIXED = ['BeforeTurn', 'Update', 'Weather', 'WeatherChange', 'TerrainChange'];

let handlerCount = 0;
const handlerNamed = memoised(name => {
  const handler = {name, number: handlerCount++, heldBy: memoised(id => handlersOfId(id).includes(handler))};
  return handler;
});

const handlersOfId = memoised(id => [dex.conditions, dex.abilities, dex.items, dex.species].flatMap(table => {
  const effect = table.getByID(id);
  const names = Object.keys(effect).filter(key => key.startsWith('on') && effect[key] !== undefined);
  if (effect.onStart) names.push('onSwitchIn');
  return names.map(handlerNamed);
}));

const eventNamed = memoised(event => {
  const prefixed = prefix => handlerNamed(UNPREFIXED.includes(event) ? 'nothing' : prefix + event);
  return {
    own: handlerNamed(`on${event}`),
    ally: prefixed('onAlly'), foe: prefixed('onFoe'), any: prefixed('onAny'), source: prefixed('onSource'),
  };
});

// Which handlers a battle has ever held. Every effect gets its state from initEffectState, and entries are
// never removed, so this can only err towards Showdown's own search, also after a rewind.
const INDEX = Symbol('handlers');

const stock = Object.defineProperties({}, Object.getOwnPropertyDescriptors(Battle.prototype));

function mayHold(pokemon, {heldBy}) {
  if (heldBy(pokemon.ability) || heldBy(pokemon.item) || heldBy(pokemon.baseSpecies.id)) return true;
  if (pokemon.status && heldBy(pokemon.status)) return true;
  for (const id in pokemon.volatiles) if (heldBy(id)) return true;
  for (const id in pokemon.side.slotConditions[pokemon.position]) if (heldBy(id)) return true;
  return false;
}

function askPokemon(found, battle, pokemon, handler) {
  if (battle[INDEX][handler.number] && mayHold(pokemon, handler)) {
    found.push(...stock.findPokemonEventHandlers.call(battle, pokemon, handler.name));
  }
}

function askTeam(found, battle, half, handler, any) {
  if (!(battle[INDEX][handler.number] | battle[INDEX][any.number])) return;
  for (let n = half; n < 4; n += 2) {
    const pokemon = battle.sides[n].active[0];
    if (!pokemon?.hp) continue;
    askPokemon(found, battle, pokemon, handler);
    askPokemon(found, battle, pokemon, any);
  }
}

function askSide(found, battle, side, handler) {
  if (!battle[INDEX][handler.number]) return;
  for (const id in side.sideConditions) {
    if (handler.heldBy(id)) return found.push(...stock.findSideEventHandlers.call(battle, side, handler.name));
  }
}

function askField(found, battle, {number, name, heldBy}) {
  if (!battle[INDEX][number]) return;
  const {field} = battle;
  let held = heldBy(field.weather) || heldBy(field.terrain);
  for (const id in field.pseudoWeather) held ||= heldBy(id);
  if (held) found.push(...stock.findFieldEventHandlers.call(battle, field, name));
}

/** The handlers for an event on one Pokémon, in the order in which Showdown finds them. */
function handlersFor(battle, target, event, source) {
  const found = [];
  const half = target.side.n % 2;
  const onField = target.isActive || source?.isActive;
  if (onField) {
    askPokemon(found, battle, target, event.own);
    askTeam(found, battle, half, event.ally, event.any);
    askTeam(found, battle, 1 - half, event.foe, event.any);
  }
  if (source) askPokemon(found, battle, source, event.source);
  for (let n = 0; onField && n < 2; n++) {
    askSide(found, battle, battle.sides[n], n === half ? event.own : event.foe);
    askSide(found, battle, battle.sides[n], event.any);
  }
  askField(found, battle, event.own);
  return found;
}

const inGame = (battle, target) => battle.started && target instanceof Pokemon;

const everHeld = (index, {own, ally, foe, any, source}) =>
  index[own.number] | index[ally.number] | index[foe.number] | index[any.number] | index[source.number];

// Showdown's runEvent starts by calling findEventHandlers, which hands over what has just been found.
let justFound = null;

function unheard(battle, event, target, source) {
  if (!everHeld(battle[INDEX], event)) return !Array.isArray(target);
  if (!inGame(battle, target)) return false;
  const found = handlersFor(battle, target, event, source instanceof Pokemon ? source : null);
  if (found.length) justFound = found;
  return !found.length;
}

const replacements = {
  initEffectState(state, order) {
    if (state.id) {
      const index = this[INDEX] ??= new Uint8Array(MAX_HANDLER_NAMES);
      for (const {number} of handlersOfId(state.id)) index[number] = 1;
    }
    return stock.initEffectState.call(this, state, order);
  },
  runEvent(name, target, source, effect, relay, onEffect, fastExit) {
    const event = eventNamed(name);
    if ((onEffect && effect[event.own.name] !== undefined) || this.eventDepth >= 8 ||
        !unheard(this, event, target, source)) {
      return stock.runEvent.call(this, name, target, source, effect, relay, onEffect, fastExit);
    }
    if (typeof relay === 'number' && relay === Math.abs(Math.floor(relay))) return this.modify(relay, 1);
    return relay ?? true;
  },
  singleEvent(name, effect, state, target, source, sourceEffect, relay, callback) {
    if (!callback && effect[eventNamed(name).own.name] === undefined) return relay === undefined ? true : relay;
    return stock.singleEvent.call(this, name, effect, state, target, source, sourceEffect, relay, callback);
  },
  findEventHandlers(target, name, source) {
    const found = justFound;
    justFound = null;
    if (found) return found;
    if (inGame(this, target)) return handlersFor(this, target, eventNamed(name), source);
    return stock.findEventHandlers.call(this, target, name, source);
  },
  // With `withKey`, effects that merely have a duration are wanted too.
  findPokemonEventHandlers(pokemon, name, withKey) {
    if (!withKey && !mayHold(pokemon, handlerNamed(name))) return [];
    return stock.findPokemonEventHandlers.call(this, pokemon, name, withKey);
  },
};

module.exports = {install: () => Object.assign(Battle.prototype, replacements)};
