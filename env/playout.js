'use strict';
// Plays on from a position with scripts in the seats: to score forks, and to make battles to start from.
const {PRNG} = require('./showdown');
const {apply, choose, replay, spell} = require('./battles');
const {copier, mark} = require('./rewind');
const {SCRIPTS, atRandom} = require('./scripts');
const {winChance} = require('./value');

const TURNS_TO_THE_END = 50;

/** Every seat that is asked chooses before any choice is made known. Returns the lines of the input log. */
function decide(battle, pick) {
  const picks = battle.sides.filter(side => side.requestState).map(side => [side, pick(side)]);
  for (const [side, choice] of picks) choose(side, choice);
  return picks.map(([side, choice]) => `>${side.id} ${choice}`);
}

function playOn(battle, choices, turns, script) {
  const lastTurn = battle.turn + (turns ?? TURNS_TO_THE_END);
  while (!battle.ended && battle.turn < lastTurn) {
    decide(battle, side => choices[side.id] ? spell(side, choices[side.id]) : script(side));
    choices = {};
  }
}

/** For side 0: [the winning side or null, the HP margin, the chance of winning or null without `model`, whether it is over]. */
function standing(battle, model) {
  let margin = 0;
  for (const side of battle.sides) {
    for (const pokemon of side.pokemon) margin += (side.n % 2 ? -1 : 1) * pokemon.hp / pokemon.maxhp / 6;
  }
  const winner = battle.winner ? battle.sides.find(side => side.name === battle.winner).n % 2 : null;
  if (battle.ended) return [winner, margin, winner === null ? 0.5 : 1 - winner, true];
  return [winner, margin, model ? winChance(battle, model) : null, false];
}

/**
 * Each fork has `at` (how many inputs precede it, ascending), `versions` (choices by seat), `lucks` (seeds),
 * `turns`, `script` and `value_model`. Returns a standing by fork, version and luck.
 */
function score(inputs, forks, inPlace) {
  let battle = null, applied = 0;
  return forks.map(({at, versions, lucks, turns, script, value_model: model}) => {
    while (applied < at) battle = apply(battle, inputs[applied++]);
    const restore = inPlace ? mark(battle) : copier(battle);
    return versions.map(choices => lucks.map(luck => {
      const fork = inPlace ? battle : restore();
      fork.prng = new PRNG(luck);
      playOn(fork, choices, turns, SCRIPTS[script]);
      const result = standing(fork, model);
      if (inPlace) restore();
      return result;
    }));
  });
}

/** A whole battle from its opening. `scripts` has one for each side; a share `noise` of choices is random. */
function scripted({inputs, scripts, noise, seed}) {
  const battle = replay(inputs), prng = new PRNG(seed), log = [...inputs], turnStarts = [];
  const pick = side => prng.random() < noise ? atRandom(side, prng) : SCRIPTS[scripts[side.n % 2]](side);
  while (!battle.ended && battle.turn <= TURNS_TO_THE_END) {
    if (battle.requestState === 'move') turnStarts.push(log.length);
    log.push(...decide(battle, pick));
  }
  return {inputs: log, turn_starts: turnStarts};
}

module.exports = {TURNS_TO_THE_END, playOn, score, scripted, standing};
