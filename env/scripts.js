'use strict';
// The scripted players that go on in forks. Each gives a seat's choice, and may read the whole battle.
const {dex} = require('./showdown');
const {boosted, damage, effectiveness, hardestHit, health, speed} = require('./matchups');

const SPREAD = new Set(['allAdjacent', 'allAdjacentFoes']);
const AIMED = new Set(['normal', 'any', 'adjacentFoe']);
const NEEDS_AN_ALLY = new Set(['adjacentAlly', 'adjacentAllyOrSelf']);
// In shares of one Pokémon's HP, as damage is.
const KNOCK_OUT = 0.3;
const STATUS_WORTH = {slp: 0.6, brn: 0.3, par: 0.3, tox: 0.2, psn: 0.1};
const SIDE_WORTH = {tailwind: 0.35, auroraveil: 0.4, reflect: 0.3, lightscreen: 0.3, stickyweb: 0.25, stealthrock: 0.2};
const TERA_GAIN = 0.1;
const TERA_SHELTER = 0.25;

const aimAt = foe => foe.side.n < 2 ? 1 : 2;

/** The moves that the seat is free to pick, each with its kind of target. A locked move is not among them. */
function usableMoves(side) {
  const user = side.active[0];
  return side.activeRequest.active[0].moves.filter(slot => {
    const known = user.moveSlots.find(own => own.id === slot.id);
    return slot.target && known && !known.disabled && !slot.disabled;
  }).map(slot => ({move: dex.moves.getByID(slot.id), target: slot.target}));
}

/** The places in the seat's team that it could switch to. */
function bench(side) {
  const user = side.active[0];
  const barred = side.requestState === 'switch' ? side.slotConditions[0].revivalblessing : user.trapped || !user.hp;
  if (barred || side.activeRequest.active?.[0].trapped) return [];
  return [1, 2].filter(place => side.pokemon[place]?.hp);
}

/** The attack with the most `worth(move, target, share)`, where a spread move's share of its power is under 1. */
function bestAttack(side, worth) {
  const foes = side.foes(), ally = side.allySide.active[0];
  let best = {choice: 'default', worth: 0};
  const consider = (choice, value) => value > best.worth && (best = {choice, worth: value});
  for (const {move, target} of usableMoves(side)) {
    if (move.category === 'Status') continue;
    if (AIMED.has(target)) {
      for (const foe of foes) consider(`move ${move.id} ${aimAt(foe)}`, worth(move, foe, 1));
      continue;
    }
    const share = SPREAD.has(target) ? (foes.length > 1 ? 0.75 : 1) : 1 / foes.length;
    const harm = target === 'allAdjacent' && ally.hp ? worth(move, ally, 0.75) : 0;
    consider(`move ${move.id}`, foes.reduce((total, foe) => total + worth(move, foe, share), 0) - harm);
  }
  return best;
}

/** Expected damage in arbitrary units, from the facts that the max-damage bot uses. */
function plainDamage(user, move, target) {
  if (move.id === 'fakeout' && user.activeMoveActions) return 0;
  const physical = move.category === 'Physical';
  let power = (move.basePower || 60) * (Array.isArray(move.multihit) ? 3 : move.multihit || 1);
  if (user.types.includes(move.type) || user.terastallized === move.type) power *= 1.5;
  power *= effectiveness(move.type, target);
  if (move.accuracy !== true) power *= move.accuracy / 100;
  return power * boosted(user, physical ? 'atk' : 'spa') / boosted(target, physical ? 'def' : 'spd') / target.maxhp;
}

function maxDamage(side) {
  if (side.requestState === 'switch') return 'default';
  return bestAttack(side, (move, target, share) => share * plainDamage(side.active[0], move, target)).choice;
}

function attackWorth(user, tera) {
  return (move, target, share) => {
    const dealt = share * damage(user, move, target, tera);
    const flinches = move.id === 'fakeout' && dealt > 0;
    return dealt >= health(target) ? health(target) + KNOCK_OUT * (1 + (move.priority > 0)) : dealt + 0.3 * flinches;
  };
}

/** The share of its remaining HP that the foes' hardest hit would take. */
const danger = (pokemon, foes) => Math.max(0, ...foes.map(foe => hardestHit(foe, pokemon))) / health(pokemon);

function supportWorth(side, move, foe, attack) {
  const user = side.active[0], foes = side.foes(), threat = danger(user, foes);
  if (foe) return foe.status || !foe.runStatusImmunity(move.status) ? 0 : (STATUS_WORTH[move.status] ?? 0) * health(foe);
  if (move.stallingMove) {
    const doomed = foes.some(each => speed(each) > speed(user) && hardestHit(each, user) >= health(user));
    return doomed && side.allySide.active[0].hp && !user.volatiles.stall ? 0.8 : 0;
  }
  if (move.flags.heal && move.target === 'self') return health(user) < 0.5 && threat < 1 ? 0.5 : 0;
  if (move.boosts && move.target === 'self') {
    const fresh = Object.entries(move.boosts).some(([stat, stages]) => stages > 0 && user.boosts[stat] <= 0);
    return fresh && threat < 0.4 && attack < 0.6 ? 0.6 : 0;
  }
  const holder = move.target === 'foeSide' ? side.foe : side;
  return holder.sideConditions[move.sideCondition] ? 0 : SIDE_WORTH[move.sideCondition] ?? 0;
}

function bestNewcomer(side) {
  const foes = side.foes();
  const newcomers = bench(side).map(place => {
    const pokemon = side.pokemon[place];
    const offence = Math.max(0, ...foes.map(foe => Math.min(hardestHit(pokemon, foe), health(foe))));
    return {choice: `switch ${place + 1}`, worth: offence - 0.3 * Math.min(1, danger(pokemon, foes))};
  });
  return newcomers.sort((a, b) => b.worth - a.worth)[0];
}

/** Attacks, uses Tera when it adds damage or would be lost, supports when that beats attacking, and leaves a wall. */
function allRound(side) {
  if (side.requestState === 'switch') return bestNewcomer(side)?.choice ?? 'default';
  const user = side.active[0], tera = side.activeRequest.active[0].canTerastallize;
  let best = bestAttack(side, attackWorth(user, user.terastallized));
  const attack = best.worth;
  if (tera) {
    const strengthened = bestAttack(side, attackWorth(user, tera));
    const pays = strengthened.worth > attack + (side.pokemonLeft > 1 ? TERA_GAIN : 0);
    if (pays) best = {...strengthened, choice: `${strengthened.choice} terastallize`};
  }
  for (const {move, target} of usableMoves(side)) {
    if (move.category !== 'Status' || NEEDS_AN_ALLY.has(target)) continue;
    for (const foe of AIMED.has(target) ? side.foes() : [null]) {
      const worth = foe && !move.status ? 0 : supportWorth(side, move, foe, attack);
      if (worth > best.worth) best = {choice: `move ${move.id}${foe ? ` ${aimAt(foe)}` : ''}`, worth};
    }
  }
  const newcomer = best.worth < 0.15 && bestNewcomer(side);
  return newcomer && newcomer.worth > best.worth + 0.2 ? newcomer.choice : best.choice;
}

/** All-round, and also uses Tera to blunt a hit. A model fitted on play that wastes its Tera would not value keeping it. */
function wholeGame(side) {
  const choice = allRound(side), user = side.active[0];
  const tera = side.requestState === 'move' && side.activeRequest.active[0].canTerastallize;
  const [verb, id] = choice.split(' ');
  if (!tera || verb !== 'move' || choice.endsWith('terastallize') || dex.moves.getByID(id).stallingMove) return choice;
  const loss = () => Math.min(1, danger(user, side.foes())) * health(user), before = loss();
  const own = user.terastallized;
  user.terastallized = tera;
  const spared = before - loss();
  user.terastallized = own;
  return spared > (side.pokemonLeft > 1 ? TERA_SHELTER : 0) ? `${choice} terastallize` : choice;
}

/** Any move at a foe, now and then with Tera, or any switch. */
function atRandom(side, prng) {
  const choices = bench(side).map(place => `switch ${place + 1}`);
  if (side.requestState === 'move') {
    const tera = side.activeRequest.active[0].canTerastallize && prng.randomChance(1, 3) ? ' terastallize' : '';
    for (const {move, target} of usableMoves(side)) {
      if (NEEDS_AN_ALLY.has(target) || !side.foes().length) continue;
      choices.push(`move ${move.id}${AIMED.has(target) ? ` ${aimAt(prng.sample(side.foes()))}` : ''}${tera}`);
    }
  }
  return choices.length ? prng.sample(choices) : 'default';
}

module.exports = {SCRIPTS: {'max-damage': maxDamage, 'all-round': allRound}, atRandom, wholeGame};
