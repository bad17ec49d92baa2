'use strict';
// One battle whose four Pokémon are made to be any others. Building a battle would cost more than all its attacks.
const {Battle, FORMAT, dex, toID} = require('./showdown');

const EVS = {hp: 85, atk: 85, def: 85, spa: 85, spd: 85, spe: 85};
const WEATHER = {rain: 'raindance', sun: 'sunnyday', snow: 'snowscape', sandstorm: 'sandstorm'};
const NO_BOOSTS = {atk: 0, def: 0, spa: 0, spd: 0, spe: 0, accuracy: 0, evasion: 0};
// Nearly every Pokémon holds something, which Knock Off and Poltergeist care about. This one does nothing.
const UNKNOWN_ITEM = 'bottlecap';
const PLAIN_VOLATILES = [
  'charge', 'dragoncheer', 'flashfire', 'focusenergy', 'glaiverush', 'ingrain', 'laserfocus', 'magnetrise', 'smackdown',
  'tarshot',
];
const SILENCED = ['add', 'addMove', 'addSplit', 'attrLastMove', 'retargetLastMove', 'hint', 'faintMessages'];

/** What a Pokémon's effects, as its seat words them, are to Showdown. */
function readEffects({effects, stats}) {
  const read = {volatiles: [], ability: {}, addedType: '', copied: null, charging: null};
  for (const effect of effects) {
    const id = toID(effect), [word, ...rest] = effect.split(' '), detail = toID(rest.join(''));
    if (PLAIN_VOLATILES.includes(id)) read.volatiles.push({id});
    else if (id === 'substitute') read.volatiles.push({id, hp: Math.floor(stats[0] / 4)});
    else if (id === 'slowstart') read.ability.counter = 5;
    else if (word === 'protosynthesis' || word === 'quarkdrive') read.volatiles.push({id: word, bestStat: detail});
    else if (word === 'stockpile') read.volatiles.push({id: word, layers: Number(detail)});
    else if (word === 'fallen') read.ability.fallen = Number(detail);
    else if (word === 'typeadd') read.addedType = dex.types.get(detail).name;
    else if (word === 'transformed') read.copied = rest.slice(1).join(' ');
    else if (word === 'charging' && dex.moves.get(detail).condition?.onInvulnerability !== undefined) read.charging = detail;
  }
  return read;
}

function prepared(known, blank) {
  const effects = readEffects(known), own = dex.species.get(known.species);
  const species = effects.copied ? dex.species.get(effects.copied) : own;
  const [maxhp, atk, def, spa, spd, spe] = known.stats;
  // Protean and Libero work once for each time on the field.
  if (known.types.join() !== species.types.join()) Object.assign(effects.ability, {protean: true, libero: true});
  return {
    known, effects, species, own, maxhp,
    stats: {atk, def, spa, spd, spe},
    boosts: {...NO_BOOSTS, ...Object.fromEntries(known.boosts)},
    set: {...blank, species: own.name, level: known.level},
    item: known.item ?? (toID(own.requiredItems?.[0]) || UNKNOWN_ITEM),
    types: known.terastallized ? species.types : known.types,
  };
}

/** Sets every field that a move or a switch-in can change, so that no attack leaves a trace for the next. */
function dress(pokemon, {known, effects, species, own, maxhp, stats, boosts, set, item, types}) {
  const {battle} = pokemon, state = id => battle.initEffectState({id, target: pokemon});
  pokemon.set = set;
  pokemon.level = known.level;
  pokemon.species = species;
  pokemon.baseSpecies = own;
  pokemon.speciesState = state(own.id);
  pokemon.transformed = Boolean(effects.copied);
  pokemon.weighthg = species.weighthg;
  pokemon.types = types;
  pokemon.addedType = effects.addedType;
  pokemon.teraType = known.tera_type ?? species.types[0];
  pokemon.terastallized = known.terastallized ? known.tera_type : undefined;
  pokemon.stellarBoostedTypes = [...known.stellar_types];
  pokemon.maxhp = pokemon.baseMaxhp = maxhp;
  pokemon.hp = known.hp;
  pokemon.storedStats = {...stats};
  pokemon.speed = stats.spe;
  pokemon.boosts = {...boosts};
  pokemon.status = known.status;
  pokemon.statusState = state(known.status);
  pokemon.ability = pokemon.baseAbility = known.ability ?? 'noability';
  pokemon.abilityState = Object.assign(state(pokemon.ability), effects.ability);
  pokemon.item = item;
  pokemon.itemState = state(item);
  pokemon.volatiles = {};
  for (const each of effects.volatiles) pokemon.volatiles[each.id] = Object.assign(state(each.id), each);
  pokemon.activeTurns = 1;
  pokemon.activeMoveActions = known.has_acted ? 2 : 1;
  pokemon.timesAttacked = known.times_hit;
  pokemon.moveLastTurnResult = !known.just_failed;
  pokemon.side.totalFainted = known.fallen;
  pokemon.attackedBy = [];
  pokemon.lastItem = '';
  pokemon.hurtThisTurn = pokemon.illusion = null;
  pokemon.isActive = true;
  pokemon.fainted = pokemon.faintQueued = pokemon.switchFlag = pokemon.forceSwitchFlag = pokemon.newlySwitched = false;
  pokemon.statsRaisedThisTurn = pokemon.statsLoweredThisTurn = pokemon.usedItemThisTurn = pokemon.ateBerry = false;
  pokemon.swordBoost = pokemon.shieldBoost = pokemon.syrupTriggered = pokemon.bondTriggered = false;
}

function remove(pokemon) {
  Object.assign(pokemon, {hp: 0, fainted: true, isActive: false, ability: 'noability', item: '', status: '', volatiles: {}});
}

class Stage {
  /** `methods` replace those of its Pokémon. */
  constructor(methods) {
    this.battle = new Battle({formatid: FORMAT, seed: '1,2,3,4'});
    for (const seat of ['p1', 'p2', 'p3', 'p4']) {
      const set = {species: 'Mew', moves: ['splash'], ability: 'noability', item: '', gender: 'N', evs: {...EVS}};
      this.battle.setPlayer(seat, {name: seat, team: [set]});
    }
    for (const name of SILENCED) this.battle[name] = () => {};
    this.slots = this.battle.sides.map(side => Object.assign(side.active[0], methods));
    this.blank = this.slots[0].set;
  }

  set({fighters, field, sides}) {
    this.cast = fighters.map(known => known && prepared(known, this.blank));
    const ids = field.map(toID);
    this.weather = WEATHER[ids.find(id => id in WEATHER)] ?? '';
    this.terrain = ids.find(id => id.endsWith('terrain')) ?? '';
    this.rooms = ids.filter(id => !(id in WEATHER) && id !== this.terrain);
    this.sides = sides.map(names => names.map(toID));
  }

  reset() {
    const {battle} = this, {field, sides} = battle;
    const states = (ids, target) => {
      const byId = {};
      for (const id of ids) byId[id] = battle.initEffectState({id, target});
      return byId;
    };
    field.weather = this.weather;
    field.weatherState = battle.initEffectState({id: this.weather});
    field.terrain = this.terrain;
    field.terrainState = battle.initEffectState({id: this.terrain});
    field.pseudoWeather = states(this.rooms);
    for (const n of [0, 1]) sides[n].sideConditions = sides[n + 2].sideConditions = states(this.sides[n], sides[n]);
    battle.faintQueue = [];
    battle.lastSuccessfulMoveThisTurn = null;
    battle.queue.clear();
    this.slots.forEach((pokemon, n) => this.cast[n] ? dress(pokemon, this.cast[n]) : remove(pokemon));
  }

  /** What its ability and item do as it comes in, such as Drought. */
  enter(pokemon) {
    this.battle.singleEvent('Start', pokemon.getAbility(), pokemon.abilityState, pokemon);
    this.battle.singleEvent('Start', pokemon.getItem(), pokemon.itemState, pokemon);
  }

  /** Halfway through Phantom Force or its kin, a Pokémon is out of reach until it moves. */
  hideIfCharging(pokemon, movesLater) {
    const id = this.cast[pokemon.side.n]?.effects.charging;
    if (id && movesLater(pokemon)) pokemon.volatiles[id] = this.battle.initEffectState({id, target: pokemon});
  }
}

module.exports = {EVS, Stage, WEATHER};
