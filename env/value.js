'use strict';
// The value model: a logistic function of the differences between the two teams' assets.
const {sum} = require('./matchups');

const FORMATS = {1: require('./features_v1'), 2: require('./features')};
const NEWEST = 2;

function teamOf(battle, half) {
  const seats = [battle.sides[half], battle.sides[half + 2]].filter(side => side.pokemon.some(pokemon => pokemon.hp));
  const standing = seats.flatMap(side => side.pokemon.filter(pokemon => pokemon.hp));
  return {seats, standing, conditions: battle.sides[half].sideConditions};
}

/** Side 0's lead in each asset, and the share of all HP that is left. */
function features(battle, format = NEWEST) {
  const [ours, theirs] = FORMATS[format].assets(teamOf(battle, 0), teamOf(battle, 1));
  const names = Object.keys(ours);
  return {names, leads: names.map(name => ours[name] - theirs[name]), early: (ours.hp + theirs.hp) / 12};
}

/** Side 0's chance of winning. The model has an early and a late weight for each feature. */
function winChance(battle, {format_version: format, weights}) {
  const {names, leads, early} = features(battle, format);
  const logit = sum(names.keys(), n =>
    weights[names[n]][0] * (leads[n] * early) + weights[names[n]][1] * (leads[n] * (1 - early)));
  return 1 / (1 + Math.exp(-logit));
}

module.exports = {features, winChance};
