// Picks the battles and the turn on show. `place` is the whole state: the pickers and the address only mirror it.
const catalogue = JSON.parse(byId('catalogue').textContent);
const START = {evaluation: catalogue.at(-1).label, arm: '', result: '', search: '', beside: '', battle: '', turn: '1'};
const stages = [new Stage(''), new Stage('other-')];
const unpacked = new Map();
let place = START;
let lastTurn = 1;
let latestRequest = 0;

const keyOf = ({draw, side}) => `${draw}-${side}`;

function unpack(id) {
  if (!unpacked.has(id)) {
    if (unpacked.size > 20) unpacked.clear();
    const bytes = Uint8Array.from(atob(byId(`battle-${id}`).textContent), char => char.charCodeAt(0));
    unpacked.set(id, new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream('deflate'))).json());
  }
  return unpacked.get(id);
}

/** Fills a list with [value, text] pairs, and returns the wanted value if it is among them, or else the first. */
function offer(id, choices, wanted) {
  const value = choices.find(([own]) => own === wanted)?.[0] ?? choices[0]?.[0] ?? '';
  byId(id).replaceChildren(...choices.map(([own, text]) => new Option(text, own, false, own === value)));
  return value;
}

/** The other arms and checkpoints that met the same draws. */
function rivals(evaluation, arm) {
  return catalogue.flatMap(({label, arms, draws}) => Object.entries(arms)
    .filter(([name]) => draws === evaluation.draws && (label !== evaluation.label || name !== arm))
    .map(([name, {battles}]) => ({value: [label, name].filter(Boolean).join(', '), label, battles})));
}

function matches(entry, twin) {
  const differs = Boolean(twin) && twin.result !== entry.result;
  const hasResult = place.result === 'differs' ? differs : [entry.result, ''].includes(place.result);
  return hasResult && entry.text.includes(place.search.toLowerCase().trim().replace(/\s+/g, ' '));
}

/** Brings the pickers in line with `place`, and returns each stage's battle. With `holdBattle` no filter drops it. */
function pick(holdBattle) {
  place.evaluation = offer('evaluation', catalogue.map(({label}) => [label, label]), place.evaluation);
  const evaluation = catalogue.find(({label}) => label === place.evaluation);
  place.arm = offer('arm', Object.keys(evaluation.arms).map(arm => [arm, arm]), place.arm);
  const others = rivals(evaluation, place.arm);
  const alone = place.result === 'differs' && others.length ? [] : [['', 'nothing']];
  place.beside = offer('beside', [...alone, ...others.map(({value}) => [value, value])], place.beside);
  const other = others.find(({value}) => value === place.beside);
  const twins = new Map(other?.battles.map(entry => [keyOf(entry), entry]));
  const {battles, played} = evaluation.arms[place.arm] ?? {battles: [], played: 0};
  const fits = entry => matches(entry, twins.get(keyOf(entry)));
  const listed = battles.filter(entry => fits(entry) || (holdBattle && keyOf(entry) === place.battle));
  const title = entry => `Draw ${entry.draw}, side ${entry.side}: ${RESULTS[entry.result].toLowerCase()} in ${entry.turns} turns`;
  const key = offer('battle', listed.map(entry => [keyOf(entry), title(entry) + (fits(entry) ? '' : ' (outside the filter)')]), place.battle);
  if (key !== place.battle) Object.assign(place, {battle: key, turn: place.battle ? '1' : place.turn});
  byId('result').value = place.result;
  byId('search').value = place.search;
  byId('beside').parentElement.hidden = byId('differs').hidden = !others.length;
  byId('held').textContent = battles.length < played ? `The viewer holds the first ${battles.length} of ${played}.` : '';
  return [[listed.find(entry => keyOf(entry) === key), evaluation.label], [twins.get(key), other?.label]];
}

let shown = [];

/** Redrawing replaces the stage's buttons. The focus goes to the one in the same place, or else to the stage. */
function keepingFocus(redraw) {
  const focused = document.activeElement, part = focused.parentElement?.closest('[id]');
  const stops = () => [...part.querySelectorAll('button:not([tabindex="-1"])')];
  const position = byId('stage').contains(part) ? stops().indexOf(focused) : null;
  redraw();
  if (position === null || (focused.isConnected && focused.checkVisibility())) return;
  const heir = stops()[position] ?? stops().at(-1);
  (heir?.checkVisibility() ? heir : byId('stage')).focus({preventScroll: true});
}

async function draw() {
  const request = ++latestRequest, frame = byId('stage'), [[first], [second]] = shown;
  lastTurn = Math.max(first?.turns ?? 0, second?.turns ?? 0) + 1;
  const turn = Math.max(1, Math.min(parseInt(place.turn) || 1, lastTurn));
  place.turn = String(turn);
  const battles = await Promise.all(shown.map(([entry]) => entry && unpack(entry.id)));
  if (request !== latestRequest) return;
  // It never shrinks, or the page would scroll and take the buttons from under the pointer.
  frame.style.minHeight = `${frame.offsetHeight}px`;
  frame.hidden = !first;
  frame.classList.toggle('paired', Boolean(second));
  byId('no-battle').hidden = Boolean(first);
  keepingFocus(() => stages.forEach((stage, n) => stage.show(battles[n], shown[n][1], turn)));
  byId('turn').textContent = turn === lastTurn ? 'End' : `Turn ${turn} of ${lastTurn - 1}`;
  Object.assign(byId('slider'), {max: lastTurn, value: turn});
  // A button that is truly disabled would drop the focus.
  byId('back').ariaDisabled = turn === 1;
  byId('forward').ariaDisabled = turn === lastTurn;
}

function go(changes, holdBattle = true) {
  place = {...place, ...changes};
  if (Object.keys(changes).some(name => name !== 'turn')) shown = pick(holdBattle);
  byId('lacking').hidden = true;
  draw();
  // A page that is embedded, as in W&B, has no address of its own.
  if (location.protocol !== 'about:') history.replaceState(null, '', `#${new URLSearchParams(place)}`);
}

/** The first thing that was asked for and is not on show, in words. */
function lacking(wanted) {
  const [draw, side] = wanted.battle.split('-');
  const names = {
    evaluation: `“${wanted.evaluation}”`, arm: `arm ${wanted.arm}`, battle: `draw ${draw}, side ${side ?? 'unnamed'}`,
    beside: `“${wanted.beside}” to show beside it`, turn: `turn ${wanted.turn} in that battle`,
  };
  return names[Object.keys(names).find(name => wanted[name] && wanted[name] !== place[name])];
}

async function follow(address) {
  const given = new URLSearchParams(address.slice(1));
  const wanted = Object.fromEntries(Object.entries(START).map(([name, value]) => [name, given.get(name) ?? value]));
  place = {...wanted};
  shown = pick(true);
  const drawn = draw(), missing = lacking(wanted);
  byId('lacking').hidden = !missing;
  byId('lacking').textContent = missing ? `This page has no ${missing}, so the link does not lead to what is shown below. ${byId('held').textContent}` : '';
  await drawn;
  if (missing || given.has('battle')) byId('pickers').scrollIntoView();
}

const step = direction => go({turn: Number(place.turn) + direction});

for (const name of ['evaluation', 'arm', 'beside', 'battle']) byId(name).onchange = () => go({[name]: byId(name).value});
for (const name of ['result', 'search']) byId(name).oninput = () => go({[name]: byId(name).value}, false);
byId('back').onclick = () => step(-1);
byId('forward').onclick = () => step(1);
byId('slider').oninput = () => go({turn: byId('slider').value});
byId('close').onclick = () => byId('prompt').close();
byId('evaluation').parentElement.hidden = catalogue.length === 1;
document.addEventListener('keydown', event => {
  const direction = {ArrowLeft: -1, ArrowRight: 1}[event.key];
  if (!direction || event.altKey || event.metaKey || byId('prompt').open || event.target.matches('input, .table')) return;
  event.preventDefault();
  step(direction);
});
for (const link of document.querySelectorAll('.to-turn')) {
  link.onclick = async event => {
    event.preventDefault();
    await follow(link.getAttribute('href'));
    go({});
    byId('stage').focus({preventScroll: true});
  };
}
addEventListener('hashchange', () => follow(location.hash));
follow(location.hash);
