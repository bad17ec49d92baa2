'use strict';
const {FORMAT, TeamValidator, Teams, dex} = require('./showdown');
const {respelled} = require('./pastes');

let generator, validator;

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

/** Puts a set in the forme in which it starts a battle. Returns what the validator finds wrong with that forme. */
function settleForme(set) {
  const written = dex.species.get(set.species), ability = dex.abilities.get(set.ability).name;
  validator ??= new TeamValidator(FORMAT);
  Object.assign(set, {name: '', species: written.name, ability});
  const [problem] = validator.validateForme(set);
  const species = dex.species.get(set.species), has = ({abilities}) => Object.values(abilities).includes(set.ability);
  if (has(written) && !has(species)) set.ability = species.abilities[0];
  set.name = set.species = species.name;
  set.teraType = species.requiredTeraType ?? (set.teraType && dex.types.get(set.teraType).name);
  return problem?.replace(/\.$/, '');
}

/** One team, exported, packed or in JSON, as {packed} or {problem}. Nicknames are dropped: no prompt shows them. */
function parse(paste, compact) {
  const {text, problem: unreadable} = compact ? {text: paste} : respelled(paste);
  if (unreadable) return {problem: unreadable};
  const sets = Teams.import(text) ?? [];
  if (sets.length !== 3 && sets.length !== 6) return {problem: `it has ${sets.length} Pokémon, not 3 or 6`};
  for (const set of sets) set.level ??= 100;
  for (const check of [unknownIn, problemWith, settleForme]) {
    const problem = sets.map(check).find(Boolean);
    if (problem) return {problem};
  }
  const seats = [sets.slice(0, 3), sets.slice(3)].filter(seat => seat.length);
  if (seats.some(seat => new Set(seat.map(set => dex.species.get(set.species).baseSpecies)).size < 3)) {
    return {problem: 'it has the same species twice in one seat'};
  }
  return {packed: Teams.pack(sets)};
}

module.exports = {draw, parse};
