// Listing, adding and ending silences.
import { call, Listing, Reading } from './api.js';
import { ask, spanField, textField } from './dialog.js';
import { $, button, drawReading, h, more, note, show, showReading } from './view.js';
import { count, due, nameOf, SPANS } from './words.js';

const STEP = 10;
const USUAL_SPAN = '2h';
const PREVIEW = { read: 100, shown: 5, pause: 250 };
const LABELS = {
  workspace: 'Workspace', organization: 'Organization', project: 'Project', team: 'Team', tag: 'Tag',
  kind: 'Kind', source: 'Source', 'labels.agent': 'Agent', 'labels.pool': 'Pool',
  'labels.cluster': 'Cluster', 'labels.namespace': 'Namespace', 'labels.object_kind': 'Kind of object',
  'labels.object': 'Object',
};
const USUAL_FIELDS = ['workspace', 'organization', 'project', 'team', 'tag', 'kind'];

const silences = new Listing('silences', () => ({}), STEP);

export const load = () => silences.load();
export const inForce = () => silences.value?.items.length > 0;

// A pattern for this name alone. A glob has no escapes, a form's field loses line breaks and outer
// spaces, and matchOf parts a name at its slash, so such names take an expression.
function exactly(name) {
  if (!/[*?/\x00-\x1f]|^\s|\s$/.test(name)) return name;
  const escaped = name.replace(/[\\^$.*+?()[\]{}|/]/g, '\\$&')
    .replace(/[\x00-\x1f]/g, (control) => `\\x{${control.charCodeAt(0).toString(16)}}`);
  return `/^${escaped}$/`;
}

const describe = (match) => [match].flat()
  .map((conditions) => Object.entries(conditions)
    .map(([key, value]) => `${key}: ${[value].flat().join(' or ')}`).join(', '))
  .join('; or ');

// The fields that single out what a problem is about, as its key does.
function fieldsOf({ key, event }) {
  if (key.includes(':agent=')) return ['labels.agent'];
  if (key.includes(':pool=')) return ['labels.pool', 'organization'];
  if (key.includes(':project=')) return ['workspace', 'project', 'organization'];
  if (!event.labels?.object) return ['workspace', 'organization'];
  return ['labels.object', 'labels.object_kind', 'labels.namespace', 'labels.cluster'];
}

// Titles show a workspace as "acme/prod-db", so that is what people type.
function matchOf(inputs) {
  const match = Object.fromEntries(inputs.map(({ name, value }) => [name, value.trim()])
    .filter(([, pattern]) => pattern));
  const [, organization, workspace] = /^([^/]+)\/(.+)$/.exec(match.workspace ?? '') ?? [];
  return organization && !match.organization ? { ...match, organization, workspace } : match;
}

function drawCovered({ items, next }) {
  if (items.length === 0) return h('p.toned.warning', 'It covers no problem that is open now.');
  const rest = items.length - PREVIEW.shown;
  return [
    h('p', `It covers ${next ? 'over ' : ''}${count(items.length, 'open problem')} now:`),
    h('ul.dim', items.slice(0, PREVIEW.shown).map((problem) => h('li', nameOf(problem))),
      rest > 0 && h('li', 'and more')),
  ];
}

// Keeps `box` saying what the match would cover. Gives the function to call when that changes.
function preview(box, readMatch) {
  const covered = new Reading(() => call('GET', 'problems',
    { query: { match: JSON.stringify(readMatch()), limit: PREVIEW.read } }));
  let timer;
  return () => {
    clearTimeout(timer);
    covered.clear();
    const isEmpty = Object.keys(readMatch()).length === 0;
    show(box, h('p.dim', isEmpty ? 'Fill in a pattern to see what it covers.' : 'Looking…'));
    if (isEmpty) return;
    timer = setTimeout(() => covered.load().then(() => show(box,
      h('code', describe(readMatch())), drawReading(covered, drawCovered))), PREVIEW.pause);
  };
}

async function add(match, values) {
  if (Object.keys(match).length === 0) throw new Error('Fill in at least one of the patterns.');
  const body = { match, for: values.for, reason: values.reason.trim() };
  const { warnings } = await call('POST', 'silences', { body });
  return `Silenced for ${SPANS[values.for]}${warnings ? `, but ${warnings.join(', and ')}` : '.'}`;
}

// `known` has the value that each field starts with.
function compose(known) {
  const fields = Object.entries(known).map(([name, value]) => textField(LABELS[name], {
    name, value: exactly(value ?? ''), placeholder: 'any', autocapitalize: 'none', spellcheck: 'false',
  }));
  const readMatch = () => matchOf(fields.map(({ control }) => control));
  const box = h('div.preview', { role: 'status' });
  const changed = preview(box, readMatch);
  for (const field of fields) field.oninput = changed;
  ask({
    title: 'Silence',
    body: [
      h('p', 'New messages that match all of these are held back; what is still open at the end ',
        'is sent then. In a pattern, ', h('code', '*'), ' stands for any text.'),
      h('div.fields', fields,
        spanField(USUAL_SPAN), textField('Reason', { name: 'reason', placeholder: 'optional' })),
      box,
    ],
    verb: 'Silence',
    act: (values) => add(readMatch(), values),
  });
  changed();
}

export function silenceLike(problem) {
  const { event } = problem;
  compose(Object.fromEntries([...fieldsOf(problem), 'kind', 'source'].map((name) =>
    [name, name.startsWith('labels.') ? event.labels[name.slice('labels.'.length)] : event[name]])));
}

function end(silence) {
  ask({
    title: 'End this silence?',
    body: [h('p.subject', describe(silence.match)),
      h('p', 'Problems that it held back, and that are still open, are sent at once.')],
    verb: 'End silence',
    async act() {
      await call('DELETE', `silences/${encodeURIComponent(silence.id)}`);
      return 'The silence has ended.';
    },
  });
}

const drawSilence = (silence) => h('li.row', { key: silence.id },
  h('div.line', h('span.what',
    h('code', describe(silence.match)),
    h('span.meta', h('span', 'ends ', due(silence.end)), silence.by && h('span', `by ${silence.by}`),
      silence.reason && h('span', silence.reason)))),
  h('div.actions', button('End', describe(silence.match), () => end(silence))));

export function draw(status) {
  const none = status.value?.team ? 'Your team has no silence of its own.' : 'Nothing is silenced.';
  showReading('#silences', silences, ({ items, next }) => [
    items.length > 0 ? h('ul', items.map(drawSilence)) : note(none),
    next && more('Show more', () => silences.more()),
  ]);
}

$('#new-silence').onclick = () => compose(Object.fromEntries(USUAL_FIELDS.map((name) => [name, ''])));
