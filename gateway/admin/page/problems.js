// Open problems, the worst first, with who was told of each.
import { call, Listing } from './api.js';
import { ask } from './dialog.js';
import { silenceLike } from './silences.js';
import { search } from './timeline.js';
import { button, chip, Folds, h, link, more, note, redraw, showReading } from './view.js';
import { ago, count, date, due, eventFacts, SEVERITIES } from './words.js';

const READ_STEP = 1000; // the API lists by workspace, so ranking takes many more than are shown
const FIRST_SHOWN = 10;
const SHOW_STEP = 50;

export const open = new Listing('problems', {}, READ_STEP);
const folds = new Folds();
let shown = FIRST_SHOWN;

export const load = () => open.load();

const worstFirst = (a, b) =>
  SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity) ||
  Boolean(b.storm) - Boolean(a.storm) || Date.parse(b.since) - Date.parse(a.since);

const toldNames = (problem) => problem.told.map(({ destination }) => destination).join(', ');

function resolve(problem) {
  ask({
    title: 'Resolve this problem?',
    body: [h('p.subject', problem.title), h('p', problem.told.length > 0
      ? `It is closed for those who were told (${toldNames(problem)}), whether or not it is mended.`
      : 'It is closed, whether or not it is mended.'),
    problem.storm?.open > 0 && h('p', `Members that stay open: ${problem.storm.open}. ` +
      '“tfbell resolve --members” closes them too.')],
    verb: 'Resolve',
    async act() {
      await call('DELETE', `problems/${encodeURIComponent(problem.key)}`);
      return `Resolved: ${problem.title}`;
    },
  });
}

// "Told" means queued, so it must not read as "heard" where the destination is in trouble.
function drawTold({ told }, status) {
  const troubled = (name) => status.value?.destinations.some((destination) =>
    destination.name === name && destination.trouble);
  if (told.length === 0) return h('span', 'nobody told');
  return h('span', 'routed to ', told.map(({ destination }, index) => [index > 0 && ', ',
    troubled(destination) ? h('span.failed', `${destination} (failing)`) : destination]));
}

function drawSummary(problem, status) {
  const { waiting, storm, storms } = problem;
  return [
    chip(problem.severity, problem.severity),
    h('span.what', h('span.title', problem.title), h('span.meta',
      h('span', ago(problem.since)),
      drawTold(problem, status),
      waiting.silenced && h('span', 'silenced'),
      waiting.until && waiting.timers.some(({ fired }) => !fired) &&
        h('span', 'a rule falls due ', due(waiting.until)),
      waiting.held.length > 0 && h('span', 'held for a window'),
      storm && h('span', `${storm.open} of ${storm.total} still open`),
      storms.length > 0 && h('span', 'part of a storm'))),
  ];
}

function drawDetail(problem) {
  const { timers, held, until } = problem.waiting;
  const filter = problem.workspace ? { workspace: problem.workspace } : { kind: problem.kind };
  return [
    eventFacts(problem.event, [
      ['Since', date(problem.since)],
      ['Routed to', problem.told.map(({ destination, time, digest }) =>
        h('div', destination, time && [' ', ago(time)], digest && `, in the digest “${digest}”`))],
      ['Timers', timers.map(({ rule, fired }) =>
        h('div', `${rule}: `, fired ? ['fired ', ago(fired)] : 'not yet fired'))],
      ['Held by', held.join(', ')],
      ['Next look', until && due(until)],
      ['Key', h('code', problem.key)],
    ]),
    button('Show in timeline', problem.title, () => search(filter)),
  ];
}

const drawProblem = (problem, status) => h('li.row', { key: problem.key },
  folds.draw(problem.key, drawSummary(problem, status), () => drawDetail(problem)),
  h('div.actions',
    link(problem.url, 'Open'),
    !problem.storm && button('Silence', problem.title, () => silenceLike(problem)),
    button('Resolve', problem.title, () => resolve(problem))));

function showMore() {
  shown += SHOW_STEP;
  redraw();
}

export function draw(status) {
  showReading('#problems', open, ({ items, next }) => {
    if (items.length === 0 && !next) return note('No problem is open.');
    const visible = [...items].sort(worstFirst)
      .filter((problem, index) => index < shown || folds.has(problem.key));
    const hidden = items.length - visible.length;
    return [
      next && note(`These are the worst of the first ${count(items.length, 'problem')} by workspace. `,
        button('Read more', 'open problems', () => open.more())),
      h('ul', visible.map((problem) => drawProblem(problem, status))),
      hidden > 0 && more(`Show more (${hidden} left)`, showMore),
    ];
  });
}
