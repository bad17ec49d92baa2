// Draws one turn of one battle.
const RESULTS = {win: 'Won', loss: 'Lost', tie: 'Tied'};
const seatName = seat => `Seat ${seat[1]}`;
const signed = (number, digits) => (number > 0 ? '+' : '') + number.toFixed(digits);

function bar(hp, next) {
  const left = el('i', hp > 50 ? 'high' : hp > 20 ? 'middle' : 'low');
  const lost = el('i', 'lost');
  left.style.width = `${Math.min(hp, next)}%`;
  lost.style.width = `${Math.max(0, hp - next)}%`;
  const node = el('div', 'bar', left, lost);
  Object.assign(node, {role: 'meter', ariaLabel: 'HP', ariaValueNow: hp});
  return node;
}

function arrival({message, delivered}) {
  if (delivered === message) return null;
  return el('div', 'arrival', el('b', '', delivered === null ? 'Nothing arrived' : 'What arrived: '), delivered);
}

function worthOf({worth, unheard, delivered}) {
  if (worth === undefined || delivered === null) return null;
  const choices = Object.entries(unheard).map(([seat, option]) => `${seatName(seat)} would have chosen ${option}`);
  const figure = el('b', worth > 0 ? 'up' : worth < 0 ? 'down' : '', `Worth ${signed(100 * worth, 1)} points`);
  return el('div', 'worth', figure, ` of the chance of winning. Had it been lost, ${choices.join(', and ') || 'the choices would have been the same'}.`);
}

function outcome({kind, choice, error, fallback}) {
  if (kind === 'invalid') return [`Invalid reply: ${error}`];
  const lead = fallback ? `Invalid reply: ${error}. Random fallback: ` : kind === 'refused' ? 'Tried ' : 'Chose ';
  return [lead, el('b', '', choice), kind === 'refused' && ', which a hidden effect prevents'];
}

class Stage {
  /** `prefix` starts the ids of its elements. */
  constructor(prefix) {
    this.part = name => byId(prefix + name);
    this.part('export').onclick = () => {
      const {arm, draw, side, replay} = this.battle;
      download(`${fileName(['replay', this.label, arm, draw, side])}.html`, 'text/html', replay);
    };
  }

  /** A turn past the battle's end shows the end. */
  show(battle, label, turn) {
    this.part('pane').hidden = !battle;
    if (!battle) return;
    Object.assign(this, {battle, label, position: Math.min(turn, battle.steps.length) - 1});
    const {effects, events, notes, terms, calls, opponent_calls: foeCalls} = battle.steps[this.position];
    const ended = this.position === battle.steps.length - 1;
    const ending = `${RESULTS[battle.result]}, with an HP margin of ${signed(battle.hp_margin, 2)}: the team’s share of its health left, less the foes’.`;
    const silence = el('p', 'muted', ended ? 'The battle is over.' : 'Neither seat had a choice to make.');
    this.part('about').replaceChildren(...this.about());
    this.part('foes').replaceChildren(this.card(battle.foes[0], 'left foe'), this.card(battle.foes[1], 'right foe'));
    this.part('team').replaceChildren(...battle.team.map(seat => this.card(seat, '')));
    this.part('effects').replaceChildren(...effects.map(effect => el('span', 'chip note', effect)));
    this.part('events').replaceChildren(...ended ? [el('li', '', ending)] : events.map(line => this.event(line)));
    this.part('notes').textContent = notes.join(' ');
    this.part('terms').textContent = terms.join(' ');
    this.part('review').replaceChildren(...reviewOf(battle, this.position + 1));
    this.part('chat').replaceChildren(...calls.length ? this.conversation(calls) : [silence]);
    this.part('foe-talk').hidden = !foeCalls.length;
    this.part('foe-chat').replaceChildren(...this.conversation(foeCalls));
  }

  about() {
    const {draw, side, arm, result, prompt_tokens: read, completion_tokens: written} = this.battle;
    const count = tokens => tokens?.toLocaleString('en') ?? 'unknown';
    const tokens = read === 0 && written === 0 ? '' : `, ${count(read)} tokens read, ${count(written)} written`;
    const names = [this.label, arm].filter(Boolean).join(', ');
    return [el('span', `result ${result}`, RESULTS[result]), ` ${names}, draw ${draw}, side ${side}${tokens}`];
  }

  seatClass(seat) {
    return ['first', 'second'][this.battle.team.indexOf(seat)] ?? 'foe';
  }

  card(seat, place) {
    const {steps, sight, team} = this.battle;
    const {name, species, types, notes, hp} = steps[this.position].seats[seat];
    const after = steps[this.position + 1]?.seats[seat].hp ?? hp;
    const next = member => after[member] ?? hp[member];
    const limit = {blind: [null, 'cannot see the foes'], split: ['sees the left foe only', 'sees the right foe only']}[sight];
    const node = el('div', `card ${this.seatClass(seat)}${hp[name] ? '' : ' fainted'}`,
      el('div', 'owner', seatName(seat), el('span', '', limit?.[team.indexOf(seat)] ?? place)),
      el('div', 'name', el('b', '', species.startsWith(name) ? species : `${name} (${species})`),
        el('span', 'hp', hp[name] ? `${hp[name]}%` : 'fainted', next(name) !== hp[name] && ` → ${next(name)}%`)),
      bar(hp[name], next(name)),
      el('div', 'chips', ...types.map(type => el('span', 'chip', type)), ...notes.map(n => el('span', 'chip note', n))),
      el('div', 'bench', ...Object.keys(hp).filter(member => member !== name).map(member =>
        el('div', hp[member] ? '' : 'fainted', member, bar(hp[member], next(member))))));
    node.dataset.seat = seat;
    return node;
  }

  event(line) {
    const [your, ally, left, right] = [...this.battle.team, ...this.battle.foes];
    const pieces = line.split(/\b([Yy]our|[Aa]lly|[Ll]eft|[Rr]ight) (?!Switch)(?=\p{Lu})/u);
    return el('li', '', ...pieces.map((piece, n) => {
      const seat = {your, ally, left, right}[piece.toLowerCase()];
      return n % 2 ? el('span', `badge ${this.seatClass(seat)}`, seat[1]) : piece;
    }));
  }

  conversation(calls) {
    const divider = n => n && calls[n].at !== calls[n - 1].at ? [el('div', 'divider', 'later in the turn')] : [];
    return calls.flatMap((call, n) => [...divider(n), this.entry(call)]);
  }

  entry(call) {
    const button = el('button', 'link', 'what it saw');
    button.onclick = () => this.showPrompt(call);
    return el('div', `call ${this.seatClass(call.seat)}`, el('div', 'owner', seatName(call.seat), button),
      call.message && el('div', 'bubble', el('div', 'said', call.message), arrival(call), worthOf(call)),
      call.kind !== 'say' && el('div', call.error ? 'choice invalid' : 'choice', ...outcome(call)));
  }

  showPrompt(call) {
    const block = (title, text) => el('div', '', el('h4', '', title), el('pre', '', text));
    byId('prompt-title').textContent = `What ${seatName(call.seat)} was shown in turn ${this.position + 1}`;
    byId('prompt-shown').replaceChildren(...call.shown?.map(([role, text]) => block(role, this.battle.texts[text])) ??
      [el('p', 'muted', 'This seat is a bot. It reads the state of the battle directly and has no prompt.')]);
    byId('prompt-reply').replaceChildren(
      ...call.reasoning ? [block('its reasoning', call.reasoning)] : [], block('its reply', call.reply));
    byId('prompt').showModal();
    byId('prompt').scrollTop = 0;
  }
}
