'use strict';
const {FORMAT, Teams, dex} = require('./showdown');

let generator;

function draw(seed) {
  generator ??= Teams.getGenerator(FORMAT, seed);
  generator.setSeed(seed);
  return Teams.pack(generator.getTeam());
}

function unknownIn(set) {
  const named = [
    ['Pokémon', dex.species, set.species], ['ability', dex.abilities, set.ability], ['item', dex.items, set.item],
    ['nature', dex.natures, set.nature], ['Tera type', dex.types, set.teraType],
    ...set.moves.map(move => ['move', dex.moves, move]),
  ];
  for (const [kind, table, name] of named) {
    if (name && !table.get(name).exists) return `unknown ${kind} "${name}"`;
  }
  return null;
}

function problemWith(set) {
  if (!dex.species.get(set.species).num) return `"${set.species}" is not a Pokémon that can battle`;
  if (!set.ability) return `${set.species} has no "Ability:" line`;
  if (set.moves.length < 1 || set.moves.length > 4) return `${set.species} has ${set.moves.length} moves, not 1 to 4`;
  if (!(set.level >= 1 && set.level <= 100)) return `${set.species} has a level outside 1 to 100`;
  const item = dex.items.get(set.item);
  if (item.megaStone || item.zMove) return `${item.name} does not exist in generation 9`;
  return null;
}

/** One team in export format, as {packed} or {problem}. Nicknames are dropped: no prompt shows them. */
function parse(text) {
  const sets = Teams.import(text) ?? [];
  const problem = sets.map(unknownIn).find(Boolean) ?? sets.map(problemWith).find(Boolean);
  if (problem) return {problem};
  for (const set of sets) {
    set.name = set.species = dex.species.get(set.species).name;
    set.teraType &&= dex.types.get(set.teraType).name;
  }
  if (sets.length !== 3) return {problem: `it has ${sets.length} Pokémon, and a seat brings 3`};
  if (new Set(sets.map(set => dex.species.get(set.species).baseSpecies)).size < 3) {
    return {problem: 'it has the same species twice'};
  }
  return {packed: Teams.pack(sets)};
}

module.exports = {draw, parse};
