'use strict';
// For each input log on standard input, prints the true state of stock Showdown at every decision.
const {Battle, Dex} = require('pokemon-showdown/dist/sim');

const timers = states => Object.fromEntries(states.map(state => {
  const name = Dex.conditions.getByID(state.id).name;
  return [name, {turns: state.duration ?? null, layers: state.layers ?? 1}];
}));

const pokemonState = pokemon => ({
  name: pokemon.name,
  species: (pokemon.transformed ? pokemon.baseSpecies : pokemon.species).name.replace('Greninja-Bond', 'Greninja'),
  level: pokemon.level,
  hp: pokemon.hp,
  max_hp: pokemon.maxhp,
  status: pokemon.status,
  types: pokemon.getTypes(),
  boosts: Object.fromEntries(Object.entries(pokemon.boosts).filter(([, stage]) => stage)),
  moves: [...pokemon.baseMoves, ...pokemon.moves],
  ability: pokemon.ability,
  item: pokemon.item,
  tera: pokemon.terastallized ?? null,
  tera_type: pokemon.teraType,
  volatiles: Object.keys(pokemon.volatiles),
  disguise: pokemon.illusion?.name ?? null,
  illusionist: pokemon.set.ability === 'Illusion',
});

function state({sides, field}) {
  const rooms = Object.values(field.pseudoWeather).filter(room => room.duration);
  return {
    teams: Object.fromEntries(sides.map(side => [side.id, side.pokemon.map(pokemonState)])),
    field: timers([field.weatherState, field.terrainState, ...rooms].filter(effect => effect.id)),
    sides: sides.slice(0, 2).map(side => timers(Object.values(side.sideConditions))),
  };
}

require('node:readline').createInterface({input: process.stdin}).on('line', line => {
  const [start, ...inputs] = JSON.parse(line);
  const battle = new Battle(JSON.parse(start.slice('>start '.length)));
  const states = {};
  inputs.forEach((input, n) => {
    const logged = battle.log.length;
    if (input.startsWith('>player')) battle.setPlayer(input.slice(8, 10), JSON.parse(input.slice(11)));
    else if (input === '>forcetie') battle.tie();
    else battle.choose(input.slice(1, 3), input.slice(4));
    battle.sendUpdates();
    if (battle.started && battle.log.length > logged) states[n + 2] = state(battle);
  });
  console.log(JSON.stringify({states, log: battle.log.filter(text => !text.startsWith('|t:|'))}));
});
