'use strict';
// For each input log and attack on standard input, plays the attack in the real battle under twenty kinds of luck.
const path = require('node:path');
const env = name => require(path.join(__dirname, '../../../env', name));
const {PRNG} = env('showdown'), {replay} = env('battles'), {mark} = env('rewind');
env('fast').install();

const SAMPLES = 20;
const CRITICAL_ODDS = [24, 8, 2];

/** A Latin hypercube: over the samples, each draw falls once in each twentieth of its range. */
function evenLuck() {
  const orders = new Map(), shuffler = new PRNG('1,2,3,4');
  return sample => {
    const prng = new PRNG('1,2,3,4'), drawn = {}, randomChance = prng.randomChance.bind(prng);
    prng.random = (from, to) => {
      const [low, size] = to ? [from, to - from] : [0, from], key = `${size} ${drawn[size] = (drawn[size] ?? 0) + 1}`;
      if (!orders.has(key)) shuffler.shuffle(orders.set(key, [...Array(SAMPLES).keys()]).get(key));
      const share = (orders.get(key)[sample] + 0.5) / SAMPLES;
      return size ? low + Math.floor(share * size) : share;
    };
    prng.randomChance = (times, outOf) => !(times === 1 && CRITICAL_ODDS.includes(outOf)) && randomChance(times, outOf);
    return prng;
  };
}

function attack(battle, user, target, {move: id, tera}) {
  if (tera) battle.actions.terastallize(user);
  const move = battle.dex.getActiveMove(id);
  const action = {choice: 'move', pokemon: user, move, fractionalPriority: 0};
  battle.getActionSpeed(action);
  for (const pokemon of battle.getAllActive()) {
    const later = action.priority ? action.priority > 0 : pokemon.getActionSpeed() < action.speed;
    if (pokemon !== user && later) battle.queue.push({choice: 'move', pokemon, move: battle.dex.moves.get('quickattack')});
  }
  user.activeMoveActions++;
  battle.setActiveMove(move, user, target);
  battle.actions.useMove(move, user, {target});
  if (user.volatiles[id] && move.flags.charge) battle.actions.useMove(id, user, {target});
  if (move.flags.futuremove) target.side.removeSlotCondition(target, 'futuremove');
}

function measure(battle, asked) {
  const [user, target] = [asked.seat, asked.target].map(seat => battle.getSide(seat).active[0]);
  let lost = 0, factor = 0;
  // It never faints, since a hint counts damage beyond a knock-out.
  target.damage = amount => {
    lost += amount;
    target.hp = Math.max(1, target.hp - amount);
    return amount;
  };
  battle.actions.getDamage = function (source, hit, move, quietly) {
    const damage = Object.getPrototypeOf(this).getDamage.call(this, source, hit, move, quietly);
    if (hit === target && damage !== false) factor ||= 2 ** hit.getMoveHitData(move).typeMod;
    return damage;
  };
  const restore = mark(battle), luck = evenLuck();
  for (let sample = 0; sample < SAMPLES; sample++) {
    battle.prng = luck(sample);
    attack(battle, user, target, asked);
    restore();
  }
  return {share: lost / SAMPLES / target.maxhp, factor};
}

require('node:readline').createInterface({input: process.stdin}).on('line', line => {
  const asked = JSON.parse(line), battle = replay(asked.inputs), real = measure(battle, asked);
  for (const seat of asked.unknown_abilities) battle.getSide(seat).active[0].ability = 'noability';
  for (const seat of asked.unknown_items) {
    const pokemon = battle.getSide(seat).active[0];
    if (!pokemon.species.requiredItems) pokemon.item = 'pokeball';
  }
  console.log(JSON.stringify({real, known: measure(battle, asked)}));
});
