// Listing, adding and ending silences.
import { call, Listing } from './api.js';
import { ask } from './dialog.js';
import { $, button, h, more, note, showReading } from './view.js';
import { due } from './words.js';

const STEP = 10;
const FIELDS = { workspace: 'Workspace', kind: 'Kind', organization: 'Organization', source: 'Source' };
const SPANS = { '30m': '30 minutes', '2h': '2 hours', '8h': '8 hours', '1d': '1 day', '3d': '3 days',
  '7d': '1 week', '30d': '30 days' };
const USUAL_SPAN = '2h';

const silences = new Listing('silences', {}, STEP);

export const load = () => silences.load();

// A pattern for this name alone. A glob has no escapes, and a form's field loses line breaks and
// outer spaces, so such names take an expression.
function exactly(name) {
  if (!/[*?\x00-\x1f]|^[/\s]|\s$/.test(name)) return name;
  const escaped = name.replace(/[\\^$.*+?()[\]{}|/]/g, '\\$&')
    .replace(/[\x00-\x1f]/g, (control) => `\\x{${control.charCodeAt(0).toString(16)}}`);
  return `/^${escaped}$/`;
}

const describe = (match) => [match].flat()
  .map((conditions) => Object.entries(conditions)
    .map(([key, value]) => `${key}: ${[value].flat().join(' or ')}`).join(', '))
  .join('; or ');

async function add(values) {
  const match = Object.fromEntries(Object.keys(FIELDS)
    .map((name) => [name, values[name].trim()]).filter(([, pattern]) => pattern));
  if (Object.keys(match).length === 0) throw new Error('Fill in at least one of the four patterns.');
  const body = { match, for: values.for, reason: values.reason.trim() };
  const { warnings } = await call('POST', 'silences', { body });
  return `Silenced for ${SPANS[values.for]}${warnings ? `, but ${warnings.join(', and ')}` : '.'}`;
}

export function silenceLike(problem) {
  const field = ([name, label]) => h('label', label, h('input', {
    name, value: exactly(problem[name] ?? ''), placeholder: 'any',
    autocapitalize: 'none', spellcheck: 'false',
  }));
  const option = ([value, label]) => h('option', { value, selected: value === USUAL_SPAN }, label);
  ask({
    title: 'Silence',
    body: [
      h('p', 'New messages that match all of these are held back; what is still open at the end ',
        'is sent then. In a pattern, ', h('code', '*'), ' stands for any text.'),
      h('div.fields',
        Object.entries(FIELDS).map(field),
        h('label', 'For', h('select', { name: 'for' }, Object.entries(SPANS).map(option))),
        h('label', 'Reason', h('input', { name: 'reason', placeholder: 'optional' }))),
    ],
    verb: 'Silence',
    act: add,
  });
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
    h('span.meta', h('span', 'ends ', due(silence.end)), silence.reason && h('span', silence.reason)))),
  h('div.actions', button('End', describe(silence.match), () => end(silence))));

export function draw() {
  showReading('#silences', silences, ({ items, next }) => [
    items.length > 0 ? h('ul', items.map(drawSilence)) : note('Nothing is silenced.'),
    next && more('Show more', () => silences.more()),
  ]);
}

$('#new-silence').onclick = () => silenceLike({});
