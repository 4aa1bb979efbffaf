// Asking before anything is changed, and saying what came of it.
import { $, h } from './view.js';
import { SPANS } from './words.js';

const NOTICE_MS = 8000;
let noticeTimer;

function notify(text) {
  $('#notice').textContent = text;
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => $('#notice').replaceChildren(), NOTICE_MS);
}

export const textField = (label, attributes) => h('label', label, h('input', attributes));

export const spanField = (usual) => h('label', 'For', h('select', { name: 'for' },
  Object.entries(SPANS).map(([value, words]) =>
    h('option', { value, selected: value === usual }, words))));

// `act` is given the form's values and returns what to tell. If it throws, the dialog stays.
export function ask({ title, body, verb, act }) {
  const dialog = $('#dialog');
  const complaint = h('p.complaint', { role: 'alert' });
  const opener = document.activeElement;
  const heading = opener.closest('section')?.querySelector('h2');
  let busy = false;

  async function onsubmit(event) {
    event.preventDefault();
    if (busy) return;
    busy = true;
    complaint.textContent = '';
    try {
      notify(await act(Object.fromEntries(new FormData(form))));
      if (form.isConnected) dialog.close();
    } catch (error) {
      const doubt = error.status === 0 ? ' It may have been done all the same.' : '';
      if (form.isConnected && dialog.open) complaint.textContent = error.message + doubt;
      else notify(`${verb} failed: ${error.message}${doubt}`);
    }
    busy = false;
    dispatchEvent(new Event('tfbell:refresh'));
  }

  // Cancel comes first, so that it has the focus where there is nothing to fill in.
  const form = h('form', { onsubmit, autocomplete: 'off' },
    h('h2', { id: 'dialog-title' }, title), body, complaint,
    h('div.actions',
      h('button', { type: 'button', onclick: () => dialog.close() }, 'Cancel'),
      h('button.primary', verb)));
  // A refresh may take the opener's row away while the dialog is up.
  dialog.onclose = () => {
    if (!opener.isConnected) heading?.focus({ preventScroll: true });
  };
  dialog.replaceChildren(form);
  dialog.showModal();
}
