'use strict';
// Steps through one battle. Text enters the page only as text nodes, so nothing that a model wrote is read as markup.
const byId = id => document.getElementById(id);
const catalogue = JSON.parse(byId('catalogue').textContent);
const RESULTS = {win: 'Won', loss: 'Lost', tie: 'Tied'};
let battle = null;
let position = 0;
let latestRequest = 0;

function el(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter(Boolean));
  return node;
}

const seatName = seat => `Seat ${seat[1]}`;
const seatClass = seat => ['first', 'second'][battle.team.indexOf(seat)] ?? 'foe';
const signed = number => (number > 0 ? '+' : '') + number.toFixed(2);

async function unpack(id) {
  const bytes = Uint8Array.from(atob(byId(`battle-${id}`).textContent), char => char.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream('deflate'))).json();
}

function bar(hp, next) {
  const left = el('i', hp > 50 ? 'high' : hp > 20 ? 'middle' : 'low');
  const lost = el('i', 'lost');
  left.style.width = `${Math.min(hp, next)}%`;
  lost.style.width = `${Math.max(0, hp - next)}%`;
  const node = el('div', 'bar', left, lost);
  Object.assign(node, {role: 'meter', ariaLabel: 'HP', ariaValueNow: hp});
  return node;
}

function card(seat, place) {
  const {name, species, types, notes, hp} = battle.steps[position].seats[seat];
  const after = battle.steps[position + 1]?.seats[seat].hp ?? hp;
  const next = member => after[member] ?? hp[member];
  const blind = battle.sight === 'blind' && seat === battle.team[1];
  const node = el('div', `card ${seatClass(seat)}${hp[name] ? '' : ' fainted'}`,
    el('div', 'owner', seatName(seat), el('span', '', blind ? 'cannot see the foes' : place)),
    el('div', 'name', el('b', '', species.startsWith(name) ? species : `${name} (${species})`),
      el('span', 'hp', hp[name] ? `${hp[name]}%` : 'fainted', next(name) !== hp[name] && ` → ${next(name)}%`)),
    bar(hp[name], next(name)),
    el('div', 'chips', ...types.map(type => el('span', 'chip', type)), ...notes.map(n => el('span', 'chip note', n))),
    el('div', 'bench', ...Object.keys(hp).filter(member => member !== name).map(member =>
      el('div', hp[member] ? '' : 'fainted', member, bar(hp[member], next(member))))));
  node.dataset.seat = seat;
  return node;
}

function event(line) {
  const [your, ally, left, right] = [...battle.team, ...battle.foes];
  const pieces = line.split(/\b(your|ally|left|right) (?=\p{Lu})/u);
  return el('li', '', ...pieces.map((piece, n) => {
    const seat = {your, ally, left, right}[piece];
    return n % 2 ? el('span', `badge ${seatClass(seat)}`, seat[1]) : piece;
  }));
}

function showPrompt(call) {
  const block = (title, text) => el('div', '', el('h4', '', title), el('pre', '', text));
  byId('prompt-title').textContent = `What ${seatName(call.seat)} was shown in turn ${position + 1}`;
  byId('prompt-shown').replaceChildren(...call.shown?.map(([role, text]) => block(role, battle.texts[text])) ??
    [el('p', 'muted', 'This seat is a bot. It reads the state of the battle directly and has no prompt.')]);
  byId('prompt-reply').replaceChildren(
    ...call.reasoning ? [block('its reasoning', call.reasoning)] : [], block('its reply', call.reply));
  byId('prompt').showModal();
  byId('prompt').scrollTop = 0;
}

function arrival({message, delivered}) {
  if (delivered === message) return null;
  return el('div', 'arrival', el('b', '', delivered === null ? 'Nothing arrived' : 'What arrived: '), delivered);
}

function outcome({kind, choice, error, fallback}) {
  if (kind === 'invalid') return [`Invalid reply: ${error}`];
  const lead = fallback ? `Invalid reply: ${error}. Random fallback: ` : kind === 'refused' ? 'Tried ' : 'Chose ';
  return [lead, el('b', '', choice), kind === 'refused' && ', which a hidden effect prevents'];
}

function entry(call) {
  const button = el('button', 'link', 'what it saw');
  button.onclick = () => showPrompt(call);
  return el('div', `call ${seatClass(call.seat)}`, el('div', 'owner', seatName(call.seat), button),
    call.message && el('div', 'bubble', el('div', 'said', call.message), arrival(call)),
    call.kind !== 'say' && el('div', call.error ? 'choice invalid' : 'choice', ...outcome(call)));
}

const conversation = calls => calls.flatMap((call, n) =>
  n && call.at !== calls[n - 1].at ? [el('div', 'divider', 'later in the turn'), entry(call)] : [entry(call)]);

function show(step) {
  position = Math.max(0, Math.min(step, battle.steps.length - 1));
  const {effects, events, calls, opponent_calls: foeCalls} = battle.steps[position];
  const ended = position === battle.steps.length - 1;
  byId('turn').textContent = ended ? 'End' : `Turn ${position + 1} of ${battle.steps.length - 1}`;
  Object.assign(byId('slider'), {max: battle.steps.length - 1, value: position});
  byId('back').disabled = !position;
  byId('forward').disabled = ended;
  byId('foes').replaceChildren(card(battle.foes[0], 'left foe'), card(battle.foes[1], 'right foe'));
  byId('team').replaceChildren(...battle.team.map(seat => card(seat, '')));
  byId('effects').replaceChildren(...effects.map(effect => el('span', 'chip note', effect)));
  byId('events').replaceChildren(...ended ?
    [el('li', '', `${RESULTS[battle.result]}, with an HP margin of ${signed(battle.hp_margin)}.`)] : events.map(event));
  byId('chat').replaceChildren(...calls.length ?
    conversation(calls) : [el('p', 'muted', ended ? 'The battle is over.' : 'Neither seat had a choice to make.')]);
  byId('foe-talk').hidden = !foeCalls.length;
  byId('foe-chat').replaceChildren(...conversation(foeCalls));
}

async function load(id) {
  const request = ++latestRequest;
  const unpacked = id === '' ? null : await unpack(id);
  if (request !== latestRequest) return;
  battle = unpacked;
  byId('stage').hidden = !battle;
  byId('no-battle').hidden = Boolean(battle);
  if (!battle) return;
  const {draw, side, arm, result, prompt_tokens: read, completion_tokens: written} = battle;
  const count = tokens => tokens?.toLocaleString('en') ?? 'unknown';
  byId('about').replaceChildren(el('span', `result ${result}`, RESULTS[result]), ` ${arm}, draw ${draw}, side ${side}`,
    read === 0 && written === 0 ? '' : `, ${count(read)} tokens read, ${count(written)} written`);
  show(0);
}

function offer(select, choices) {
  const kept = select.selectedOptions[0]?.dataset.key;
  select.replaceChildren(...choices.map(([text, value, key = text]) => {
    const option = new Option(text, value, false, key === kept);
    option.dataset.key = key;
    return option;
  }));
}

// The draw and side stay chosen, so that one battle can be compared across arms and checkpoints.
function listBattles() {
  const {battles, played} = catalogue[byId('evaluation').value].arms[byId('arm').value] ?? {battles: [], played: 0};
  const wanted = battles.filter(({result}) => [result, ''].includes(byId('result').value));
  offer(byId('battle'), wanted.map(({id, draw, side, result, turns}) =>
    [`Draw ${draw}, side ${side}: ${RESULTS[result].toLowerCase()} in ${turns} turns`, id, `${draw} ${side}`]));
  byId('held').textContent = battles.length < played ? `The viewer holds the first ${battles.length} of ${played}.` : '';
  load(byId('battle').value);
}

function listArms() {
  offer(byId('arm'), Object.keys(catalogue[byId('evaluation').value].arms).map(arm => [arm, arm]));
  listBattles();
}

function exportReplay() {
  const link = el('a');
  link.href = URL.createObjectURL(new Blob([battle.replay], {type: 'text/html'}));
  link.download = `replay-${battle.draw}-${battle.side}.html`;
  link.click();
}

byId('evaluation').onchange = listArms;
byId('arm').onchange = byId('result').onchange = listBattles;
byId('battle').onchange = () => load(byId('battle').value);
byId('back').onclick = () => show(position - 1);
byId('forward').onclick = () => show(position + 1);
byId('slider').oninput = () => show(Number(byId('slider').value));
byId('export').onclick = exportReplay;
byId('close').onclick = () => byId('prompt').close();
document.addEventListener('keydown', ({key, target, altKey, metaKey}) => {
  const direction = {ArrowLeft: -1, ArrowRight: 1}[key];
  const taken = altKey || metaKey || byId('prompt').open || target.matches('select, input');
  if (direction && battle && !taken) show(position + direction);
});

offer(byId('evaluation'), catalogue.map(({label}, n) => [label, n]));
byId('evaluation').value = catalogue.length - 1;
byId('evaluation').parentElement.hidden = catalogue.length === 1;
listArms();
