// Downloads of tables and charts, and a chart's readout of the raw value under the pointer.
function downloadCsv(name, rows) {
  const cell = value => {
    const text = String(value ?? '').replace(/\s+/g, ' ').trim();
    const startsFormula = /^[=+\-@]/.test(text) && Number.isNaN(Number(text));
    return `"${startsFormula ? "'" : ''}${text.replaceAll('"', '""')}"`;
  };
  download([name], 'csv', 'text/csv', `\ufeff${rows.map(row => row.map(cell).join(',')).join('\n')}\n`);
}

/** Without its drawn intervals and its definitions. */
function tableRows(table) {
  const text = cell => [...cell.childNodes].filter(node => node.nodeName !== 'DFN').map(node => node.textContent).join(' ');
  return [...table.rows].map(row => [...row.cells].filter(cell => !cell.matches('.drawn')).map(text));
}

/** With its colours written in and its legend below, since a file has neither the page's styles nor its caption. */
function standaloneSvg(figure) {
  const chart = figure.querySelector('svg'), copy = chart.cloneNode(true), {width, height} = chart.viewBox.baseVal;
  document.documentElement.style.colorScheme = 'light';
  const copies = copy.querySelectorAll('*');
  chart.querySelectorAll('*').forEach((node, n) => {
    const style = getComputedStyle(node);
    for (const name of ['fill', 'stroke', 'stroke-width', 'opacity', 'font-size', 'font-family']) {
      copies[n].setAttribute(name, style.getPropertyValue(name));
    }
  });
  const notes = [...figure.querySelectorAll('figcaption, .legend span')];
  notes.forEach((note, n) => {
    const text = copy.appendChild(document.createElementNS(copy.namespaceURI, 'text'));
    const look = {x: 8, y: height + 16 * (n + 1), fill: getComputedStyle(note).color, 'font-size': 12, 'font-family': 'sans-serif'};
    for (const [name, value] of Object.entries(look)) text.setAttribute(name, value);
    text.textContent = note.textContent;
  });
  document.documentElement.style.colorScheme = '';
  copy.setAttribute('viewBox', `0 0 ${width} ${height + 16 * notes.length + 8}`);
  return new XMLSerializer().serializeToString(copy);
}

function equipChart(figure) {
  const {series, x: [xLow, xHigh], y: [yLow, yHigh], xTitle} = JSON.parse(figure.dataset.chart);
  const title = figure.querySelector('figcaption').textContent;
  const points = series.flatMap(([name, own]) => own.map(([x, y, ci95]) => ({name, x, y, ci95})));
  figure.querySelector('svg').onpointermove = ({clientX, clientY}) => {
    const {left, bottom, width, height} = figure.querySelector('.plot').getBoundingClientRect();
    const distance = ({x, y}) => Math.hypot(
      left + width * (x - xLow) / (xHigh - xLow) - clientX, bottom - height * (y - yLow) / (yHigh - yLow) - clientY);
    const {name, x, y} = points.reduce((best, point) => distance(point) < distance(best) ? point : best);
    figure.querySelector('.readout').textContent = `${name}: ${Number(y.toPrecision(4))} at ${xTitle} ${x}`;
  };
  figure.querySelector('.as-svg').onclick = () => download([title], 'svg', 'image/svg+xml', standaloneSvg(figure));
  figure.querySelector('.as-csv').onclick = () => downloadCsv(title,
    [['series', xTitle, title, 'ci95 low', 'ci95 high'], ...points.map(({name, x, y, ci95}) => [name, x, y, ci95[0], ci95[1]])]);
}

document.querySelectorAll('figure').forEach(equipChart);
for (const button of document.querySelectorAll('[data-table]')) {
  button.onclick = () => downloadCsv(button.dataset.table, tableRows(byId(button.dataset.table)));
}
