'use strict';
// Drives a Battle with the lines of an input log, as a BattleStream would, without its streams.
const {Battle} = require('./showdown');

/** Applies one input line and returns the battle, which `>start` creates. */
function apply(battle, line) {
  const [, command, rest] = /^>(\S+) ?(.*)$/.exec(line);
  if (command === 'start') return new Battle(JSON.parse(rest));
  if (command === 'player') battle.setPlayer(rest.slice(0, 2), JSON.parse(rest.slice(3)));
  else if (command === 'forcetie') battle.tie();
  else choose(battle.getSide(command), rest);
  return battle;
}

function choose(side, choice) {
  const {battle} = side;
  if (!battle.choose(side.id, choice)) throw new Error(`${side.id} ${choice}: ${side.choice.error}`);
  // Showdown takes 1,000 unsent lines for an endless loop.
  battle.sentLogPos = battle.log.length;
}

const replay = lines => lines.reduce(apply, null);

const outputSince = (battle, position) => battle.log.slice(position).filter(line => !line.startsWith('|t:|'));

/** Imprison can leave only Struggle while the request still lists moves; any of those then means Struggle. */
const strugglesUnannounced = side => side.requestState === 'move' &&
  side.activeRequest.active[0].maybeDisabled && !side.active[0].getMoves().length;

const spell = (side, choice) => choice === 'move struggle' && strugglesUnannounced(side) ? 'move 1' : choice;

/**
 * Tries a seat's choices in order and leaves the battle as it was.
 * Returns null if the last one is accepted, else the request as the refusals corrected it.
 */
function check(side, choices) {
  const pokemon = side.active[0];
  const {maybeDisabled, maybeLocked} = pokemon;
  const request = side.activeRequest;
  const corrected = structuredClone(request);
  const struggles = strugglesUnannounced(side);
  side.activeRequest = corrected;
  let accepted;
  for (const choice of choices) {
    if (struggles && choice.startsWith('move ')) {
      accepted = choice === 'move struggle';
      corrected.active[0].moves = [{move: 'Struggle', id: 'struggle', target: 'randomNormal'}];
      delete corrected.active[0].canTerastallize;
    } else {
      accepted = side.choose(choice);
      side.clearChoice();
    }
  }
  side.activeRequest = request;
  Object.assign(pokemon, {maybeDisabled, maybeLocked});
  return accepted ? null : corrected;
}

module.exports = {apply, check, choose, outputSince, replay, spell};
