// Plays a replay's log, from standard input, in the battle engine of Showdown's client as @pkmn packages it.
const {Battle} = require('@pkmn/client');
const {Generations} = require('@pkmn/data');
const {Dex} = require('@pkmn/dex');
const {Protocol} = require('@pkmn/protocol');

const battle = new Battle(new Generations(Dex));
const chat = [];
let ended = false;
for (const {args, kwArgs} of Protocol.parse(require('node:fs').readFileSync(0, 'utf8'))) {
  if (args[0] === 'chat' || args[0] === 'c') chat.push([battle.turn, args[1], args[2]]);
  if (args[0] === 'win') ended = true;
  battle.add(args, kwArgs);
}
const fainted = battle.sides.map(side => side.team.filter(pokemon => pokemon.fainted).length);
console.log(JSON.stringify({turns: battle.turn, fainted, chat, ended}));
