// A chart of stacked columns, which unfolds into the same figures as a table.
import { h, svg } from './view.js';
import { sum } from './words.js';

const HEIGHT = 64;
const COLUMN = 10;
const GAP = 2;
const THINNEST = 2; // so that one failure still shows among a thousand other events

// `columns` are [{label, values}], and `series` are [{name, tone}], one for each of the values.
function breakdown(series, values) {
  return series.map(({ name }, index) => values[index] > 0 && `${values[index]} ${name}`)
    .filter(Boolean).join(', ') || 'nothing';
}

export const peakOf = (columns) => Math.max(...columns.map(({ values }) => sum(values)));

function drawColumn(series, { label, values }, index, peak) {
  const place = { x: index * COLUMN + GAP / 2, width: COLUMN - GAP };
  const scale = (HEIGHT - series.length * THINNEST) / peak;
  let y = HEIGHT;
  return svg('g', {},
    svg('title', {}, `${label}: ${breakdown(series, values)}`),
    svg('rect', { ...place, class: 'track', y: 0, height: HEIGHT }),
    values.map((value, layer) => {
      if (value === 0) return null;
      const height = Math.max(THINNEST, value * scale);
      y -= height;
      return svg('rect', { ...place, class: series[layer].tone, y, height });
    }));
}

const drawTable = (unit, series, columns) => h('table',
  h('tr', [unit, ...series.map(({ name }) => name)].map((name) => h('th', { scope: 'col' }, name))),
  [...columns].reverse().map(({ label, values }) =>
    h('tr', h('th', { scope: 'row' }, label), values.map((value) => h('td', value)))));

// The axis has at most `labels` of the columns' labels.
export function drawChart({ unit, series, columns, labels, caption, folds }) {
  const totals = series.map((_, layer) => sum(columns.map(({ values }) => values[layer])));
  const peak = peakOf(columns);
  const every = Math.ceil(columns.length / labels);
  return [
    h('div.chart',
      svg('svg', {
        viewBox: `0 0 ${columns.length * COLUMN} ${HEIGHT}`, preserveAspectRatio: 'none',
        role: 'img', 'aria-label': `${caption}: ${breakdown(series, totals)}`,
      }, columns.map((column, index) => drawColumn(series, column, index, peak))),
      h('div.axis', { 'aria-hidden': 'true' },
        columns.map(({ label }, index) => h('span', index % every === 0 && label))),
      h('div.legend', series.map(({ name, tone }, layer) =>
        h(`span.tally.${tone}`, `${totals[layer]} ${name}`)))),
    h('div.row', folds.draw(unit, h('span.what.dim', caption), () => drawTable(unit, series, columns))),
  ];
}
