// Calls to the admin API, and what is kept of their answers.
import { encode } from './address.js';
import { redraw } from './view.js';

const TIMEOUT_MS = 30000;
const MAX_PAGE = 500; // the API's
const LONGEST_SEARCH_MS = 3000; // for one reading of a list, whose pages may come back empty

// A browser that blocks storage throws at any use of it. What is kept then lasts until a reload.
function withStorage(use) {
  try {
    return use(sessionStorage);
  } catch {
    return null;
  }
}

function keptForTheTab(name) {
  const key = `tfbell ${name} ${location.pathname}`; // a proxy may serve several gateways
  let remembered = null;
  return {
    get: () => (remembered ??= withStorage((storage) => storage.getItem(key))),
    set(value) {
      remembered = value;
      withStorage((storage) => storage.setItem(key, value));
    },
    forget() {
      remembered = null;
      withStorage((storage) => storage.removeItem(key));
    },
  };
}

export const token = keptForTheTab('token');
export const actor = keptForTheTab('name');

// `status` is 0 if the gateway itself gave no answer.
const failure = (status, message) => Object.assign(new Error(message), { status });

// fetch takes a header as one character for each byte.
const asBytes = (text) => String.fromCharCode(...new TextEncoder().encode(text));

export async function call(method, path, options = {}) {
  const { query = {}, body, bearer = token.get() ?? '', timeout = TIMEOUT_MS } = options;
  const search = encode(query);
  let response;
  try {
    response = await fetch(`api/v1/${path}${search && '?'}${search}`, {
      method,
      headers: {
        Authorization: `Bearer ${asBytes(bearer)}`,
        'Content-Type': 'application/json',
        'Tfbell-Actor': encodeURIComponent(actor.get() ?? ''),
      },
      body: body && JSON.stringify(body),
      signal: AbortSignal.timeout(timeout),
    });
  } catch (error) {
    const late = error.name === 'TimeoutError';
    throw failure(0, late ? 'The gateway did not answer in time.' : 'The gateway did not answer.');
  }
  const answer = await response.json().catch(() => null);
  if (response.ok && answer) return answer;
  if (typeof answer?.error !== 'string') {
    throw failure(0, `The gateway's answer did not arrive (HTTP ${response.status}).`);
  }
  if (response.status === 401 && bearer === token.get()) dispatchEvent(new Event('tfbell:refused'));
  throw failure(response.status, answer.error);
}

// Reads pages until it has `wanted` items. `next` is null only at the list's end.
export async function list(path, query, wanted, cursor = null) {
  const items = [];
  const deadline = Date.now() + LONGEST_SEARCH_MS;
  while (items.length < wanted) {
    const limit = Math.min(MAX_PAGE, wanted - items.length);
    const page = await call('GET', path, { query: { ...query, limit, cursor } });
    items.push(...page.items);
    cursor = page.next;
    if (!cursor || (page.items.length < limit && Date.now() > deadline)) break;
  }
  return { items, next: cursor };
}

// The last good answer to a question, and the error if asking has failed since.
export class Reading {
  value = null;
  error = null;
  loaded = null; // the promise of the latest load
  #read;
  #asked = 0;
  #settled = 0;

  constructor(read) {
    this.#read = read;
  }

  load(read = this.#read) {
    this.loaded = this.#ask(read);
    return this.loaded;
  }

  // A slow answer never replaces that of a later question.
  async #ask(read) {
    const turn = ++this.#asked;
    const outcome = await read().then((value) => ({ value, error: null }), (error) => ({ error }));
    if (turn <= this.#settled) return;
    this.#settled = turn;
    Object.assign(this, outcome);
    redraw();
  }

  clear() {
    this.value = this.error = null;
    this.#settled = this.#asked;
  }
}

// The start of a list, which grows by `step` items on request. `query` gives its parameters.
export class Listing extends Reading {
  constructor(path, query, step) {
    super(() => list(path, query(), this.wanted));
    this.wanted = this.step = step;
  }

  more() {
    this.wanted += this.step;
    return this.load();
  }

  clear() {
    super.clear();
    this.wanted = this.step;
  }
}
