// The server draws every screen. This script keeps the drawn one up to date, sends forms, and takes keys.
const $ = (selector, root = document) => root.querySelector(selector);
const $$ = (selector, root = document) => [...root.querySelectorAll(selector)];
const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));
const app = $('#app'), tab = String(Math.random());
const ignoredAtFirst = 400; // ms in which a new ticket or question takes no answer, as on the terminal
const followsAction = 5000; // ms in which a lock's new question is taken to come from the last action, and opens
const typingPause = 1000; // ms after which a key is no longer the rest of a word whose field has gone
let watching, acting, acted, typedAt = 0, seen;

const credentials = () => ({ Authorization: `Bearer ${localStorage.token ?? ''}` });

// watch draws the screen at the current address, and again whenever it changes.
async function watch() {
  watching?.abort();
  const { signal } = (watching = new AbortController());
  if (!document.hidden) localStorage.liveTab = tab;
  // A browser has few connections to a host, so of the hidden tabs only the last one seen keeps asking.
  for (let version = ''; !signal.aborted && (!document.hidden || localStorage.liveTab === tab); ) {
    try {
      const reply = await fetch(`/screen/${location.pathname.slice(1) || 'tickets'}${location.search}`, {
        headers: { ...credentials(), 'Lox-Version': version },
        signal: AbortSignal.any([signal, AbortSignal.timeout(30000)]),
      });
      const text = await reply.text();
      version = reply.ok ? reply.headers.get('Lox-Version') : '';
      const drawn = reply.ok ? new DOMParser().parseFromString(text, 'text/html').body : $('#broken').content.cloneNode(true);
      if (!reply.ok) $('.cause', drawn).textContent = text;
      if (!signal.aborted) draw(drawn.firstElementChild);
      await sleep(reply.ok ? 20 : 2000);
    } catch {
      if (signal.aborted) return;
      version = '';
      draw($('#offline').content.firstElementChild.cloneNode(true));
      await sleep(500);
    }
  }
}

function draw(next) {
  for (const time of $$('time', next)) time.textContent = spell(time);
  morphChildren(app, next);
  const main = $('main'), waiting = $$('[data-waits]'), ticket = $('.ticket');
  document.title = `${waiting.length ? `(${waiting.length}) ` : ''}${main.dataset.title.replace(/./, (c) => c.toUpperCase())} · locksql`;
  for (const form of $$('[data-filter]')) if (!form.contains(document.activeElement)) form.reset();
  // The ticket or the tab on the screen stays there, whatever else comes or goes.
  const current = $(':is(.queue, .tabs) [aria-current]');
  if (current && current.href !== location.href && !location.search.includes('tab=')) history.replaceState(null, '', current.href);
  for (const card of $$('[data-decides]')) {
    if (card.shownAt) continue;
    card.shownAt = performance.now();
    if (card === ticket) scrollTo(0, 0), $('.queue [aria-current]').scrollIntoView({ block: 'nearest', inline: 'center' });
    const dialog = card.closest('dialog'), follows = Date.now() - acted?.at < followsAction;
    if (dialog && follows && (acted.lock ?? dialog.dataset.lock) === dialog.dataset.lock && !$('dialog[open]')) ask(dialog);
  }
  if (document.activeElement === document.body && !$('dialog[open]')) $('main [autofocus]')?.focus();
  tellNews(waiting);
  if ($('[data-follow]')) go($('[data-follow]').href, true);
}

// morphChildren makes one element's children like another's, and keeps the focus and what has been typed.
// An element with an id stands only for itself, so that nothing typed for one ticket passes to the next.
function morphChildren(parent, wanted) {
  const byID = new Map([...parent.children].filter((child) => child.id).map((child) => [child.id, child]));
  const stays = new Set([...wanted.children].map((child) => child.id));
  for (const [id, child] of byID) if (!stays.has(id)) child.remove();
  let at = parent.firstChild;
  for (const next of [...wanted.childNodes]) {
    const old = next.id ? byID.get(next.id) : at?.nodeName === next.nodeName && !at.id && at;
    while (next.id && old && at && at !== old && !at.id) at = remove(at);
    if (old && old === at) at = at.nextSibling;
    else parent.insertBefore(old || next, at);
    if (!old || old.isEqualNode(next)) continue;
    if (old.nodeType !== Node.ELEMENT_NODE) old.nodeValue = next.nodeValue;
    else {
      for (const name of old.getAttributeNames()) if (name !== 'open' && !next.hasAttribute(name)) old.removeAttribute(name);
      for (const { name, value } of next.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
      morphChildren(old, next);
    }
  }
  while (at) at = remove(at);
}

function remove(node) {
  const following = node.nextSibling;
  node.remove();
  return following;
}

function spell(time) {
  const date = new Date(time.dateTime), minutes = Math.floor((Date.now() - date) / 60000);
  if (time.className === 'ago' && minutes < 60) return minutes < 1 ? 'just now' : `${minutes} min ago`;
  const day = date.toDateString() === new Date().toDateString() ? {} : { month: 'short', day: 'numeric' };
  return date.toLocaleString([], { ...day, hour: 'numeric', minute: '2-digit' });
}

// tellNews shows each message once, and notifies of what has started to wait. A notification holds no value.
function tellNews(waiting) {
  if (!$('#news')) return $$('.toast:not(.failure)').forEach(remove);
  const said = $$('[data-said]').reverse(), isNew = (key) => seen && !seen.has(key);
  for (const message of said) if (isNew(message.dataset.said)) toast(message.cloneNode(true));
  const fresh = waiting.filter((item) => isNew(item.dataset.waits));
  seen = new Set([...said.map((item) => item.dataset.said), ...waiting.map((item) => item.dataset.waits)]);
  const awaited = acted?.leadsToTicket && Date.now() - acted.at < 60000 && fresh.find((item) => item.dataset.ticketOf === acted.lock);
  if (awaited) go(`/tickets?ticket=${awaited.dataset.waits}`);
  if (!fresh.length || document.hasFocus() || window.Notification?.permission !== 'granted') return;
  try {
    new Notification('locksql', { body: fresh.at(-1).textContent, tag: 'locksql', renotify: true }).onclick = () => focus();
  } catch {} // Android has notifications only for service workers.
}

function toast(box) {
  const toasts = $('#toasts');
  box.removeAttribute('data-said');
  box.onclick = () => box.remove();
  toasts.replaceChildren(...[...toasts.children].slice(-1), box);
  toasts.togglePopover(false); // so that it comes above an open dialog
  toasts.togglePopover(true);
  setTimeout(box.onclick, $$('p, .diff', box).length > 1 ? 12000 : $('.good', box) ? 2500 : 6000);
}

const say = (text, tone = '') => toast(Object.assign(document.createElement('div'), { className: `toast sentence ${tone}`, textContent: text }));

// send posts a form. If the server answers with a challenge, a passkey signs it and the same bytes go again.
async function send(verb, body) {
  const post = (proof) => fetch(`/act/${verb}`, { method: 'POST', body, headers: { ...credentials(), ...proof } });
  let reply = await post();
  if (reply.status === 202) {
    const asked = await reply.json();
    reply = await post({ 'Lox-Nonce': asked.Nonce, 'Lox-Proof': await sign(asked) });
  }
  const text = await reply.text();
  if (!reply.ok) throw new Error(text);
  if (text) localStorage.token = text;
}

async function sign({ Challenge, Passkeys, User, UserID }) {
  const bytes = (text) => Uint8Array.from(atob(text), (c) => c.charCodeAt(0));
  const text = (buffer) => btoa(String.fromCharCode(...new Uint8Array(buffer))).replaceAll('+', '-').replaceAll('/', '_').replaceAll('=', '');
  const type = 'public-key', challenge = bytes(Challenge), userVerification = 'required';
  if (!window.PublicKeyCredential) throw new Error('this browser has no passkeys');
  const { id, response } = await (User
    ? navigator.credentials.create({ publicKey: {
      challenge, rp: { name: 'locksql' }, user: { id: bytes(UserID), name: User, displayName: User },
      pubKeyCredParams: [-7, -8, -257].map((alg) => ({ type, alg })),
      authenticatorSelection: { userVerification, residentKey: 'preferred' },
    } })
    : navigator.credentials.get({ publicKey: {
      challenge, userVerification, allowCredentials: Passkeys.map((id) => ({ type, id: bytes(id) })),
    } }));
  const parts = ['clientDataJSON', 'attestationObject', 'authenticatorData', 'signature'].filter((part) => response[part]);
  return JSON.stringify({ type, id, rawId: id, response: Object.fromEntries(parts.map((part) => [part, text(response[part])])) });
}

const failures = {
  NotAllowedError: 'Your passkey did not sign, so nothing was done.',
  TypeError: 'The connection to lox failed. Check whether it was done before you try again.',
};

addEventListener('submit', async (event) => {
  const form = event.target, verb = form.dataset.act;
  if (form.method === 'dialog') return;
  event.preventDefault();
  if (!verb || acting || performance.now() - form.closest('[data-decides]')?.shownAt < ignoredAtFirst) return;
  const fields = new URLSearchParams(new FormData(form, event.submitter));
  acting = true;
  // A button that approves nothing, such as Undo or trying a change, leads to a new ticket.
  acted = { lock: fields.get('lock'), at: Infinity, leadsToTicket: event.submitter?.formNoValidate };
  document.body.classList.add('busy');
  try {
    await send(verb, fields.toString());
    form.reset();
  } catch (error) {
    say(failures[error.name] ?? error.message, 'failure');
  }
  acting = false;
  if (acted) acted.at = Date.now();
  document.body.classList.remove('busy');
  watch();
});

function go(address, replace) {
  history[replace ? 'replaceState' : 'pushState'](null, '', address);
  tools.close();
  acted = null;
  if (!replace) scrollTo(0, 0);
  watch();
}

addEventListener('input', ({ target }) => {
  const expected = target.dataset.expect;
  if (expected) target.setCustomValidity(target.value.trim() === expected ? '' : `Type ${expected} to approve on production.`);
  if (target.name === 'every') for (const box of $$('[name=key]')) box.checked = target.checked;
  if (target.name === 'key') $('[name=every]', target.form).checked = false;
  if (!target.closest('[data-filter]')) return;
  const query = new URLSearchParams(location.search);
  query.delete('skip');
  query.set(target.name, target.value);
  go(`?${query}`, true);
});

function ask(dialog) {
  dialog.showModal();
  $('[data-decides]', dialog).shownAt = performance.now();
  ($('[autofocus]', dialog) ?? $('.body', dialog)).focus();
}

const tools = {
  ask: (button) => ask(document.getElementById(button.value)),
  close: () => $('dialog[open]')?.close(),
  keys: () => $('#keys').showModal(),
  theme() {
    const dark = localStorage.theme ? localStorage.theme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
    document.documentElement.dataset.theme = localStorage.theme = dark ? 'light' : 'dark';
  },
  async notify() {
    const granted = (await window.Notification?.requestPermission()) === 'granted';
    document.body.classList.toggle('notified', granted);
    say(granted ? 'You will be notified while this page is open.' : "This browser blocks notifications. The tab's title still counts what waits.");
  },
};

addEventListener('click', (event) => {
  typedAt = 0;
  const { target } = event, link = target.closest('a[href]'), tool = target.closest('[data-do]');
  if (tool) tools[tool.dataset.do](tool);
  if (!target.closest('input') && getSelection().isCollapsed) target.closest('.columns tbody tr')?.querySelector('input').click();
  if (!link || event.metaKey || event.ctrlKey || event.shiftKey) return;
  event.preventDefault();
  go(link.href);
});

addEventListener('keydown', (event) => {
  const { key, target } = event, typing = target.matches('input:not([type=checkbox]), select');
  if (key === 'Escape' && typing) target.blur();
  if (['Enter', 'Escape', 'Tab', 'ArrowDown'].includes(key)) typedAt = 0;
  const inWord = key.length === 1 && (typing || Date.now() - typedAt < typingPause);
  if (inWord) typedAt = Date.now();
  if (inWord || typing && !(key === 'ArrowDown' && target.type === 'search') || event.ctrlKey || event.metaKey || event.altKey) return;
  const scope = $('dialog[open]') ?? document, rows = $$('[data-row]', scope), ticket = $('.queue [aria-current]', scope);
  const step = { ArrowUp: -1, ArrowDown: 1 }[key], sideways = { ArrowLeft: 'previousElementSibling', ArrowRight: 'nextElementSibling' }[key];
  let control = $$('[data-key]', scope).find((element) => element.dataset.key === key && element.checkVisibility());
  if (step) control = rows[rows.findIndex((row) => row === target || row.closest('.group')?.contains(target)) + step];
  if (sideways && ticket && !target.matches('.scroll')) control = ticket[sideways];
  // A key that is held down answers nothing.
  if (!control || event.repeat && !step) return;
  event.preventDefault();
  if (step || control.matches('input')) control.focus();
  else control.click();
});

// A link from lox carries its token in the fragment, which must not stay in the address bar.
function start() {
  if (location.hash) localStorage.token = location.hash.slice(1);
  history.replaceState(null, '', location.pathname + location.search);
  watch();
}

if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;
document.body.classList.toggle('notified', !window.Notification || Notification.permission === 'granted');
addEventListener('popstate', start);
document.addEventListener('visibilitychange', () => document.hidden || watch());
start();
