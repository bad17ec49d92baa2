'use strict';
// Snapshots a battle in place. Every object keeps its identity, so the closures that Pokémon hold and
// the side conditions that allies share survive, which toJSON and fromJSON do not manage.

const SHARED = new Set(['dex', 'format', 'ruleTable', 'set', 'team', 'log', 'inputLog', 'Z_MOVES', 'MAX_MOVES']);

/** Returns a function that puts the battle back as it is now. */
function mark(battle) {
  const seen = new Set();
  const objects = [], arrays = [], sets = [];
  const visit = value => {
    if (value === null || typeof value !== 'object' || seen.has(value) || Object.isFrozen(value)) return;
    seen.add(value);
    if (Array.isArray(value)) {
      arrays.push(value, value.slice());
      value.forEach(visit);
    } else if (value instanceof Set) {
      sets.push(value, [...value]);
    } else {
      const keys = Object.keys(value), values = Object.values(value);
      objects.push(value, keys, values);
      keys.forEach((key, i) => SHARED.has(key) || visit(values[i]));
    }
  };
  visit(battle);
  const logged = battle.log.length, inputs = battle.inputLog.length;
  // A move's line is edited as the move plays out, which can be after a switch in mid-turn.
  const moveLine = battle.log[battle.lastMoveLine];

  return () => {
    for (let i = 0; i < objects.length; i += 3) restoreObject(objects[i], objects[i + 1], objects[i + 2]);
    for (let i = 0; i < arrays.length; i += 2) {
      const array = arrays[i], saved = arrays[i + 1];
      if (array.length !== saved.length) array.length = saved.length;
      for (let j = 0; j < saved.length; j++) array[j] = saved[j];
    }
    for (let i = 0; i < sets.length; i += 2) {
      sets[i].clear();
      for (const item of sets[i + 1]) sets[i].add(item);
    }
    battle.log.length = logged;
    battle.inputLog.length = inputs;
    if (moveLine !== undefined) battle.log[battle.lastMoveLine] = moveLine;
  };
}

/** Key order is restored too: it is the order in which Showdown runs tied effects. */
function restoreObject(object, keys, values) {
  let same = 0, diverged = false;
  for (const key in object) {
    if (!diverged && key === keys[same]) {
      if (object[key] !== values[same]) object[key] = values[same];
      same++;
    } else {
      diverged = true;
      delete object[key];
    }
  }
  for (let i = same; i < keys.length; i++) object[keys[i]] = values[i];
}

/** The same through Showdown's own serialisation: the plain path that `mark` is tested and timed against. */
function copier(battle) {
  const saved = JSON.stringify(battle);
  return () => {
    const copy = battle.constructor.fromJSON(saved);
    copy.sides[2].sideConditions = copy.sides[0].sideConditions;
    copy.sides[3].sideConditions = copy.sides[1].sideConditions;
    return copy;
  };
}

module.exports = {copier, mark};
