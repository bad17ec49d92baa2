'use strict';
// The battles that a value model is fitted on, and those that test it.
const {PRNG} = require('./showdown');
const {apply, replay} = require('./battles');
const {CHANGES} = require('./changes');
const {TURNS_TO_THE_END, playOn, standing} = require('./playout');
const {copier, mark} = require('./rewind');
const {atRandom, wholeGame} = require('./scripts');
const {features, winChance} = require('./value');

const NAMES = Object.keys(CHANGES);

/** Returns a function that gives the battle as it is now, however often it is played on. */
function rewinder(battle, inPlace) {
  if (!inPlace) return copier(battle);
  const restore = mark(battle);
  return () => (restore(), battle);
}

/** The HP margin, the share of all HP that is left, and side 0's lead in each feature. */
function row(battle) {
  const {leads, early} = features(battle);
  return [standing(battle)[1], early, ...leads].map(value => Math.round(value * 1e3) / 1e3);
}

/** A random Pokémon on the field and one of its foes, by seat, so that they can be found again in a copy. */
function pickPair(battle, prng) {
  const side = prng.sample(battle.sides.filter(each => each.active[0].hp));
  return [side.n, prng.sample(side.foes()).side.n];
}

const change = (battle, name, pair) => Boolean(CHANGES[name](...pair.map(n => battle.sides[n].active[0])));

/** Who won a recorded battle, and a row for the start of each of its turns. */
function recorded({inputs}) {
  const rows = [];
  let battle = null, names = [];
  for (const line of inputs) {
    battle = apply(battle, line);
    if (battle.ended || battle.turn <= rows.length) continue;
    if (!rows.length) ({names} = features(battle));
    rows.push(row(battle));
  }
  return {names, battles: [{winner: standing(battle)[0], rows, unchanged: {}}]};
}

/**
 * The same for one battle from the opening for each seed. A share `rate` of turns starts with a random change, and
 * `unchanged` has such a turn's row from before it. A share `noise` of choices is random.
 */
function randomised({inputs, seeds, rate, noise}, inPlace) {
  const opening = replay(inputs), {names} = features(opening), rewind = rewinder(opening, inPlace);
  const battles = seeds.map(seed => {
    const battle = rewind(), prng = battle.prng = new PRNG(seed), rows = [], unchanged = {};
    const script = side => prng.random() < noise ? atRandom(side, prng) : wholeGame(side);
    while (!battle.ended && battle.turn <= TURNS_TO_THE_END) {
      const found = row(battle);
      const changed = prng.random() < rate && change(battle, prng.sample(NAMES), pickPair(battle, prng));
      if (changed) unchanged[rows.length] = found;
      rows.push(changed ? row(battle) : found);
      playOn(battle, {}, 1, script);
    }
    return {winner: standing(battle)[0], rows, unchanged};
  });
  return {names, battles};
}

/**
 * Plays `turns` turns, and then tries each change. Returns, for each that took hold, what it added to the team's
 * chance of winning by each model, and to its result when played to the end. Nothing if the battle was over by then.
 */
function intervene({inputs, turns, seed, lucks, changes, models}, inPlace) {
  const start = replay(inputs), prng = new PRNG(seed);
  playOn(start, {}, turns, wholeGame);
  if (start.ended) return {};
  const pair = pickPair(start, prng), rewind = rewinder(start, inPlace), sign = pair[0] % 2 ? -1 : 1;
  const outcome = name => {
    const battle = rewind();
    battle.prng = new PRNG(seed);
    if (name && !change(battle, name, pair)) return null;
    const predicted = models.map(model => winChance(battle, model));
    // Each turn has its own luck, so that the two battles of a pair meet the same luck again after they part.
    for (const luck of lucks) {
      battle.prng = new PRNG(luck);
      playOn(battle, {}, 1, wholeGame);
    }
    const [winner] = standing(battle);
    return [winner === null ? 0.5 : 1 - winner, ...predicted];
  };
  const untouched = outcome(null), effects = {};
  for (const name of changes ?? NAMES) {
    const changed = outcome(name);
    if (changed) effects[name] = changed.map((value, n) => sign * (value - untouched[n]));
  }
  return effects;
}

module.exports = {intervene, randomised, recorded};
