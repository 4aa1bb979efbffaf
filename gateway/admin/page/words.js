// Times, counts and events, put into words.
import { facts, h, link } from './view.js';

export const SEVERITIES = ['critical', 'error', 'warning', 'info'];
export const SPANS = { '30m': '30 minutes', '2h': '2 hours', '8h': '8 hours', '1d': '1 day',
  '3d': '3 days', '7d': '1 week', '30d': '30 days', '90d': '90 days' };
const MAX_RESOURCES_SHOWN = 20;

// Ages go by the gateway's clock, in case this device's is wrong.
let skew = 0;
export function setClock(time) {
  skew = Date.parse(time) - Date.now();
}
const secondsSince = (time) => (Date.now() + skew - Date.parse(time)) / 1000;

export const count = (number, one, many = `${one}s`) =>
  `${number.toLocaleString('en')} ${number === 1 ? one : many}`;
export const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
export const dotted = (...parts) => parts.filter(Boolean).join(' · ');

export function span(seconds) {
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(minutes / 60);
  if (minutes < 1) return `${Math.max(0, Math.floor(seconds))} s`;
  if (hours < 1) return `${minutes} min`;
  if (hours < 6 && minutes % 60) return `${hours} h ${minutes % 60} min`;
  return hours < 48 ? `${hours} h` : `${Math.floor(hours / 24)} days`;
}

function formatter(options) {
  const format = new Intl.DateTimeFormat(undefined, { hourCycle: 'h23', ...options });
  return (time) => format.format(new Date(time));
}
export const hour = formatter({ timeStyle: 'short' });
export const second = formatter({ timeStyle: 'medium' });
export const day = formatter({ weekday: 'long', day: 'numeric', month: 'long' });
export const utcDay = formatter({ day: 'numeric', month: 'short', timeZone: 'UTC' });
const whole = formatter({ dateStyle: 'medium', timeStyle: 'long' });

const stamp = (time, text) => h('time', { datetime: time, title: whole(time) }, text);
export const clock = (time) => stamp(time, second(time));
export const date = (time) => stamp(time, whole(time));
export const ago = (time) => stamp(time, `${span(secondsSince(time))} ago`);
export const due = (time) =>
  stamp(time, secondsSince(time) > -1 ? 'now' : `in ${span(-secondsSince(time))}`);

// What tells one run of a workspace from the next.
export const runWords = ({ run_id: id, actor, message }) =>
  dotted(id, actor && `by ${actor}`, message?.split('\n')[0]);
export const nameOf = (problem) => dotted(problem.title, problem.run_id);

function resourceLines(resources) {
  const rest = resources.length - MAX_RESOURCES_SHOWN;
  return [
    ...resources.slice(0, MAX_RESOURCES_SHOWN).map(({ address, action, attributes, since }) =>
      h('div', h('code', address), ' ', h('span.dim', dotted(action, attributes?.join(', '))),
        since && h('span.dim', ' · first seen ', ago(since)))),
    ...(rest > 0 ? [h('div.dim', `and ${rest} more`)] : []),
  ];
}

// What an event says beyond its title, and then the rows of `extra`.
export const eventFacts = (event, extra) => facts([
  ['Message', event.message && h('div.prose', event.message)],
  ['Where', dotted(event.source, event.organization, event.project, event.workspace)],
  ['Team', event.team],
  ['Run', dotted(event.run_id, event.phase, event.actor && `by ${event.actor}`)],
  ['Counts', dotted(...Object.entries(event.counts ?? {})
    .map(([name, number]) => `${name.replace('_', ' ')} ${number}`))],
  ['Resources', resourceLines(event.resources ?? [])],
  ['Tags', event.tags?.join(', ')],
  ['Labels', Object.entries(event.labels ?? {})
    .map(([name, value]) => h('div.prose', h('span.dim', `${name} `), value))],
  ['Link', link(event.url, event.url)],
  ...extra,
]);
