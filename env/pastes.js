'use strict';
// Respells a pasted team for Showdown's importer, which knows fewer spellings than its client and skips the rest unsaid.
const {dex} = require('./showdown');

const LABELS = [
  'Ability', 'Trait', 'Level', 'Tera Type', 'EVs', 'IVs', 'Shiny', 'Happiness', 'Pokeball', 'Hidden Power',
  'Dynamax Level', 'Gigantamax',
];
const CLIENT_STATS = new Map([['satk', 'spa'], ['sdef', 'spd']]);

class Unreadable extends Error {}

function statOf(word) {
  if (word === 'Spd') return 'spe'; // as the client reads it, from the days of SAtk and SDef
  return CLIENT_STATS.get(word.toLowerCase()) ?? dex.stats.getID(word);
}

/** A plus and a minus after two of the amounts give the nature. */
function spread(label, text) {
  const signed = {};
  const amounts = text.replace(/\(\w+\)$/, '').split('/').map(part => {
    const [, amount, sign, word] = /^(\d*)([+-]?) (.+)$/.exec(part.trim()) ?? [];
    const stat = word && statOf(word);
    if (!dex.stats.ids().includes(stat)) throw new Unreadable();
    if (sign) signed[sign] = stat;
    return `${amount || 0} ${stat}`;
  });
  const nature = signed['+'] && dex.natures.all().find(({plus, minus}) => plus === signed['+'] && minus === signed['-']);
  return `${label}: ${amounts.join(' / ')}${nature ? `\n${nature.name} Nature` : ''}`;
}

/** Adds a line to `sets`, each of which is a Pokémon's lines. Pasting adds and drops blank lines, so they mean nothing. */
function take(line, sets) {
  const own = sets.at(-1);
  const [, ability, item] = /^(?:\[(.*)\])? ?(?:@ ?(.*))?$/.exec(line) ?? [];
  const move = /^(?:[-~*–—•]|Move:) ?(.+)/.exec(line)?.[1];
  const [, word, value] = /^([^:]*?) ?(?:: ?(.*))?$/.exec(line);
  const label = LABELS.find(known => known.toLowerCase() === word.toLowerCase());
  const nature = /^(\w+) nature(?: \(.*\))?$/i.exec(line)?.[1];
  if (ability === undefined && item === undefined && !move && !label && !nature) {
    const namesAPokemon = value === undefined || /^type$/i.test(word) || line.includes(' @ ') || line.endsWith(')');
    if (!namesAPokemon) throw new Unreadable();
    return sets.push([line]);
  }
  if (!own) throw new Unreadable();
  if (item) own[0] = `${own[0].split(' @ ')[0]} @ ${item}`;
  if (ability) own.push(`Ability: ${ability}`);
  if (move) own.push(`- ${move}`);
  else if (nature) own.push(`${nature[0].toUpperCase()}${nature.slice(1).toLowerCase()} Nature`);
  else if (label === 'EVs' || label === 'IVs') own.push(spread(label, value ?? ''));
  else if (label) own.push(`${label}: ${value ?? 'Yes'}`);
}

/** As {text} or {problem}. */
function respelled(paste) {
  const sets = [];
  for (const line of paste.split('\n').filter(line => /[^-]/.test(line))) {
    try {
      take(line, sets);
    } catch (error) {
      if (!(error instanceof Unreadable)) throw error;
      return {problem: `cannot read the line ${JSON.stringify(line.slice(0, 80))}`};
    }
  }
  return {text: sets.map(lines => lines.join('\n')).join('\n\n')};
}

module.exports = {respelled};
