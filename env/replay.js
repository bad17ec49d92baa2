'use strict';
// Replays the input logs on standard input, one JSON array a line, through a BattleStream.
// Prints a digest of each log and the CPU time taken. With --fast the speed-ups are installed first.
const {createHash} = require('node:crypto');
const fs = require('node:fs');
const {BattleStream} = require('./showdown');
const {outputSince} = require('./battles');

if (process.argv.includes('--fast')) require('./fast').install();

const logs = fs.readFileSync(0, 'utf8').trim().split('\n').map(line => JSON.parse(line));
const started = process.cpuUsage();
const digests = logs.map(inputs => {
  const stream = new BattleStream({noCatch: true});
  for (const line of inputs) stream.write(line);
  return createHash('sha256').update(outputSince(stream.battle, 0).join('\n')).digest('hex');
});
const {user, system} = process.cpuUsage(started);
process.stdout.write(JSON.stringify({digests, cpu_seconds: (user + system) / 1e6}));
