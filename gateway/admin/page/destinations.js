// Each destination's health and queue, and the deliveries that were given up.
import { call, list, Listing } from './api.js';
import { ask } from './dialog.js';
import { $, button, chip, drawReading, Folds, h, more, note, showReading } from './view.js';
import { ago, count, due, span } from './words.js';

const STEP = 10;
const MOST_AT_ONCE = 5000;
const RETRY_WARNING = 'It may wake somebody. News that has been overtaken is discarded instead.';

const dead = new Listing('deliveries', () => ({ state: 'dead' }), STEP);
const queues = new Map();
const folds = new Folds();

function queueOf(destination) {
  if (!queues.has(destination)) {
    queues.set(destination, new Listing('deliveries', () => ({ destination }), STEP));
  }
  return queues.get(destination);
}

export const anyDead = () => dead.value?.items.length > 0;
export const load = () => Promise.all([dead.load(), ...[...folds].map((name) => queueOf(name).load())]);

const titleOf = ({ event }) => (event ? event.title ?? event.kind : 'A damaged message');
const pathOf = ({ id }) => `deliveries/${encodeURIComponent(id)}`;
const requeue = (delivery) => call('POST', `${pathOf(delivery)}/retry`);
const remove = (delivery) => call('DELETE', pathOf(delivery));

function retry(delivery) {
  ask({
    title: `Send this to ${delivery.destination} again?`,
    body: [h('p.subject', titleOf(delivery)),
      h('p', RETRY_WARNING)],
    verb: 'Retry',
    async act() {
      const { outcome, reason } = await requeue(delivery);
      return outcome === 'requeued' ? `Queued again for ${delivery.destination}.`
        : `Discarded, not sent: ${reason}`;
    },
  });
}

function discard(delivery) {
  ask({
    title: 'Discard this message?',
    body: [h('p.subject', titleOf(delivery)), h('p', `${delivery.destination} will never get it.`)],
    verb: 'Discard',
    async act() {
      await remove(delivery);
      return 'Discarded.';
    },
  });
}

// They are counted before asking, and those that die after that are left alone.
async function settleAll({ verb, warning, settle }) {
  const { items, next } = await list('deliveries', { state: 'dead' }, MOST_AT_ONCE)
    .catch(() => dead.value);
  const names = [...new Set(items.map(({ destination }) => destination))].join(', ');
  const left = [...items];
  let requeued = 0;
  ask({
    title: `${verb} ${next ? 'the first ' : ''}${count(items.length, 'message')}?`,
    body: [h('p.subject', `For ${names}`), h('p', warning)],
    verb: `${verb} all`,
    async act() {
      // After a failure, asking again goes on from there.
      for (; left.length > 0; left.shift()) {
        const { outcome } = await settle(left[0])
          .catch((error) => (error.status === 404 ? {} : Promise.reject(error)));
        if (outcome === 'requeued') requeued++;
      }
      return `${requeued} queued again, ${items.length - requeued} not sent.`;
    },
  });
}

$('#retry-all').onclick = () => settleAll({ verb: 'Retry', warning: RETRY_WARNING, settle: requeue });
$('#discard-all').onclick = () =>
  settleAll({ verb: 'Discard', warning: 'They will never be sent.', settle: remove });

const drawDead = (delivery) => h('li.row', { key: delivery.id },
  h('div.line', h('span.what',
    h('span.title', titleOf(delivery)),
    h('span.meta', h('span', `for ${delivery.destination}`), h('span', ago(delivery.queued)),
      h('span', count(delivery.attempts, 'attempt'))),
    h('span.reason.failed', delivery.error))),
  h('div.actions',
    button('Retry', titleOf(delivery), () => retry(delivery)),
    button('Discard', titleOf(delivery), () => discard(delivery))));

const drawPending = (delivery) => h('li.what', { key: delivery.id },
  h('span', titleOf(delivery)),
  h('span.meta', h('span', ago(delivery.queued)), h('span', count(delivery.attempts, 'attempt')),
    delivery.next_attempt && h('span', 'next try ', due(delivery.next_attempt))));

function drawQueue(name) {
  const queue = queueOf(name);
  return drawReading(queue, ({ items, next }) => [
    items.length > 0 ? h('ul.queue', items.map(drawPending)) : note('Nothing is queued.'),
    next && more('Show more', () => queue.more()),
  ]);
}

function drawHealth({ type, trouble, pending, dead: given }, storeIsUp) {
  if (!type) return chip('warning', 'removed');
  if (trouble) return chip('critical', 'failing');
  if (!storeIsUp) return chip('info', 'unknown');
  if (given > 0) return chip('warning', 'undelivered');
  return pending > 0 ? chip('info', 'sending') : chip('good', 'ok');
}

function drawDestination(destination, storeIsUp) {
  const { name, type, pending, trouble, buttons, oldest_age_seconds: age } = destination;
  const summary = [
    h('span.what',
      h('span', h('span.title', name), ' ', h('span.dim', type ?? 'not in the rule file')),
      pending + destination.dead > 0 && h('span.meta',
        pending > 0 && h('span', `${pending} queued, the oldest for ${span(age)}`),
        destination.dead > 0 && h('span', `${destination.dead} dead`)),
      buttons && h('span.meta', `buttons ${buttons.connected ? '' : 'not '}connected`),
      trouble && h('span.reason.failed', `${trouble.reason}, `, ago(trouble.time))),
    drawHealth(destination, storeIsUp),
  ];
  return h('li.row', { key: name },
    folds.draw(name, summary, () => drawQueue(name), () => queueOf(name).load()));
}

export function draw(status) {
  showReading('#destinations', status, ({ destinations, store }) =>
    h('ul', destinations.map((destination) => drawDestination(destination, store.up))));

  const any = anyDead() ||
    (dead.error && status.value?.destinations.some((destination) => destination.dead > 0));
  showReading('#dead', dead, ({ items, next }) =>
    [h('ul', items.map(drawDead)), next && more('Show more', () => dead.more())]);
  if (!any && $('#dead').contains(document.activeElement)) {
    $('#destinations-title').focus({ preventScroll: true });
  }
  $('#dead').hidden = !any;
}
