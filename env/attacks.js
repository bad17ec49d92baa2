'use strict';
// Plays single attacks with Showdown's own move code, on a stage that holds only what one seat knows.
const {dex} = require('./showdown');
const {Stage} = require('./stage');

const MEAN_ROLL = 0.925;
// The chance that each hit of a move with two to five happens.
const REACH = {plain: [1, 1, 0.65, 0.3, 0.15], loadeddice: [1, 1, 1, 1, 0.5]};
// Three times in ten its power doubles.
const MEAN_GAIN = {ficklebeam: 1.3};
// They return what the foe is yet to deal, so only an immunity is known.
const RETORTS = ['counter', 'mirrorcoat', 'metalburst', 'comeuppance'];
const AFTERMATH = ['secondaries', 'selfDrops', 'forceSwitch', 'applyRecoilDamage', 'afterMoveSecondaryEvent'];

let stage = null;
/** The attack in play: by slot, its chance of hitting, the HP that it has taken and its type multiplier. */
let tally = null;

/** Every attack hits, and counts by its chance. Nothing else that needs luck happens. */
function withoutLuck(battle) {
  battle.randomizer = damage => Math.floor(damage * MEAN_ROLL);
  battle.prng = {
    shuffle() {},
    random: (from = 1, to = 0) => Math.floor((from + to) / 2),
    randomChance(times, outOf) {
      if (outOf !== 100) return times >= outOf;
      tally.chances[battle.activeTarget.side.n] *= Math.min(1, times / 100);
      return true;
    },
    sample(items) {
      if (typeof items[0] !== 'number') return items[0];
      tally.reach = REACH[tally.user.hasItem('loadeddice') ? 'loadeddice' : 'plain'];
      return tally.reach.length;
    },
  };
}

function takeDamage(amount) {
  const slot = this.side.n, {chances, reach, move} = tally;
  if (this !== tally.user && move) tally.taken[slot] += amount * chances[slot] * (reach?.[move.hit - 1] ?? 1);
  // Nobody faints, so that damage beyond a knock-out counts.
  this.hp = Math.max(1, this.hp - amount);
  return amount;
}

/** Everybody else is taken to attack without priority. Sucker Punch and Upper Hand find what they need. */
function movesLater(pokemon) {
  const {user, move} = tally;
  return pokemon !== user && (move.priority ? move.priority > 0 : pokemon.getActionSpeed() < user.getActionSpeed());
}

function build() {
  const built = new Stage({damage: takeDamage}), {battle} = built, {actions} = battle;
  withoutLuck(battle);
  for (const step of AFTERMATH) actions[step] = damage => damage;
  const coming = {choice: 'move', move: dex.moves.get('quickattack')};
  battle.queue.willMove = pokemon => movesLater(pokemon) ? coming : null;
  const getDamage = actions.getDamage.bind(actions);
  actions.getDamage = (user, target, move, quietly) => {
    const damage = getDamage(user, target, move, quietly);
    // The type chart leaves fixed damage alone, and then the modifier stays 0.
    if (damage !== false) tally.factors[target.side.n] ??= 2 ** target.getMoveHitData(move).typeMod;
    return damage;
  };
  return built;
}

/** A move that takes more than a turn is weighed as it lands. */
function asItLands(id, user, known) {
  const move = dex.getActiveMove(id), charge = move.onTryMove;
  if (move.flags.charge) {
    move.onTryMove = function (...parties) {
      if (!known.effects.includes(`charging ${move.name}`)) charge.apply(this, parties);
    };
  }
  if (move.flags.futuremove) Object.assign(move, {onTry: undefined, ignoreImmunity: false});
  if (RETORTS.includes(id)) move.onTry = undefined;
  if (id === 'beatup') {
    move.allies = [known.species, ...known.healthy_bench].map(species => ({set: {species}}));
    Object.assign(move, {multihit: move.allies.length, onModifyMove: undefined});
  }
  const priority = user.battle.singleEvent('ModifyPriority', move, null, user, null, null, move.priority);
  move.priority = user.battle.runEvent('ModifyPriority', user, null, move, priority);
  return move;
}

function play(scene, {user: slot, move: id, target, tera}) {
  const {battle, slots} = stage, user = slots[slot], known = scene.fighters[slot];
  tally = {user, chances: [1, 1, 1, 1], taken: [0, 0, 0, 0], factors: [null, null, null, null], reach: null, move: null};
  stage.reset();
  if (known.entering) stage.enter(user);
  if (tera) battle.actions.terastallize(user);
  tally.move = asItLands(id, user, known);
  for (const pokemon of slots) stage.hideIfCharging(pokemon, movesLater);
  battle.actions.useMove(tally.move, user, {target: slots[target]});
  battle.clearActiveMove(true);
  return slots.flatMap(({maxhp}, n) =>
    tally.factors[n] === null ? [] : [[n, tally.taken[n] * (MEAN_GAIN[id] ?? 1) / maxhp, tally.factors[n]]]);
}

/** For each attack, [slot, share of full HP, type multiplier] of each Pokémon that it reaches. */
function tryAttacks({scene, attacks}) {
  stage ??= build();
  try {
    stage.set(scene);
    return attacks.map(attack => play(scene, attack));
  } catch (error) {
    stage = null; // It may have stopped inside an event.
    throw error;
  }
}

module.exports = {tryAttacks};
