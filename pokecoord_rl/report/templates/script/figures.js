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

function equipChart(figure) {
  const {series, x: [xLow, xHigh], y: [yLow, yHigh], xTitle} = JSON.parse(figure.dataset.chart);
  const title = figure.querySelector('figcaption').textContent, svg = figure.querySelector('svg');
  const points = series.flatMap(([name, own]) => own.map(([x, y, ci95, label]) => ({name: label ? `${name}, ${label}` : name, x, y, ci95})));
  svg.onpointermove = ({clientX, clientY}) => {
    const {left, bottom, width, height} = svg.getBoundingClientRect();
    const distance = ({x, y}) => Math.hypot(
      left + width * (x - xLow) / (xHigh - xLow) - clientX, bottom - height * (y - yLow) / (yHigh - yLow) - clientY);
    const {name, x, y} = points.reduce((best, point) => distance(point) < distance(best) ? point : best);
    figure.querySelector('.readout').textContent = `${name}: ${Number(y.toPrecision(4))} at ${xTitle} ${x}`;
  };
  figure.querySelector('.as-svg').onclick = () => download([title], 'svg', 'image/svg+xml', new XMLSerializer().serializeToString(svg));
  figure.querySelector('.as-csv').onclick = () => downloadCsv(title,
    [['series', xTitle, title, 'ci95 low', 'ci95 high'], ...points.map(({name, x, y, ci95}) => [name, x, y, ci95[0], ci95[1]])]);
}

document.querySelectorAll('figure').forEach(equipChart);
for (const button of document.querySelectorAll('[data-table]')) {
  button.onclick = () => downloadCsv(button.dataset.table, tableRows(byId(button.dataset.table)));
}
