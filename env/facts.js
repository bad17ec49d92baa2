'use strict';
// Answers what teammates argue about, by the simulator's own events. Those may draw luck, so each replays the battle.
const {dex} = require('./showdown');
const {replay} = require('./battles');

const standing = (battle, seat) => battle.getSide(seat).active.find(pokemon => pokemon?.hp);

/** Above 0 if `one` has the higher Speed, with boosts, items and Tailwind. Trick Room turns the order, not the stat. */
function speedLead({inputs, one, other}) {
  const battle = replay(inputs), pair = [standing(battle, one), standing(battle, other)];
  return pair.every(Boolean) ? pair[0].getStat('spe') - pair[1].getStat('spe') : null;
}

/** The words that are true of `attack`, a move of the team's or a type, against `target`. Null if none applies. */
function matchup({inputs, seat, attack, target: place}) {
  const battle = replay(inputs), target = standing(battle, place);
  const team = [seat, battle.getSide(seat).allySide.id].map(id => standing(battle, id)).filter(Boolean);
  const isType = dex.types.isName(attack), move = battle.dex.getActiveMove(isType ? 'tackle' : attack);
  const user = team.find(pokemon => pokemon.hasMove(attack)) ?? team[0];
  if (!target || !user || move.category === 'Status') return null;
  battle.setActiveMove(move, user, target);
  if (isType) {
    move.type = attack;
  } else {
    battle.singleEvent('ModifyType', move, null, user, target, move, move);
    battle.runEvent('ModifyType', user, target, move, move);
    battle.runEvent('ModifyMove', user, target, move, move);
  }
  if (!target.runImmunity(move)) return ['immune'];
  const byChart = ['resisted', 'neutral', 'super_effective'][Math.sign(target.runEffectiveness(move)) + 1];
  // An ability such as Water Absorb stops the move, and the chart still says what it says.
  return [byChart, ...battle.singleEvent('TryHit', target.getAbility(), target.abilityState, target, user, move) ? [] : ['immune']];
}

module.exports = {matchup, speedLead};
