// What `pokecoord review` found: each decision's chance of winning, as it was played and with the best plan.
const TURN_LABELS = 8;

function dot(className, chance, text) {
  const node = el('i', className, text);
  node.style.bottom = `${chance}%`;
  return node;
}

/** A column for each decision, which leads to its turn. Only the nearest is a stop for the Tab key. */
function chanceColumns(review, turn) {
  const nearest = review.find(each => each.turn >= turn) ?? review.at(-1), every = Math.ceil(review.at(-1).turn / TURN_LABELS);
  return review.map((decision, n) => {
    const {played, best, blunder} = decision, labelled = review[n - 1]?.turn !== decision.turn && (decision.turn - 1) % every === 0;
    const column = el('button', decision.turn === turn ? 'now' : '',
      dot('best', best), dot(blunder ? 'blunder' : '', played, blunder && '?'), labelled && el('span', '', decision.turn));
    column.title = column.ariaLabel = `Turn ${decision.turn}: ${played}% as played, ${best}% at best${blunder ? ', a blunder' : ''}`;
    column.tabIndex = decision === nearest ? 0 : -1;
    column.onclick = () => go({turn: decision.turn});
    return column;
  });
}

function chanceLines(review) {
  const make = tag => document.createElementNS('http://www.w3.org/2000/svg', tag), svg = make('svg');
  svg.setAttribute('viewBox', `0 0 ${review.length} 100`);
  svg.setAttribute('preserveAspectRatio', 'none');
  for (const name of ['best', 'played']) {
    const line = svg.appendChild(make('polyline'));
    line.setAttribute('class', name);
    line.setAttribute('points', review.map((decision, n) => `${n + 0.5},${100 - decision[name]}`).join(' '));
  }
  return svg;
}

function account({at, played, best, better, alone, blunder}, calls) {
  const lead = `${at > calls[0]?.at ? 'Later in the turn, the' : 'The'} team’s choices left it with a winning chance of ${played}%. `;
  if (best === played) return el('div', 'account', el('p', '', lead, 'No better plan was found.'));
  const chosen = seat => calls.findLast(call => call.at === at && call.seat === seat && call.choice)?.choice;
  const gap = `${best - played} point${best - played > 1 ? 's' : ''}`;
  return el('div', 'account',
    el('p', '', blunder && el('b', 'blunder', 'Blunder. '), lead, `The best plan found would have left it with ${best}%, which is ${gap} more:`),
    el('ul', '', ...Object.entries(better).map(([seat, option]) =>
      el('li', '', `${seatName(seat)}: `, el('b', '', option), chosen(seat) && `, in place of ${chosen(seat)}`))),
    alone !== null && el('p', '', `A change by one seat alone would have reached ${alone}%.`));
}

function reviewOf({review, steps}, turn) {
  if (!review.length) return [];
  return [
    el('h3', '', 'Review'),
    ...review.filter(decision => decision.turn === turn).map(decision => account(decision, steps[turn - 1].calls)),
    el('div', 'plot', el('div', 'levels', ...['100%', '50%', '0%'].map(level => el('span', '', level))),
      el('div', 'chances', chanceLines(review), ...chanceColumns(review, turn))),
    el('p', 'muted terms', 'The chance of winning after each decision, by turn: solid blue as played, dashed green with the best plan. ' +
      'A red “?” marks a blunder, which gave away 20 points or more. Each chance is an estimate over several rolls of the dice, ' +
      'so the real turn may have gone better or worse. The reviewer knows the foes’ teams and choices. The seats did not.'),
  ];
}
