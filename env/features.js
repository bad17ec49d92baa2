'use strict';
// What the value model reads. More of each is better, so a burden counts as negative and no weight need be.
const {fighter, taken} = require('./duels');
const {against, health, sum} = require('./matchups');

const DRAINS = ['leechseed', 'saltcure', 'curse', 'partiallytrapped'];
const HINDRANCES = ['confusion', 'encore', 'taunt', 'mustrecharge'];
const DOOMS = ['yawn', 'perishsong'];
const SCREENS = {reflect: 1, lightscreen: 1, auroraveil: 2};
const UNHURT_BY_POISON = new Set(['poisonheal', 'magicguard']);

const most = (items, count) => items.reduce((best, item) => Math.max(best, count(item)), 0);
const grounded = ({types, absorbs}) => !types.includes('Flying') && absorbs !== 'Ground';

/** One of ours against one of theirs. `bite` is the share of the foe's remaining HP that one hit takes. */
function duel(own, foe) {
  const dealt = taken(own, foe), bite = dealt / foe.health;
  return {own, foe, dealt, bite, hits: Math.min(8, Math.ceil(1 / bite)), first: own.speed > foe.speed};
}

/**
 * A Tera that is spent is worth what it does for its Pokémon, and one in hand the most that it could do for any.
 * No other feature sees Tera, so spending it can never count as a gain in itself: only what it then does can.
 */
function teraAssets(seats, standing, foes) {
  const facing = foes.filter(foe => foe.active);
  const worth = count => sum(seats, side => {
    const able = standing.filter(own => own.pokemon.side === side && own.tera);
    return able[0]?.pokemon.terastallized ? count(able[0]) : most(able, count);
  });
  const sharper = (own, foe) => taken(own, foe, {ownTera: own.tera}) - own.duels.get(foe).dealt;
  const safer = (own, foe) => foe.duels.get(own).dealt - taken(foe, own, {foeTera: own.tera});
  const held = standing.filter(own => own.pokemon.canTerastallize);
  return {
    tera_in_hand: sum(seats, side => held.some(own => own.pokemon.side === side)),
    tera_for_bench: sum(held, own => !own.active * own.health),
    tera_health: worth(own => own.health),
    tera_attack: worth(own => own.health * sum(foes, foe => sharper(own, foe)) / foes.length),
    tera_guard: worth(own => sum(foes, foe => safer(own, foe)) / foes.length),
    tera_attack_now: worth(own => own.active ? most(facing, foe => sharper(own, foe)) : 0),
    tera_guard_now: worth(own => own.active ? sum(facing, foe => safer(own, foe)) / 2 : 0),
  };
}

function assetsOf({seats, conditions}, standing, foes) {
  const active = standing.filter(own => own.active), facingFoes = foes.filter(foe => foe.active);
  const exposed = standing.filter(({active, pokemon}) => !active && pokemon.item !== 'heavydutyboots');
  const all = standing.flatMap(own => [...own.duels.values()]);
  const facing = all.filter(({own, foe}) => own.active && foe.active);
  const perFoe = count => sum(all, count) / foes.length;
  const best = count => sum(active, own => most(facingFoes, foe => count(own.duels.get(foe))));
  const wins = ({own, foe, hits, first}) => hits < foe.duels.get(own).hits + first;
  const ailing = status => -sum(standing, own => own.pokemon.status === status ? own.health : 0);
  const poisoned = status => -sum(standing, ({pokemon, health}) =>
    pokemon.status === status && !UNHURT_BY_POISON.has(pokemon.ability) ? health : 0);
  const under = ids => -sum(active, own => ids.some(id => id in own.pokemon.volatiles) * own.health);
  const boosts = stage => sum(active, own => Math.max(-3, Math.min(3, stage(own.pokemon))) * own.health);
  const only = (own, kind) => ({attacks: own.attacks.filter(move => move[kind])});
  const layers = id => conditions[id] ? conditions[id].layers ?? 1 : 0;
  const lasting = id => Math.min(5, conditions[id]?.duration ?? 0) / 5;
  return {
    pokemon: standing.length,
    hp: sum(standing, own => own.health),
    hp_root: sum(standing, own => Math.sqrt(own.health)),
    hp_active: sum(active, own => own.health),
    bulk: sum(standing, ({pokemon: {hp, storedStats}}) => hp * (storedStats.def + storedStats.spd) / 1e5),
    seats: seats.length,
    thinner_seat: seats.length < 2 ? 0 : Math.min(...seats.map(side => sum(side.pokemon, health))),
    thinner_seat_pokemon: seats.length < 2 ? 0 : Math.min(...seats.map(side => sum(side.pokemon, ({hp}) => hp > 0))),
    items: sum(standing, own => Boolean(own.pokemon.item) * own.health),
    healers: sum(standing, own => own.moves.some(move => move.flags.heal) * Math.sqrt(own.health)),
    ...teraAssets(seats, standing, foes),
    burned: ailing('brn'),
    paralysed: ailing('par'),
    poisoned: poisoned('psn'),
    badly_poisoned: poisoned('tox'),
    asleep: ailing('slp'),
    frozen: ailing('frz'),
    attack_boosts: boosts(({boosts, storedStats}) => storedStats.atk > storedStats.spa ? boosts.atk : boosts.spa),
    defence_boosts: boosts(({boosts}) => (boosts.def + boosts.spd) / 2),
    speed_boosts: boosts(({boosts}) => boosts.spe),
    substitutes: sum(active, own => 'substitute' in own.pokemon.volatiles),
    drained: under(DRAINS),
    hindered: under(HINDRANCES),
    doomed: under(DOOMS),
    just_protected: -sum(active, own => 'stall' in own.pokemon.volatiles),
    screens: sum(Object.keys(SCREENS), id => SCREENS[id] * lasting(id)),
    tailwind: lasting('tailwind'),
    stealth_rock: -layers('stealthrock') * sum(exposed, ({types}) => types.reduce((x, type) => x * against('Rock')(type), 1 / 4)),
    spikes: -layers('spikes') * sum(exposed, grounded) / 4,
    toxic_spikes: -Math.min(1, layers('toxicspikes')) * sum(exposed, own => grounded(own) && own.pokemon.runStatusImmunity('psn')) / 4,
    sticky_web: -layers('stickyweb') * sum(exposed, grounded) / 4,
    faster_now: sum(facing, duel => duel.first) / 2,
    damage_now: best(duel => duel.dealt),
    damage_first_now: best(duel => duel.dealt * duel.first),
    spread_damage_now: sum(facing, ({own, foe}) => taken(own, foe, only(own, 'spread'))),
    knock_out_now: best(duel => duel.bite === 1),
    knock_out_first_now: best(({own, foe, bite, first}) =>
      bite === 1 && (first || taken(own, foe, only(own, 'priority')) === foe.health)),
    duels_won_now: sum(facing, wins) / 2,
    sweep: perFoe(({own, foe, dealt, first}) => own.active * dealt * (first ? 1 : 1 - foe.duels.get(own).bite)),
    faster: perFoe(duel => duel.first),
    bite: perFoe(duel => duel.bite),
    bite_first: perFoe(duel => duel.bite * duel.first),
    damage: perFoe(duel => duel.dealt),
    lasting_damage: perFoe(({own, dealt}) => own.health * dealt),
    damage_before_fainting: perFoe(({own, foe, dealt, first}) => dealt * Math.min(3, foe.duels.get(own).hits - !first)),
    duels_won: perFoe(wins),
  };
}

function assets(first, second) {
  const ours = first.standing.map(fighter), theirs = second.standing.map(fighter);
  for (const [team, foes] of [[ours, theirs], [theirs, ours]]) {
    for (const own of team) own.duels = new Map(foes.map(foe => [foe, duel(own, foe)]));
  }
  return [assetsOf(first, ours, theirs), assetsOf(second, theirs, ours)];
}

module.exports = {assets};
