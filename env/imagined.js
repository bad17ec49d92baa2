'use strict';
// Builds battles that agree with what one seat knows, and tries choices in them. It never touches a real battle.
const {Battle, FORMAT, PRNG, dex, toID} = require('./showdown');
const {completed, unseen} = require('./hidden_sets');
const {standing} = require('./playout');
const {copier, mark} = require('./rewind');
const {SCRIPTS} = require('./scripts');
const {EVS, WEATHER} = require('./stage');

const VOLATILES = [
  'substitute', 'confusion', 'leechseed', 'taunt', 'encore', 'saltcure', 'curse', 'yawn', 'mustrecharge', 'flashfire',
  'focusenergy', 'protosynthesis', 'quarkdrive', 'slowstart', 'healblock', 'magnetrise', 'noretreat',
];
const ENDS_THIS_TURN = ['yawn', 'mustrecharge'];

function teamFor({members, unseen: count}, prng) {
  const team = members.map(seen => seen.stats ? seen : completed(seen, prng));
  while (team.length < Math.max(1, members.length + count)) team.push({...unseen(prng), health: count ? 1 : 0});
  return team;
}

function setField(battle, {field, sides}) {
  const source = battle.sides[0].active[0];
  const last = (state, [turns]) => state && turns && (state.duration = turns);
  for (const [name, turns] of field) {
    const id = toID(name);
    if (id in WEATHER) last(battle.field.setWeather(WEATHER[id], source) && battle.field.weatherState, turns);
    else if (id.endsWith('terrain')) last(battle.field.setTerrain(id, source) && battle.field.terrainState, turns);
    else last(battle.field.addPseudoWeather(id, source) && battle.field.pseudoWeather[id], turns);
  }
  sides.forEach((effects, n) => {
    for (const [name, turns, layers] of effects) {
      for (let layer = 0; layer < layers; layer++) battle.sides[n].addSideCondition(toID(name), source);
      last(battle.sides[n].sideConditions[toID(name)], turns);
    }
  });
}

function setOnField(pokemon, known) {
  const {battle} = pokemon;
  Object.assign(pokemon.boosts, known.boosts);
  if (known.types && !known.terastallized) pokemon.setType(known.types, true);
  pokemon.activeMoveActions = pokemon.activeTurns = Number(Boolean(known.has_acted));
  if (pokemon.hasMove(known.last_move ?? '')) {
    pokemon.lastMove = dex.getActiveMove(known.last_move);
    const lock = {id: 'choicelock', target: pokemon, move: known.last_move};
    if (pokemon.getItem().isChoice) pokemon.volatiles.choicelock = battle.initEffectState(lock);
  }
  if (known.just_guarded) pokemon.addVolatile('stall');
  for (const effect of known.effects ?? []) {
    const id = VOLATILES.find(each => toID(effect).startsWith(each));
    if (!id) continue;
    // With a Booster Energy as its cause, a boost outlasts the weather.
    pokemon.addVolatile(id, pokemon.side.foe.active[0], dex.items.get('boosterenergy'));
    if (ENDS_THIS_TURN.includes(id) && pokemon.volatiles[id]) pokemon.volatiles[id].duration = 1;
  }
}

function setCondition(pokemon, known, teraUsed) {
  const state = (id, more) => pokemon.battle.initEffectState({id, target: pokemon, ...more});
  if (known.stats) {
    const {hp, ...others} = known.stats;
    pokemon.maxhp = pokemon.baseMaxhp = hp;
    Object.assign(pokemon.storedStats, others);
  }
  pokemon.hp = Math.ceil(known.health * pokemon.maxhp - 1e-9) || 0;
  Object.assign(pokemon, {ability: known.ability, baseAbility: known.ability, abilityState: state(known.ability)});
  Object.assign(pokemon, {item: known.item, itemState: state(known.item)});
  if (known.status && pokemon.hp) {
    Object.assign(pokemon, {status: known.status, statusState: state(known.status, {time: 2, startTime: 2, stage: 1})});
  }
  if (known.terastallized) pokemon.terastallized = known.tera_type;
  if (teraUsed) pokemon.canTerastallize = null;
  if (pokemon.hp) return;
  Object.assign(pokemon, {fainted: true, isActive: false});
  pokemon.side.pokemonLeft--;
  pokemon.side.totalFainted++;
}

function imagine(position, seed) {
  const prng = new PRNG(seed), battle = new Battle({formatid: FORMAT, seed});
  const teams = position.seats.map(seat => teamFor(seat, prng));
  // Abilities and items come later, or they would act again as the battle starts.
  teams.forEach((team, n) => battle.setPlayer(`p${n + 1}`, {
    name: `${n}`,
    team: team.map(({species, level, moves, tera_type: teraType}) =>
      ({species, level, moves, teraType, ability: 'noability', item: '', gender: 'N', evs: {...EVS}})),
  }));
  setField(battle, position);
  battle.sides.forEach((side, n) => {
    side.pokemon.forEach((pokemon, place) => setCondition(pokemon, teams[n][place], position.seats[n].tera_used));
    if (side.active[0].hp) setOnField(side.active[0], teams[n][0]);
  });
  const leaving = battle.sides.filter(side => side.id === position.leaving || (!side.active[0].hp && side.pokemonLeft));
  for (const side of leaving) side.active[0].switchFlag = true;
  battle.midTurn = leaving.length > 0;
  if (battle.midTurn) battle.makeRequest('switch');
  else battle.endTurn();
  return battle;
}

/** The first of a seat's choices that this battle allows. */
function chooseFirst(battle, id, choices) {
  const side = battle.getSide(id);
  if (choices.some(choice => choice && side.choose(choice) && side.isChoiceDone())) return;
  side.clearChoice();
  side.autoChoose();
}

/** What the scripts would choose: the team's seats play all-round, and the foes their hardest hit. */
const habits = (battle, half) => battle.sides.filter(side => side.requestState).map(side =>
  [side.id, SCRIPTS[side.n % 2 === half ? 'all-round' : 'max-damage'](side)]);

function step(battle, usual, choices) {
  for (const [id, habit] of usual) chooseFirst(battle, id, [choices[id], habit]);
  battle.commitChoices();
  battle.sentLogPos = battle.log.length;
}

/** The team's chance of winning after each version of its choices and one whole turn, by seed and version. */
function lookAhead({position, seeds, versions, value_model: model}, inPlace) {
  const half = position.side;
  return seeds.map(seed => {
    const battle = imagine(position, seed), usual = habits(battle, half);
    const lastTurn = battle.turn + 1 + battle.midTurn, restore = inPlace ? mark(battle) : copier(battle);
    return versions.map(choices => {
      const fork = inPlace ? battle : restore();
      fork.prng = new PRNG(seed);
      step(fork, usual, choices);
      while (!fork.ended && fork.turn < lastTurn) step(fork, habits(fork, half), {});
      const chance = standing(fork, model)[2];
      if (inPlace) restore();
      return half ? 1 - chance : chance;
    });
  });
}

module.exports = {lookAhead};
