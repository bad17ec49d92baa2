'use strict';
// Holds many battles. Reads one JSON request a line and answers with {ok} or {error} before it reads the next.
const fs = require('node:fs');
const {VERSION} = require('./showdown');
const {tryAttacks} = require('./attacks');
const battles = require('./battles');
const facts = require('./facts');
const experiments = require('./experiments');
const {lookAhead} = require('./imagined');
const playout = require('./playout');
const teams = require('./teams');

const fast = process.env.POKECOORD_FAST_SIM !== '0';
const NEWLINE = 10;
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
  parse: ({text, compact}) => teams.parse(text, compact),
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
  look_ahead: request => lookAhead(request, fast),
  try_attacks: tryAttacks,
  ...facts,
  scripted: playout.scripted,
  positions: experiments.recorded,
  randomised: request => experiments.randomised(request, fast),
  intervene: request => experiments.intervene(request, fast),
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

// Blocking reads and writes: there is nothing to do between requests, and they cost less than streams.
const chunk = Buffer.alloc(1 << 16);
let pending = [];
for (let size; (size = fs.readSync(0, chunk));) {
  pending.push(Buffer.from(chunk.subarray(0, size)));
  if (chunk[size - 1] !== NEWLINE) continue;
  const reply = JSON.stringify(answer(Buffer.concat(pending).toString())) + '\n';
  pending = [];
  try {
    fs.writeFileSync(1, reply);
  } catch {
    break; // Python has gone.
  }
}
