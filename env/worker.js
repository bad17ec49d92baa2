'use strict';
// Holds many battles. Reads one JSON request a line and answers each with {ok} or {error}, in order.
const {VERSION} = require('./showdown');
const battles = require('./battles');
const playout = require('./playout');
const teams = require('./teams');

const fast = process.env.POKECOORD_FAST_SIM !== '0';
const live = new Map();

function report(battle, position) {
  const [winner, margin] = playout.standing(battle);
  return {
    lines: battles.outputSince(battle, position),
    // `ally` repeats the partner's own `side`.
    requests: battle.sides.map(({activeRequest}) => activeRequest && {...activeRequest, ally: undefined}),
    ended: battle.ended, winner, margin,
  };
}

const commands = {
  hello() {
    if (fast) require('./fast').install();
    return VERSION;
  },
  draw: ({seeds}) => seeds.map(teams.draw),
  parse: ({text}) => teams.parse(text),
  open({id, inputs}) {
    const battle = battles.replay(inputs);
    if (!battle.ended) live.set(id, battle);
    return report(battle, 0);
  },
  step({id, choices}) {
    const battle = live.get(id);
    const position = battle.log.length;
    const inputs = choices ?
      Object.entries(choices).map(([seat, choice]) => `>${seat} ${battles.spell(battle.getSide(seat), choice)}`) :
      ['>forcetie'];
    for (const line of inputs) battles.apply(battle, line);
    if (battle.ended) live.delete(id);
    return {inputs, ...report(battle, position)};
  },
  check: ({id, seat, choices}) => battles.check(live.get(id).getSide(seat), choices),
  close: ({id}) => live.delete(id),
  score: ({inputs, forks}) => playout.score(inputs, forks, fast),
  usage: () => ({battles: live.size, cpu_seconds: (({user, system}) => (user + system) / 1e6)(process.cpuUsage())}),
};

function answer(line) {
  try {
    const request = JSON.parse(line);
    return {ok: commands[request.command](request)};
  } catch (error) {
    return {error: error.message};
  }
}

require('node:readline').createInterface({input: process.stdin}).on('line', line => {
  process.stdout.write(JSON.stringify(answer(line)) + '\n');
});
process.stdout.on('error', () => process.exit());
