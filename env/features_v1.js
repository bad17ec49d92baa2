'use strict';
// What a value model of format 1 reads. Users' files and stored suites rest on these numbers, so they never change.
const {hardestHit, health, speed, sum} = require('./matchups');

const HINDRANCES = ['confusion', 'leechseed', 'yawn', 'saltcure', 'curse', 'perishsong', 'encore', 'mustrecharge'];
const HAZARDS = ['stealthrock', 'spikes', 'toxicspikes', 'stickyweb'];
const SCREENS = ['reflect', 'lightscreen', 'auroraveil'];

/** Each of our Pokémon against each of theirs, with the share of the foe's remaining HP that one hit takes. */
const duels = (ours, theirs) => ours.standing.flatMap(own => theirs.standing.map(foe => ({
  own, foe, first: speed(own) > speed(foe), bite: Math.min(1, hardestHit(own, foe) / health(foe)),
})));

function assetsOf(ours, theirs) {
  const {seats, standing, conditions} = ours;
  const active = standing.filter(pokemon => pokemon.isActive);
  const all = duels(ours, theirs), facing = all.filter(({own, foe}) => own.isActive && foe.isActive);
  const perFoe = count => sum(all, count) / theirs.standing.length;
  const ailing = (...statuses) => sum(standing, pokemon => statuses.includes(pokemon.status) * health(pokemon));
  const boosts = stage => sum(active, pokemon => Math.max(-3, Math.min(3, stage(pokemon))) * health(pokemon));
  const attackers = active.map(own => facing.filter(duel => duel.own === own));
  const best = count => sum(attackers, own => Math.max(0, ...own.map(count)));
  return {
    pokemon: standing.length,
    hp: sum(standing, health),
    hp_root: sum(standing, pokemon => Math.sqrt(health(pokemon))),
    hp_active: sum(active, health),
    bulk: sum(standing, ({hp, storedStats}) => hp * (storedStats.def + storedStats.spd) / 1e5),
    seats: seats.length,
    thinner_seat: seats.length < 2 ? 0 : Math.min(...seats.map(side => sum(side.pokemon, health))),
    items: sum(standing, pokemon => Boolean(pokemon.item) * health(pokemon)),
    tera_in_hand: sum(seats, side => side.pokemon.some(pokemon => pokemon.hp && pokemon.canTerastallize)),
    terastallized: sum(standing, pokemon => Boolean(pokemon.terastallized) * health(pokemon)),
    burned: ailing('brn'),
    paralysed: ailing('par'),
    poisoned: ailing('psn', 'tox'),
    asleep: ailing('slp', 'frz'),
    attack_boosts: boosts(({boosts, storedStats}) => storedStats.atk > storedStats.spa ? boosts.atk : boosts.spa),
    defence_boosts: boosts(({boosts}) => (boosts.def + boosts.spd) / 2),
    speed_boosts: boosts(({boosts}) => boosts.spe),
    substitutes: sum(active, pokemon => 'substitute' in pokemon.volatiles),
    hindered: sum(active, pokemon => HINDRANCES.some(id => id in pokemon.volatiles)),
    screens: sum(SCREENS, id => conditions[id]?.duration ?? 0) / 5,
    tailwind: (conditions.tailwind?.duration ?? 0) / 3,
    hazards: sum(HAZARDS, id => id in conditions) * (standing.length - active.length) / 4,
    faster_now: sum(facing, duel => duel.first) / 2,
    damage_now: best(({foe, bite}) => bite * health(foe)),
    knock_out_now: best(({bite}) => bite === 1),
    knock_out_first_now: best(({bite, first}) => bite === 1 && first),
    faster: perFoe(duel => duel.first),
    bite: perFoe(duel => duel.bite),
    bite_first: perFoe(duel => duel.bite * duel.first),
    lasting_damage: perFoe(({own, foe, bite}) => health(own) * bite * health(foe)),
  };
}

module.exports = {assets: (first, second) => [assetsOf(first, second), assetsOf(second, first)]};
