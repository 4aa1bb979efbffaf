// The line to read first. It says that all is well only if it has just seen so.
import { isFiltered } from './address.js';
import { anyDead } from './destinations.js';
import { inForce } from './silences.js';
import { $, h, show } from './view.js';
import { ago, count, dotted, second, SEVERITIES, sum } from './words.js';

const waiting = (pending) => (pending > 0 ? `, with ${count(pending, 'message')} waiting` : '');

// The gateway's own troubles, the gravest first.
function faultsOf(status) {
  const { store, spool, rule_file: ruleFile, destinations, sources } = status;
  const dead = sum(destinations.map((destination) => destination.dead));
  const faults = [
    !status.ready && 'Events cannot be stored, so new ones are being refused.',
    !store.up && `${store.type === 'redis' ? 'Redis' : 'SQLite'} is failing: ${store.error}`,
    !store.up && spool?.up && 'This replica carries on alone meanwhile, from its spool.',
    spool && !spool.up && `This replica's spool is failing: ${spool.error}`,
    ...destinations.filter(({ trouble }) => trouble).map(({ name, trouble, pending }) =>
      `${name} is failing${waiting(pending)}: ${trouble.reason}`),
    ...destinations.filter(({ type, pending }) => !type && pending > 0).map(({ name, pending }) =>
      `${name} has left the rule file${waiting(pending)}.`),
    ...destinations.filter(({ buttons }) => buttons?.error)
      .map(({ name, buttons }) => `The buttons of ${name} are not connected: ${buttons.error}`),
    dead > 0 && `${count(dead, 'message')} could not be delivered.`,
    dead === 0 && anyDead() && 'Some messages could not be delivered.',
    ...sources.filter(({ trouble }) => trouble).map(({ name, trouble }) => `${name}: ${trouble}`),
    ruleFile.error && `The rule file does not load, so the old rules stay: ${ruleFile.error.trim()}`,
  ].filter(Boolean);
  return faults.length === 0 && status.trouble ? [status.trouble] : faults;
}

// The list is fresher than the status's counts, but may be only the start of a long one, or
// what a search has left. The counts are then never below what it shows.
function census(status, { value: list, error }) {
  if (error || !list) return status.problems;
  const atLeast = isFiltered() || list.next ? status.problems : {};
  return atLeast && Object.fromEntries(SEVERITIES.map((severity) => [severity, Math.max(
    atLeast[severity] ?? 0, list.items.filter((problem) => problem.severity === severity).length)]));
}

function judge({ value: status, error }, open) {
  if (error) {
    const since = status && `What is below dates from ${second(status.time)}.`;
    return { tone: 'critical', headline: 'The gateway cannot be reached',
      faults: [[error.message, since, 'This page keeps trying.'].filter(Boolean).join(' ')] };
  }
  if (!status) return { tone: 'info', headline: 'Loading…', faults: [] };

  const faults = faultsOf(status);
  const counts = census(status, open);
  if (!status.store.up) return { tone: 'critical', headline: 'The store cannot be reached', faults };
  if (!status.ready) return { tone: 'critical', headline: 'Events are being refused', faults };
  if (!counts) return { tone: 'warning', headline: 'Open problems cannot be counted', faults };
  const found = SEVERITIES.filter((severity) => counts[severity] > 0);
  if (found.length > 0) {
    const headline = count(sum(Object.values(counts)), 'open problem');
    const tally = found.map((severity) => h(`span.tally.${severity}`,
      `${counts[severity]} ${severity}`));
    return { tone: found[0], headline, tally, faults };
  }
  if (faults.length > 0) return { tone: 'warning', headline: 'The gateway needs attention', faults };
  return { tone: 'good', headline: 'All quiet', faults,
    tally: h('span.dim', 'No problem is open, and no message is stuck.',
      inForce() && ' A silence is in force.') };
}

function drawAbout({ version, started, store, spool, rule_file: ruleFile }) {
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  show($('#about'),
    `tfbell ${version} on ${store.type === 'redis' ? 'Redis' : 'SQLite'}, started `, ago(started),
    `. ${count(ruleFile.rules, 'rule')}, loaded `, ago(ruleFile.loaded), '. ',
    spool?.backlog > 0 && `Redis has yet to learn of ${count(spool.backlog, 'event')}. `,
    `Times are in ${zone}.`);
}

export function draw(status, open) {
  const { tone, headline, tally, faults } = judge(status, open);
  document.title = dotted(headline, 'tfbell');
  $('#summary').className = tone;
  show($('#summary'),
    h('div.headline', h('h1', headline), tally),
    faults.length > 0 && h('ul', faults.map((fault) => h('li.prose', fault))));
  if (!status.value) return;
  show($('#team'), status.value.team);
  show($('#updated'), `Updated ${second(status.value.time)}`);
  drawAbout(status.value);
}
