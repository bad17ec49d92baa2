'use strict';
// Scores forks: plays given choices from a position, then lets a scripted player go on for every seat.
const {PRNG, dex} = require('./showdown');
const {apply, choose, spell} = require('./battles');
const {copier, mark} = require('./rewind');

const SPREAD = new Set(['allAdjacent', 'allAdjacentFoes']);
const AIMED = new Set(['normal', 'any', 'adjacentFoe']);
const TURNS_TO_THE_END = 50;

const matchups = new Map();
function matchup(attacking, defending) {
  let row = matchups.get(attacking);
  if (!row) matchups.set(attacking, row = new Map());
  if (!row.has(defending)) {
    row.set(defending, dex.getImmunity(attacking, defending) ? 2 ** dex.getEffectiveness(attacking, defending) : 0);
  }
  return row.get(defending);
}

const typesOf = pokemon => pokemon.terastallized && pokemon.terastallized !== 'Stellar' ?
  [pokemon.terastallized] : pokemon.types;

function boosted(pokemon, stat) {
  const stage = pokemon.boosts[stat];
  return pokemon.storedStats[stat] * (stage >= 0 ? (2 + stage) / 2 : 2 / (2 - stage));
}

/** Expected damage in arbitrary units, from the facts that the max-damage bot uses. */
function damage(user, move, target) {
  const physical = move.category === 'Physical';
  let power = (move.basePower || 60) * (Array.isArray(move.multihit) ? 3 : move.multihit || 1);
  if (user.types.includes(move.type) || user.terastallized === move.type) power *= 1.5;
  for (const type of typesOf(target)) power *= matchup(move.type, type);
  if (move.accuracy !== true) power *= move.accuracy / 100;
  return power * boosted(user, physical ? 'atk' : 'spa') / boosted(target, physical ? 'def' : 'spd') / target.maxhp;
}

function scriptedChoice(side) {
  if (side.requestState === 'switch') return 'default';
  const user = side.active[0];
  const foes = side.foes();
  const ally = side.allySide.active[0];
  let best = 'default', most = 0;
  for (const slot of side.activeRequest.active[0].moves) {
    const known = user.moveSlots.find(own => own.id === slot.id);
    if (!slot.target || !known || known.disabled || slot.disabled) continue;
    const move = dex.moves.getByID(slot.id);
    if (move.category === 'Status' || (move.id === 'fakeout' && user.activeMoveActions)) continue;
    let total = 0;
    for (const foe of foes) {
      const dealt = damage(user, move, foe);
      total += dealt;
      if (AIMED.has(slot.target) && dealt > most) [best, most] = [`move ${slot.id} ${foe.side.n < 2 ? 1 : 2}`, dealt];
    }
    if (AIMED.has(slot.target)) continue;
    total *= SPREAD.has(slot.target) ? (foes.length > 1 ? 0.75 : 1) : 1 / foes.length;
    if (slot.target === 'allAdjacent' && ally.hp) total -= 0.75 * damage(user, move, ally);
    if (total > most) [best, most] = [`move ${slot.id}`, total];
  }
  return best;
}

function playOn(battle, choices, turns) {
  const lastTurn = battle.turn + (turns ?? TURNS_TO_THE_END);
  while (!battle.ended && battle.turn < lastTurn) {
    const asked = battle.sides.filter(side => side.requestState);
    const picks = asked.map(side => choices[side.id] ? spell(side, choices[side.id]) : scriptedChoice(side));
    asked.forEach((side, i) => choose(side, picks[i]));
    choices = {};
  }
}

/** [the winning side or null, the HP margin], for side 0. */
function standing(battle) {
  let margin = 0;
  for (const side of battle.sides) {
    for (const pokemon of side.pokemon) margin += (side.n % 2 ? -1 : 1) * pokemon.hp / pokemon.maxhp / 6;
  }
  return [battle.winner ? battle.sides.find(side => side.name === battle.winner).n % 2 : null, margin];
}

/**
 * Each fork has `at` (how many inputs precede it, ascending), `versions` (choices by seat), `lucks` (seeds)
 * and `turns`. Returns a standing by fork, version and luck.
 */
function score(inputs, forks, inPlace) {
  let battle = null, applied = 0;
  return forks.map(({at, versions, lucks, turns}) => {
    while (applied < at) battle = apply(battle, inputs[applied++]);
    const restore = inPlace ? mark(battle) : copier(battle);
    return versions.map(choices => lucks.map(luck => {
      const fork = inPlace ? battle : restore();
      fork.prng = new PRNG(luck);
      playOn(fork, choices, turns);
      const result = standing(fork);
      if (inPlace) restore();
      return result;
    }));
  });
}

module.exports = {score, standing};
