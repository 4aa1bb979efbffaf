// What is on show, kept after the # of the page's address so that the address opens it again:
// `q`, `problem` and `spool` for the board, and `view=report` with `by` and `since`.

export const shown = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export const encode = (values) => Object.entries(values).filter(([, value]) => value)
  .map(([name, value]) => `${name}=${encodeURIComponent(value)}`).join('&');

export const addressOf = (values) => `#${encode(values)}`;

// Going to what is on show already reads it again.
export function go(values) {
  if (encode(values) === encode(shown())) dispatchEvent(new Event('hashchange'));
  else location.hash = addressOf(values);
}

// The API's parameters for it.
export function filter() {
  const { q, problem } = shown();
  return { q, problem };
}

export const isFiltered = () => Object.values(filter()).some(Boolean);

// One word of a search.
export const term = (field, value) => `${field}:${/\s/.test(value) ? `"${value}"` : value}`;
