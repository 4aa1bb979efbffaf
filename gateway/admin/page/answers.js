// Acknowledging, accepting and resolving a problem, and the list of drift that is accepted.
import { call, Listing } from './api.js';
import { ask, spanField, textField } from './dialog.js';
import { $, button, h, more, showReading } from './view.js';
import { count, dotted, due, nameOf, SPANS } from './words.js';

const STEP = 10;

const acceptances = new Listing('acceptances', () => ({}), STEP);

export const load = () => acceptances.load();

const pathOf = (key, action = '') => `problems/${encodeURIComponent(key)}${action}`;

// The gateway refuses if the problem is no longer the one that was on the screen.
const answer = ({ key, since, revision }, method, action, { query, body } = {}) =>
  call(method, pathOf(key, action), { query: { ...query, since, revision }, body });

export function acknowledge(problem) {
  ask({
    title: 'Acknowledge this problem?',
    body: [h('p.subject', nameOf(problem)),
      h('p', 'Its escalations, reminders and further failures are held. Anything worse is still sent.'),
      h('div.fields', spanField('1d'), textField('Note', { name: 'note', placeholder: 'optional' }))],
    verb: 'Acknowledge',
    async act(values) {
      await answer(problem, 'POST', '/ack', { body: values });
      return `Acknowledged for ${SPANS[values.for]}.`;
    },
  });
}

export function unacknowledge(problem) {
  ask({
    title: 'Take the acknowledgement back?',
    body: [h('p.subject', nameOf(problem)), h('p', 'What it held is sent at once.')],
    verb: 'Take back',
    async act() {
      await answer(problem, 'DELETE', '/ack');
      return 'It is no longer acknowledged.';
    },
  });
}

export function accept(problem) {
  const boxes = problem.resources.map(({ address }) =>
    h('input', { type: 'checkbox', value: address, checked: true }));
  ask({
    title: 'Accept this drift?',
    body: [h('p.subject', nameOf(problem)),
      h('p', 'Any other drift still alerts. What is still there at the end is announced again.'),
      boxes.length > 0 &&
        h('div.choices', boxes.map((box) => h('label.tick', box, h('code', box.value)))),
      h('div.fields', spanField('30d'), textField('Reason', { name: 'reason', required: true }))],
    verb: 'Accept',
    async act(values) {
      const resources = boxes.filter((box) => box.checked).map((box) => box.value);
      if (boxes.length > 0 && resources.length === 0) throw new Error('Choose at least one resource.');
      const body = boxes.length > 0 ? { ...values, resources } : values;
      await answer(problem, 'POST', '/accept', { body });
      return `Accepted for ${SPANS[values.for]}.`;
    },
  });
}

export function resolve(problem) {
  const told = problem.told.map(({ destination }) => destination).join(', ');
  ask({
    title: 'Resolve this problem?',
    body: [h('p.subject', nameOf(problem)),
      h('p', 'It is closed', told && ` for those who were told (${told})`,
        ', whether or not it is mended.'),
      problem.storm?.open > 0 && h('label.tick',
        h('input', { type: 'checkbox', name: 'members', value: 'true' }),
        `Resolve its ${count(problem.storm.open, 'open member')} too`)],
    verb: 'Resolve',
    async act(query) {
      await answer(problem, 'DELETE', '', { query });
      return `Resolved: ${problem.title}`;
    },
  });
}

const placeOf = ({ organization, workspace }) => [organization, workspace].filter(Boolean).join('/');

function unaccept(acceptance) {
  const addresses = acceptance.resources.map(({ address }) => address);
  ask({
    title: 'Take the acceptance back?',
    body: [h('p.subject', dotted(placeOf(acceptance), acceptance.reason)),
      h('p', 'Drift that is still there is announced again.')],
    verb: 'Take back',
    async act() {
      // With no resource named, the workspace's other acceptances would end too.
      const hasOthers = acceptances.value.items.filter(({ problem }) => problem === acceptance.problem)
        .length > 1;
      for (const resource of hasOthers ? addresses : [null]) {
        await call('DELETE', pathOf(acceptance.problem, '/accept'), { query: { resource } });
      }
      return 'It is no longer accepted.';
    },
  });
}

const drawAcceptance = (acceptance) => h('li.row', { key: acceptance.problem + acceptance.start },
  h('div.line', h('span.what',
    h('span.title', placeOf(acceptance)),
    h('span.meta', h('span', count(acceptance.resources.length, 'resource')),
      h('span', `by ${acceptance.by}`), h('span', 'ends ', due(acceptance.end)),
      h('span', acceptance.reason)))),
  h('div.actions', button('End', placeOf(acceptance), () => unaccept(acceptance))));

export function draw() {
  $('#accepted').hidden = !acceptances.value?.items.length && !acceptances.value?.next;
  showReading('#accepted', acceptances, ({ items, next }) =>
    [h('ul', items.map(drawAcceptance)), next && more('Show more', () => acceptances.more())]);
}
