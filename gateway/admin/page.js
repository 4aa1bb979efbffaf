// The status page's wiring: the token's form, and the loop that keeps each part fresh.
// A part exports load(), which reads what it needs, and draw(status). One that depends on the
// page's address also exports start(), which forgets what it had.
import * as activity from './page/activity.js';
import { go, isFiltered, shown } from './page/address.js';
import * as answers from './page/answers.js';
import { actor, call, Reading, token } from './page/api.js';
import * as destinations from './page/destinations.js';
import * as problems from './page/problems.js';
import * as report from './page/report.js';
import * as silences from './page/silences.js';
import * as summary from './page/summary.js';
import * as timeline from './page/timeline.js';
import { $ } from './page/view.js';
import { setClock } from './page/words.js';

const REFRESH_MS = 5000;
const HIDDEN_REFRESH_MS = 60000; // enough to keep the tab's title true
const REST_FACTOR = 4; // a gateway that is slow to answer is asked less often

const parts = [problems, destinations, silences, answers, activity, timeline];
const status = new Reading(async () => {
  const answer = await call('GET', 'status');
  setClock(answer.time);
  return answer;
});
let timer;

function draw() {
  if (!token.get()) return;
  summary.draw(status, problems.open);
  report.draw();
  for (const part of parts) part.draw(status);
}

async function refresh() {
  clearTimeout(timer);
  if (!token.get()) return;
  const began = Date.now();
  await Promise.all([status.load(), ...parts.map((part) => part.load(status))]);
  const rest = document.hidden ? HIDDEN_REFRESH_MS : REFRESH_MS;
  clearTimeout(timer);
  timer = setTimeout(refresh, Math.max(rest, REST_FACTOR * (Date.now() - began)));
}

// Shows what the page's address asks for.
function follow() {
  if (!token.get()) return;
  $('#search input').value = shown().q ?? '';
  $('#narrowed').hidden = !isFiltered();
  $('#board').hidden = report.isShown();
  $('#report').hidden = !report.isShown();
  $('#to-board').ariaCurrent = report.isShown() ? null : 'page';
  $('#to-report').ariaCurrent = report.isShown() ? 'page' : null;
  for (const part of [problems, timeline, report]) part.start();
  draw();
  refresh();
}

function showBoard() {
  $('#gate').hidden = true;
  $('#inside').hidden = $('#session').hidden = false;
  follow();
}

function showGate(complaint) {
  token.forget();
  document.title = 'tfbell';
  $('#dialog').close();
  $('#inside').hidden = $('#session').hidden = true;
  $('#gate').hidden = false;
  $('#gate .complaint').textContent = complaint;
  $('#token').focus();
  $('#token').select();
}

$('#gate').onsubmit = async (event) => {
  event.preventDefault();
  const given = $('#token').value.trim();
  try {
    await call('GET', 'status', { bearer: given });
  } catch (error) {
    showGate(error.status === 401 ? 'That is not the admin token, nor a team’s.' : error.message);
    return;
  }
  token.set(given);
  actor.set($('#name').value.trim());
  $('#token').value = '';
  // Another token may see other things, so nothing that the last one read may stay.
  if (status.value) location.reload();
  else showBoard();
  $('#tools').focus({ preventScroll: true });
};

$('#forget').onclick = () => {
  token.forget();
  actor.forget();
  location.reload(); // so that nothing it read stays behind
};

$('#search').onsubmit = (event) => {
  event.preventDefault();
  go({ q: $('#search input').value.trim(), spool: shown().spool });
};
$('#search input').oninput = ({ target }) => {
  if (target.value === '' && shown().q) $('#search').requestSubmit();
};
addEventListener('keydown', (event) => {
  if (event.key !== '/' || event.target.closest('input, select, dialog')) return;
  event.preventDefault();
  $('#search input').select();
  $('#search input').focus();
});

$('#refresh').onclick = () => (report.isShown() ? follow() : refresh());
addEventListener('hashchange', follow);
document.addEventListener('visibilitychange', () => document.hidden || refresh());
addEventListener('tfbell:draw', draw);
addEventListener('tfbell:refresh', refresh);
addEventListener('tfbell:refused', () => showGate('The gateway no longer takes that token.'));

if (token.get()) showBoard();
else showGate('');
