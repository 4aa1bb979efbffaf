// Open problems, the worst first, with who was told of each.
import { addressOf, filter, isFiltered, shown, term } from './address.js';
import { accept, acknowledge, resolve, unacknowledge } from './answers.js';
import { Listing } from './api.js';
import { silenceLike } from './silences.js';
import { button, chip, Folds, h, link, more, note, redraw, showReading } from './view.js';
import { ago, date, due, eventFacts, nameOf, runWords, SEVERITIES } from './words.js';

const READ_STEP = 200; // the API ranks by severity alone, so more are read than are shown
const FIRST_SHOWN = 10;
const SHOW_STEP = 50;

export const open = new Listing('problems', () => ({ ...filter(), order: 'severity' }), READ_STEP);
const folds = new Folds();
let room = FIRST_SHOWN;

export const load = () => open.load();

export function start() {
  open.clear();
  folds.clear();
  room = FIRST_SHOWN;
  if (shown().problem) folds.add(shown().problem);
}

const worstFirst = (a, b) =>
  SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity) ||
  Boolean(b.storm) - Boolean(a.storm) || Date.parse(b.since) - Date.parse(a.since);

// "Told" means queued, so it must not read as "heard" where that is in doubt.
function drawTold({ told, storms }, status) {
  const troubled = (name) => status.value?.destinations.some((destination) =>
    destination.name === name && destination.trouble);
  const routed = told.filter(({ died }) => !died);
  const lost = told.filter(({ died }) => died).map(({ destination }) => destination);
  return [
    lost.length > 0 && h('span.failed', `never reached ${lost.join(', ')}`),
    routed.length > 0 && h('span', 'routed to ', routed.map(({ destination }, index) => [
      index > 0 && ', ',
      troubled(destination) ? h('span.failed', `${destination} (failing)`) : destination])),
    told.length + storms.length === 0 && h('span', 'nobody told'),
  ];
}

function drawSummary(problem, status) {
  const { waiting, storm, storms, acknowledged, silenced_until: silenced } = problem;
  return [
    chip(problem.severity, problem.severity),
    h('span.what',
      h('span.title', problem.title),
      problem.run_id && h('span.run', runWords(problem.event)),
      h('span.meta',
        h('span', ago(problem.since)),
        problem.team && h('span', problem.team),
        drawTold(problem, status),
        acknowledged && h('span.answered', `acknowledged by ${acknowledged.by}`),
        silenced && h('span.answered', 'silenced, ends ', due(silenced)),
        !acknowledged && waiting.until && waiting.timers.some(({ fired }) => !fired) &&
          h('span', 'a rule falls due ', due(waiting.until)),
        waiting.held.length > 0 && !acknowledged && h('span', 'held back'),
        storm && h('span', `${storm.open} of ${storm.total} still open`),
        storms.length > 0 && h('span', 'part of a storm'))),
  ];
}

function drawDetail(problem) {
  const { key, workspace, acknowledged: ack, resources, waiting: { timers, held, until } } = problem;
  return [
    eventFacts({ ...problem.event, ...(resources.length > 0 && { resources }) }, [
      ['Since', date(problem.since)],
      ['Routed to', problem.told.map(({ destination, time, digest, died }) =>
        h('div', destination, time && [' ', ago(time)], digest && `, in the digest “${digest}”`,
          died && h('span.failed', ', but never delivered')))],
      ['Taken by', ack && [`${ack.by} `, ago(ack.start), ', ends ', due(ack.end),
        ack.note && h('div.prose', ack.note)]],
      ['Timers', timers.map(({ rule, fired }) =>
        h('div', `${rule}: `, fired ? ['fired ', ago(fired)] : 'not yet fired'))],
      ['Held by', held.join(', ')],
      ['Next look', until && due(until)],
      ['Storms', problem.storms.map((storm) =>
        h('div', h('a', { href: addressOf({ problem: storm }) }, storm)))],
      ['Key', h('a', { href: addressOf({ problem: key }) }, h('code', key))],
    ]),
    workspace &&
      h('a', { href: addressOf({ q: term('workspace', workspace) }) }, 'All about this workspace'),
  ];
}

function drawProblem(problem, status) {
  const action = (label, act) => button(label, nameOf(problem), () => act(problem));
  return h('li.row', { key: problem.key },
    folds.draw(problem.key, drawSummary(problem, status), () => drawDetail(problem)),
    h('div.actions',
      link(problem.url, 'Open'),
      problem.kind === 'drift.detected' && action('Accept', accept),
      problem.acknowledged ? action('Take back', unacknowledge) : action('Acknowledge', acknowledge),
      !problem.storm && action('Silence', silenceLike),
      action('Resolve', resolve)));
}

function showMore() {
  room += SHOW_STEP;
  if (open.value.next && room > open.value.items.length) open.more();
  redraw();
}

function whyEmpty({ value: status }) {
  if (!shown().problem) return isFiltered() ? 'No open problem matches.' : 'No problem is open.';
  return `That problem is not open${status?.team ? ', or is not your team’s' : ''}. ` +
    'The timeline has what is known of it.';
}

export function draw(status) {
  showReading('#problems', open, ({ items, next }) => {
    if (items.length === 0) return note(whyEmpty(status));
    const visible = [...items].sort(worstFirst)
      .filter((problem, index) => index < room || folds.has(problem.key));
    const hidden = items.length - visible.length;
    return [
      h('ul', visible.map((problem) => drawProblem(problem, status))),
      (hidden > 0 || next) && more(next ? 'Show more' : `Show more (${hidden} left)`, showMore),
    ];
  });
}
