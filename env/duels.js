'use strict';
// Each Pokémon against each foe, for the value model. Tera is left out unless it is asked for: it is an asset of its own.
const {dex} = require('./showdown');
const {ABSORBED, FIRST_TURN_ONLY, WEATHER, against, boosted, health, speed} = require('./matchups');

const ITEM_POWER = {lifeorb: [1.3, 1.3], choiceband: [1.5, 1], choicespecs: [1, 1.5], lightball: [2, 2]};
const ITEM_GUARD = {eviolite: [1.5, 1.5], assaultvest: [1, 1.5]};
const ABILITY_POWER = {hugepower: [2, 1], purepower: [2, 1], hustle: [1.2, 1], toughclaws: [1.3, 1], sheerforce: [1.3, 1.3]};
const ABILITY_GUARD = {furcoat: [2, 1], fluffy: [2, 1], icescales: [1, 2]};
const NORMAL_BECOMES = {pixilate: 'Fairy', galvanize: 'Electric', aerilate: 'Flying', refrigerate: 'Ice'};
const CHANCE_TO_ACT = {slp: 0.4, frz: 0.3, par: 0.75};
/** Index 0 is physical and 1 special. */
const factor = (table, id, kind) => table[id]?.[kind] ?? 1;

function attack(user, move) {
  const kind = move.category === 'Physical' ? 0 : 1, {ability, status} = user;
  const changed = move.type === 'Normal' && NORMAL_BECOMES[ability], type = changed || move.type;
  let power = move.basePower || 60;
  if (ability === 'technician' && power <= 60) power *= 1.5;
  if (changed) power *= 1.2;
  if (move.id === 'facade' && status) power *= 2;
  power *= Array.isArray(move.multihit) ? (user.item === 'loadeddice' ? 4.5 : 3) : move.multihit || 1;
  power *= factor(ITEM_POWER, user.item, kind) * factor(ABILITY_POWER, ability, kind);
  if (!kind && status) power *= ability === 'guts' ? 1.5 : status === 'brn' && move.id !== 'facade' ? 0.5 : 1;
  power *= (WEATHER[user.battle.field.weather]?.[type] ?? 1) * (CHANCE_TO_ACT[status] ?? 1);
  if (move.accuracy !== true) power *= move.accuracy / 100;
  return {
    type, blast: move.id === 'terablast', priority: move.priority > 0, spread: move.target.startsWith('allAdjacent'),
    against: move.overrideDefensiveStat === 'def' ? 0 : kind,
    force: (0.4 * user.level + 2) * power * boosted(user, move.overrideOffensiveStat || (kind ? 'spa' : 'atk')) / 54,
  };
}

/** What a duel needs to know of a Pokémon, worked out once. */
function fighter(pokemon) {
  const {isActive: active, item, ability, maxhp} = pokemon;
  const moves = pokemon.moveSlots.filter(slot => slot.pp && !(active && slot.disabled)).map(({id}) => dex.moves.getByID(id));
  const usable = ({id, category}) => category !== 'Status' && !(FIRST_TURN_ONLY.has(id) && active && pokemon.activeMoveActions);
  return {
    pokemon, active, moves, health: health(pokemon), speed: speed(pokemon), types: pokemon.types,
    tera: pokemon.terastallized || pokemon.canTerastallize || null,
    absorbs: item === 'airballoon' ? 'Ground' : ABSORBED[ability],
    stab: ability === 'adaptability' ? 1 : 0.5,
    attacks: moves.filter(usable).map(move => attack(pokemon, move)),
    guard: ['def', 'spd'].map((stat, kind) =>
      boosted(pokemon, stat) * maxhp * factor(ITEM_GUARD, item, kind) * factor(ABILITY_GUARD, ability, kind)),
  };
}

function hit(own, move, foe, ownTera, foeTera) {
  const type = move.blast && ownTera ? ownTera : move.type;
  if (foe.absorbs === type) return 0;
  let force = move.force * (1 + own.stab * own.types.includes(type) + 0.5 * (ownTera === type));
  const chart = against(type);
  if (foeTera && foeTera !== 'Stellar') force *= chart(foeTera);
  else for (const each of foe.types) force *= chart(each);
  return force / foe.guard[move.against];
}

/** The share of the foe's full HP that the hardest of `attacks` takes, which is at most what it has left. */
function taken(own, foe, {ownTera = null, foeTera = null, attacks = own.attacks} = {}) {
  let most = 0;
  for (const move of attacks) most = Math.max(most, hit(own, move, foe, ownTera, foeTera));
  return Math.min(most, foe.health);
}

module.exports = {fighter, taken};
