'use strict';
// Changes made to a battle from outside, at the start of a turn. Each gets one of a team's Pokémon on the field and
// one of its foes, and says whether it took hold: the simulator's own immunities apply.

// A Pokémon is named as the source of its own status, so that Synchronize does not pass it on.
const status = id => (own, foe) => !foe.status && foe.setStatus(id, foe) && foe.status === id;
const ownSide = id => own => own.side.addSideCondition(id, own);
const foeSide = id => (own, foe) => foe.side.addSideCondition(id, own);
const offence = ({storedStats}) => storedStats.atk > storedStats.spa ? 'atk' : 'spa';

function boost(pokemon, stats, stages) {
  if (stats.some(stat => Math.abs(pokemon.boosts[stat] + stages) > 6)) return false;
  for (const stat of stats) pokemon.boosts[stat] += stages;
  return true;
}

const tera = spend => own => {
  if (!own.side.activeRequest.active[0].canTerastallize) return false;
  spend(own);
  own.battle.makeRequest('move');
  return true;
};

const CHANGES = {
  'foe burned': status('brn'),
  'foe paralysed': status('par'),
  'foe poisoned': status('psn'),
  'foe badly poisoned': status('tox'),
  'foe asleep': status('slp'),
  'foe frozen': status('frz'),
  'foe confused': (own, foe) => foe.addVolatile('confusion', own),
  'foe seeded': (own, foe) => !foe.hasType('Grass') && foe.addVolatile('leechseed', own),
  'foe drowsy': (own, foe) => !foe.status && foe.addVolatile('yawn', own),
  'foe at half its HP': (own, foe) => foe.hp > 1 && foe.sethp(Math.ceil(foe.hp / 2)),
  'foe attack -2': (own, foe) => boost(foe, [offence(foe)], -2),
  'Stealth Rock': foeSide('stealthrock'),
  'Spikes': foeSide('spikes'),
  'Toxic Spikes': foeSide('toxicspikes'),
  'Sticky Web': foeSide('stickyweb'),
  'Reflect': ownSide('reflect'),
  'Light Screen': ownSide('lightscreen'),
  'Tailwind': ownSide('tailwind'),
  'Substitute': own => own.addVolatile('substitute', own),
  'attack +2': own => boost(own, [offence(own)], 2),
  'defences +1': own => boost(own, ['def', 'spd'], 1),
  'speed +2': own => boost(own, ['spe'], 2),
  // What a Tera on a Protect leaves behind, beside the Protect alone.
  'Tera spent for nothing': tera(own => own.battle.actions.terastallize(own)),
  'Tera lost': tera(own => own.side.pokemon.forEach(pokemon => pokemon.canTerastallize = null)),
};

module.exports = {CHANGES};
