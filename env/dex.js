'use strict';
// Prints the facts and short descriptions that prompts and bots need, from the version that plays the battles.
const {dex} = require('./showdown');

const byId = (table, pick) => Object.fromEntries(table.all().map(entry => [entry.id, pick(entry)]));
const described = entry => ({name: entry.name, text: entry.shortDesc || entry.desc || ''});

process.stdout.write(JSON.stringify({
  abilities: byId(dex.abilities, described),
  items: byId(dex.items, described),
  moves: Object.fromEntries(Object.keys(dex.data.Moves).map(id => {
    const move = dex.moves.get(id);
    return [id, {
      ...described(move),
      type: move.type,
      category: move.category,
      power: move.basePower,
      accuracy: move.accuracy === true ? null : move.accuracy,
      priority: move.priority,
      target: move.target,
      hits: Array.isArray(move.multihit) ? 3.1 : move.multihit || 1,
      attack_stat: move.overrideOffensiveStat || (move.category === 'Physical' ? 'atk' : 'spa'),
      defence_stat: move.overrideDefensiveStat || (move.category === 'Physical' ? 'def' : 'spd'),
    }];
  })),
}));
