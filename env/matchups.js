'use strict';
// Rough damage and speed, from everything in the battle. Scripts and the value model use them; a player never does.
const {dex} = require('./showdown');
const {memoised} = require('./memoised');

const ABSORBED = {
  levitate: 'Ground', eartheater: 'Ground', flashfire: 'Fire', wellbakedbody: 'Fire', sapsipper: 'Grass',
  waterabsorb: 'Water', stormdrain: 'Water', dryskin: 'Water',
  voltabsorb: 'Electric', lightningrod: 'Electric', motordrive: 'Electric',
};
const ITEM_POWER = {choiceband: 1.5, choicespecs: 1.5, lifeorb: 1.3};
const WEATHER = {raindance: {Water: 1.5, Fire: 0.5}, sunnyday: {Fire: 1.5, Water: 0.5}};
const FIRST_TURN_ONLY = new Set(['fakeout', 'firstimpression']);

function sum(items, count) {
  let total = 0;
  for (const item of items) total += count(item);
  return total;
}

const against = memoised(attacking => memoised(defending =>
  dex.getImmunity(attacking, defending) ? 2 ** dex.getEffectiveness(attacking, defending) : 0));

function effectiveness(type, pokemon) {
  const changed = pokemon.terastallized && pokemon.terastallized !== 'Stellar';
  let factor = 1;
  for (const own of changed ? [pokemon.terastallized] : pokemon.types) factor *= against(type)(own);
  return factor;
}

function boosted(pokemon, stat) {
  const stage = pokemon.boosts[stat];
  return pokemon.storedStats[stat] * (stage >= 0 ? (2 + stage) / 2 : 2 / (2 - stage));
}

const health = pokemon => pokemon.hp / pokemon.maxhp;

/** As a share of the target's full HP, weighted by accuracy. `tera` is the user's Tera type, if it is to use one. */
function damage(user, move, target, tera = user.terastallized) {
  if (move.category === 'Status' || (FIRST_TURN_ONLY.has(move.id) && user.isActive && user.activeMoveActions)) return 0;
  const type = move.id === 'terablast' && tera ? tera : move.type;
  if (ABSORBED[target.ability] === type) return 0;
  const physical = move.category === 'Physical';
  const attack = boosted(user, move.overrideOffensiveStat || (physical ? 'atk' : 'spa'));
  const defence = boosted(target, move.overrideDefensiveStat || (physical ? 'def' : 'spd'));
  let power = (move.basePower || 60) * (Array.isArray(move.multihit) ? 3 : move.multihit || 1);
  power *= 1 + 0.5 * user.types.includes(type) + 0.5 * (tera === type);
  power *= (ITEM_POWER[user.item] ?? 1) * (WEATHER[user.battle.field.weather]?.[type] ?? 1);
  if (physical && user.status === 'brn' && user.ability !== 'guts') power /= 2;
  if (move.accuracy !== true) power *= move.accuracy / 100;
  return (0.4 * user.level + 2) * power * attack / defence / 54 * effectiveness(type, target) / target.maxhp;
}

function hardestHit(user, target) {
  let most = 0;
  for (const slot of user.moveSlots) {
    if (!slot.pp || (user.isActive && slot.disabled)) continue;
    most = Math.max(most, damage(user, dex.moves.getByID(slot.id), target));
  }
  return most;
}

/** The higher moves first. */
function speed(pokemon) {
  let value = boosted(pokemon, 'spe');
  if (pokemon.item === 'choicescarf') value *= 1.5;
  if (pokemon.status === 'par') value /= 2;
  if (pokemon.side.sideConditions.tailwind) value *= 2;
  return pokemon.battle.field.pseudoWeather.trickroom ? -value : value;
}

module.exports = {
  ABSORBED, FIRST_TURN_ONLY, WEATHER, against, boosted, damage, effectiveness, hardestHit, health, speed, sum,
};
