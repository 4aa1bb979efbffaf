// The history, newest first. An entry unfolds into why it went where it did.
import { addressOf, filter, go, isFiltered, shown } from './address.js';
import { list, Reading } from './api.js';
import { $, chip, Folds, h, more, note, redraw, showReading } from './view.js';
import { clock, count, date, day, eventFacts } from './words.js';

const STEP = 25;
const MAX_REREAD = 200; // entries whose attempts each refresh brings up to date

// A delivery's state: its tone, and how it reads.
const STATES = {
  sent: ['good', 'sent'],
  pending: ['warning', 'pending'],
  dead: ['critical', 'dead'],
  dropped: ['info', 'dropped'],
  later: ['info', 'waiting'],
  digest: ['info', 'in a digest'],
  storm: ['info', 'in a storm'],
};
const OUTCOMES = { retry: 'failed', dead: 'failed for good', requeued: 'queued again' };

const folds = new Folds();
let paged = false;
let loadingOlder = false;

const query = () => ({ ...filter(), spool: shown().spool });

const isBeingRead = () => paged || $('#timeline .content').contains(document.activeElement) ||
  history.value.items.some(({ entry }) => folds.has(entry));

// While somebody is reading, entries change in place, and new ones wait in `newer`.
// `apart` means that there are more of those than one reading could join to the rest.
const history = new Reading(async () => {
  const shown = history.value?.items.length ?? 0;
  const wanted = shown > 0 && isBeingRead() ? Math.min(shown + STEP, MAX_REREAD) : STEP;
  const fresh = await list('events', query(), wanted);
  if (!history.value?.items.length || !isBeingRead()) return { ...fresh, newer: [] };

  const { items, next } = history.value;
  const byEntry = new Map(fresh.items.map((item) => [item.entry, item]));
  const joint = fresh.items.findIndex(({ entry }) => entry === items[0].entry);
  return {
    items: items.map((item) => byEntry.get(item.entry) ?? item),
    next,
    newer: joint < 0 ? fresh.items : fresh.items.slice(0, joint),
    apart: joint < 0,
  };
});

export const load = () => loadingOlder || history.load();

async function showOlder() {
  if (loadingOlder) return;
  paged = loadingOlder = true;
  await history.load(async () => {
    const before = history.value;
    const { items, next } = await list('events', query(), STEP, before.next);
    return { ...before, items: [...before.items, ...items], next };
  });
  loadingOlder = false;
}

function showNewer() {
  const { items, next, newer, apart } = history.value;
  $('#timeline-title').focus({ preventScroll: true });
  if (apart) return go(shown());
  history.value = { items: [...newer, ...items], next, newer: [] };
  return redraw();
}

export function start() {
  paged = false;
  folds.clear();
  history.clear();
  $('#spool input').checked = Boolean(shown().spool);
}

function drawState({ state }, lead = '') {
  const [tone, words] = STATES[state] ?? ['info', state];
  return chip(tone, lead + words);
}

const drawRule = ({ name, matched, reason }) => h(matched ? 'li.matched' : 'li',
  h('span.verdict', matched ? 'matched' : 'no match'),
  h('span.rule', h('span.title', name), h('span.dim', reason)));

const drawAttempt = ({ time, attempt, outcome, reason }) => h('li',
  clock(time), ' ', outcome !== 'dropped' && (attempt ? `attempt ${attempt} ` : 'an operator: '),
  OUTCOMES[outcome] ?? outcome, reason && `: ${reason}`);

const drawDelivery = (delivery) => h('li',
  h('span.verdict', drawState(delivery)),
  h('div',
    h('span.title', delivery.destination), ' ',
    h('span.dim', delivery.rule && `by “${delivery.rule}”`),
    delivery.reason && h('div', delivery.reason),
    h('ol.attempts', delivery.attempts.map(drawAttempt))));

const drawWhy = (item) => [
  item.remarks.map((remark) => h('p.remark', remark)),
  h('h3', 'Rules'),
  item.rules.length > 0 ? h('ul.why', item.rules.map(drawRule)) : h('p.dim', 'None was tried.'),
  item.unexplained > 0 && h('p.dim', `${count(item.unexplained, 'more rule')} did not match.`),
  h('h3', 'Destinations'),
  item.deliveries.length > 0 ? h('ul.why', item.deliveries.map(drawDelivery))
    : h('p.dim', 'It was sent to nobody.'),
  h('h3', 'Event'),
  eventFacts(item, [['Happened', item.time && date(item.time)],
    ['Id', h('a', { href: addressOf({ q: item.id }) }, h('code', item.id))]]),
];

const drawSummary = (item) => [
  h('span.when', clock(item.decided)),
  h('span.what',
    h('span.title', item.title ?? item.kind),
    h('span.meta', h('span', item.kind),
      item.run_id && h('span', item.run_id),
      item.severity !== 'info' && h(`span.toned.${item.severity}`, item.severity),
      item.occasion !== 'event' && h('span', item.occasion))),
  h('span.outcomes', item.deliveries.length === 0 ? h('span.dim', 'to nobody')
    : item.deliveries.map((delivery) => drawState(delivery, `${delivery.destination}: `))),
];

function drawEntries({ items, next }) {
  const rows = items.map((item, index) => {
    const heading = day(item.decided);
    return [
      (index === 0 || heading !== day(items[index - 1].decided)) &&
        h('li.day', { key: heading }, heading),
      h('li.row', { key: item.entry }, folds.draw(item.entry, drawSummary(item), () => drawWhy(item))),
    ];
  });
  return [
    h('ul', rows),
    items.length === 0 && next && note('Nothing matches among the latest entries.'),
    items.length === 0 && !next && note(isFiltered()
      ? 'Nothing in the history matches.' : 'Nothing has happened yet.'),
    next && more('Show older', showOlder),
  ];
}

export function draw(status) {
  const { newer = [], apart } = history.value ?? {};
  $('#newer').hidden = newer.length === 0;
  $('#newer').textContent = `Show ${newer.length}${apart ? '+' : ''} newer`;
  $('#spool').hidden = !status.value?.spool;
  showReading('#timeline', history, drawEntries);
}

$('#newer').onclick = showNewer;
$('#spool input').onchange = ({ target }) => go({ ...shown(), spool: target.checked });
