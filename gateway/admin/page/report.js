// The weekly report. Making it reads the whole history, so it is read only when asked for.
import { addressOf, go, shown, term } from './address.js';
import { call, Reading } from './api.js';
import { drawChart } from './chart.js';
import { $, Folds, h, note, showReading } from './view.js';
import { count, date, span, sum, utcDay } from './words.js';

const TIMEOUT_MS = 120000;
const USUAL = { by: 'team', since: '7d' };
const RUNS = [{ name: 'failed', tone: 'error' }, { name: 'other runs', tone: 'info' }];
const MESSAGES = [{ name: 'pages', tone: 'critical' }, { name: 'other messages', tone: 'info' }];

const form = $('#report form');
const folds = { runs: new Folds(), messages: new Folds() };

function asked() {
  const { by = USUAL.by, since = USUAL.since } = shown();
  return { by, since };
}

const report = new Reading(() => call('GET', 'report', { query: asked(), timeout: TIMEOUT_MS }));

export const isShown = () => shown().view === 'report';

export function start() {
  report.clear();
  for (const [name, value] of Object.entries(asked())) form.elements[name].value = value;
  if (isShown()) report.load();
}

const times = ({ median_seconds: median, longest_seconds: longest }) => (median === null ? '–'
  : [span(median), longest > median && h('div.dim', `up to ${span(longest)}`)]);
const noisiest = (items) => (items.length === 0 ? '–'
  : items.map(({ name, messages }) => h('div', name, ' ', h('span.dim', messages))));

const COLUMNS = {
  Runs: (group) => group.runs,
  Failed: (group) => group.failed,
  Pages: (group) => group.pages,
  Messages: (group) => group.messages,
  'To acknowledge': (group) => times(group.time_to_acknowledge),
  'To fix': (group) => times(group.time_to_fix),
  Open: (group) => group.open,
  'Age of drift': (group) => times(group.open_drift),
  'Noisiest workspaces': (group) => noisiest(group.noisiest_workspaces),
  'Noisiest rules': (group) => noisiest(group.noisiest_rules),
};

// "(none)" and "(others)" stand for nothing that a search could name.
function drawName(by, name) {
  const q = by === 'organization' ? term('workspace', `${name}/*`) : term(by, name);
  return name.startsWith('(') ? name : h('a', { href: addressOf({ q }) }, name);
}

const drawGroups = (by, groups) => h('table.groups',
  h('tr', [by, ...Object.keys(COLUMNS)].map((name) => h('th', { scope: 'col' }, name))),
  groups.map((group) => h('tr', { key: group.name },
    h('th', { scope: 'row' }, drawName(by, group.name)),
    Object.entries(COLUMNS).map(([name, cell]) =>
      h('td', { 'data-name': name }, h('div', cell(group)))))));

// Each day's `whole`, with its `part` set off.
function drawDays(days, series, whole, part, noun) {
  const columns = days.map((day) => ({
    label: utcDay(day.start), values: [day[part], Math.max(0, day[whole] - day[part])] }));
  const caption = `${count(sum(days.map((day) => day[whole])), noun)}, by day in UTC`;
  return h('div', drawChart({ unit: 'Day', series, columns, labels: 4, caption, folds: folds[whole] }));
}

const drawReport = ({ since, history_since: kept, by, groups, days }) => [
  h('div.charts',
    drawDays(days, RUNS, 'runs', 'failed', 'run'),
    drawDays(days, MESSAGES, 'messages', 'pages', 'message')),
  groups.length > 0 ? drawGroups(by, groups) : note('Nothing happened in this time.'),
  note('Since ', date(since), '. Times are medians. ',
    Date.parse(kept) > Date.parse(since) && ['The history goes back only to ', date(kept), '.']),
];

export const draw = () => showReading('#report', report, drawReport);

form.onchange = () => go({ view: 'report', ...Object.fromEntries(new FormData(form)) });
