// Downloads of tables and charts, and a chart's readout of the raw value under the pointer.
function downloadCsv(name, rows) {
  const cell = value => {
    if (typeof value === 'number') return value;
    const text = String(value ?? '').replace(/\s+/g, ' ').trim();
    const startsFormula = /^[=+\-@]/.test(text) && Number.isNaN(Number(text));
    return `"${startsFormula ? "'" : ''}${text.replaceAll('"', '""')}"`;
  };
  download(`${name}.csv`, 'text/csv', `\ufeff${rows.map(row => row.map(cell).join(',')).join('\n')}\n`);
}

/** The numbers that it carries. A table of text has none, and gives its cells. */
function tableRows(table) {
  const records = [...table.querySelectorAll('[data-row]')].map(node => JSON.parse(node.dataset.row));
  if (!records.length) return [...table.rows].map(row => [...row.cells].map(cell => cell.textContent));
  const columns = [...new Set(records.flatMap(Object.keys))];
  return [columns, ...records.map(record => columns.map(column => record[column]))];
}

/** On a phone each row is a card, in which a cell shows its own heading. */
function labelCells(table) {
  const headings = [...table.tHead?.rows[0].cells ?? []].map(cell => cell.textContent.trim());
  for (const cell of table.querySelectorAll('td')) cell.dataset.heading = headings[cell.cellIndex] ?? '';
}

function equipChart(figure) {
  const {series, x: [xLow, xHigh], y: [yLow, yHigh], xTitle, categories} = JSON.parse(figure.dataset.chart);
  const title = figure.querySelector('figcaption').textContent, svg = figure.querySelector('svg');
  const points = series.flatMap(([name, own]) => own.map(([x, y, ci95, label]) => ({name: label ? `${name}, ${label}` : name, x, y, ci95})));
  const file = fileName([title], figure), place = x => categories[Math.round(x)]?.replaceAll('\n', '') ?? x;
  svg.onpointermove = ({clientX, clientY}) => {
    const {left, bottom, width, height} = svg.getBoundingClientRect();
    const distance = ({x, y}) => Math.hypot(
      left + width * (x - xLow) / (xHigh - xLow) - clientX, bottom - height * (y - yLow) / (yHigh - yLow) - clientY);
    const {name, x, y} = points.reduce((best, point) => distance(point) < distance(best) ? point : best);
    figure.querySelector('.readout').textContent = `${name}: ${Number(y.toPrecision(4))} at ${xTitle} ${place(x)}`;
  };
  figure.querySelector('.as-svg').onclick = () => download(`${file}.svg`, 'image/svg+xml', new XMLSerializer().serializeToString(svg));
  figure.querySelector('.as-csv').onclick = () => downloadCsv(file,
    [['series', xTitle || 'arm', title, 'ci95 low', 'ci95 high'], ...points.map(({name, x, y, ci95}) => [name, place(x), y, ci95[0], ci95[1]])]);
}

document.querySelectorAll('figure').forEach(equipChart);
document.querySelectorAll('table').forEach(labelCells);
for (const button of document.querySelectorAll('[data-table]')) {
  const file = fileName([button.dataset.table], button);
  button.onclick = () => downloadCsv(file, tableRows(byId(button.dataset.table)));
}
