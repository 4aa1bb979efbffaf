// Events per hour over the last day. They are everyone's, so a team's token does without.
import { call, Reading } from './api.js';
import { drawChart, peakOf } from './chart.js';
import { $, Folds, showReading } from './view.js';
import { count, hour, SEVERITIES, sum } from './words.js';

const SERIES = SEVERITIES.map((severity) => ({ name: severity, tone: severity }));

const activity = new Reading(() => call('GET', 'activity'));
const folds = new Folds();

const isOffered = (status) => status.value?.team === null;

export async function load(status) {
  await status.loaded;
  if (isOffered(status)) await activity.load();
}

function drawActivity({ hours, complete }) {
  const columns = hours.map((bucket) =>
    ({ label: hour(bucket.start), values: SEVERITIES.map((severity) => bucket[severity]) }));
  const total = sum(columns.flatMap(({ values }) => values));
  const caption = `${count(total, 'event')}${complete ? '' : ' counted so far'}, ` +
    `at most ${peakOf(columns)} in an hour`;
  return drawChart({ unit: 'Hour', series: SERIES, columns, labels: 4, caption, folds });
}

export function draw(status) {
  $('#activity').hidden = !isOffered(status);
  showReading('#activity', activity, drawActivity);
}
