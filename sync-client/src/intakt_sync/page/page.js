import * as form from "/form.js";
import { $, call, fault, inWords, make, onSubmit, sentence, showFault, signedIn, tell, unmark } from "/parts.js";

if (location.hash) {
  sessionStorage.pageKey = location.hash.slice(1);
  history.replaceState(null, "", "/");
}
addEventListener("hashchange", () => location.reload());

const KINDS = { database: "Reads its database", export: "Reads its scheduled export", api: "Reads its local API", cloud: "Pulled by the server" };
const STATES = {
  ok: ["Up to date", "good"], new: ["Not synced yet", ""], paused: ["Paused", ""], waiting: ["Waiting to send", "warn"],
  silent: ["Overdue", "warn"], needs_credential: ["Needs a credential", "warn"], needs_reparse: ["Needs a re-parse", "warn"],
  queued: ["Received, not yet written", ""], skipping: ["Most data not stored", "bad"], blocked: ["Held on the server", "bad"],
  stalled: ["Stalled on the server", "bad"], given_up: ["Last data not stored", "warn"], unknown: ["Not known", "warn"],
  failing: ["Failing", "bad"], detached: ["Moved away", "warn"], syncing: ["Syncing…", ""],
};
const unfolded = new Set();
let state = {}, changing = false, drawn = "", timer, requests = 0;

const when = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

addEventListener("pageshow", (event) => event.persisted && location.reload());

async function act(action, body) {
  tell($("#notice"), "");
  await call(action, body).catch((error) => tell($("#notice"), error.message));
  await refresh();
}

function correction({ feed, offer }) {
  const button = (label, answer) => make("button", {
    onclick: () => signedIn("correction", { feed, answer }).catch((error) => tell($("#notice"), error.message)).then(refresh),
  }, label);
  const buttons = offer ? [button("Re-parse", "reparse"), button("Keep it as it is", "keep")] : [button("See what would change")];
  return make("div", {}, offer && make("p", {}, offer), make("div", { className: "buttons" }, ...buttons));
}

const list = (facts) => make("dl", {}, ...facts.flatMap(([name, value]) => (value ? [make("dt", {}, name), make("dd", {}, value)] : [])));

function settings(entry, { name, answers, kept }) {
  const facts = [...entry.own, ...entry.asked].map((field) =>
    [field.label.split(", such as")[0], kept.includes(field.name) ? "Saved" : inWords(field, answers[field.name])]);
  const ontoggle = ({ target }) => (target.open ? unfolded.add(name) : unfolded.delete(name));
  return make("details", { open: unfolded.has(name), ontoggle }, make("summary", {}, "Settings"), list(facts));
}

function card(feed) {
  const syncing = state.syncing.includes(feed.feed);
  const [label, tone] = STATES[syncing ? "syncing" : feed.state] ?? [feed.state, ""];
  const next = feed.next_at && (new Date(feed.next_at) <= Date.now() + 1000 ? "Due now" : when(feed.next_at));
  const facts = { Version: feed.version, "Last synced": feed.last_success_at ? when(feed.last_success_at) : "None yet", Next: next, "Runs waiting": feed.waiting_runs };
  const loss = feed.waiting_runs ? ` Runs that it has not received are deleted: ${feed.waiting_runs}.` : "";
  const remove = () => confirm(`Stop reading ${feed.feed} on this computer? The server keeps its data.${loss}`) &&
    act("remove", { feed: feed.feed, waiting_runs: feed.waiting_runs });
  const entry = state.catalogue.find(({ id }) => id === feed.form?.software);
  return make("article", { className: "card" },
    make("div", { className: "head" }, make("h3", {}, feed.feed), make("span", { className: `state ${tone}` }, label)),
    make("p", { className: "quiet" }, feed.title),
    feed.detail && !syncing && make("p", { className: `message ${tone}` }, sentence(feed.detail)),
    feed.state === "needs_reparse" && correction(feed),
    list(Object.entries(facts)),
    entry && settings(entry, feed.form),
    feed.cloud
      ? make("p", { className: "quiet foot" }, "Pulled by the server. Nothing runs on this computer.")
      : make("div", { className: "buttons" },
          feed.state !== "paused" && feed.state !== "detached" &&
            make("button", { disabled: state.syncing.length > 0, onclick: () => act("sync", { feed: feed.feed }) }, "Sync now"),
          entry && make("button", { disabled: state.syncing.length > 0, onclick: () => choose(entry, feed.form) }, "Edit"),
          make("button", { disabled: state.syncing.length > 0, onclick: remove }, "Remove")));
}

function choose(entry, filled) {
  form.show(entry, filled);
  draw();
  $("#feed :is(input, select)").focus();
}

function draw() {
  const { link } = state, connecting = state.farms.length > 0, connected = link && !state.revoked;
  const view = changing ? "begin" : connecting ? "connect" : !connected ? "begin" : form.isOpen() ? "feed" : "overview";
  if (view === "connect" && $("#connect").hidden) {
    const farm = sessionStorage.tenant ?? link?.tenant;
    $("#tenant").replaceChildren(...state.farms.map((name) => make("option", { value: name, selected: name === farm }, name)));
    $("#computer").value = sessionStorage.computer ?? link?.name ?? state.computer;
    $("#account").textContent = `Signed in as ${state.account}.`;
  }
  if (view === "begin" && $("#begin").hidden) $("#server").value = sessionStorage.server ?? link?.server ?? "";
  for (const id of ["begin", "connect", "overview", "feed"]) $(`#${id}`).hidden = id !== view;
  for (const button of document.querySelectorAll(".cancel")) button.hidden = !connected;
  $("#change").hidden = view === "begin" || view === "connect";
  $("#begin h2").textContent = connected ? "Change farm or account" : "Connect this computer";
  $("#who").textContent = link ? `${link.tenant} · ${link.name} · ${new URL(link.server).host}` : "";
  tell($("#away"), state.away);
  const shown = JSON.stringify([state.cards, state.syncing, state.catalogue, state.why_empty]);
  if (!connected || shown === drawn) return;  // drawing again would take the keyboard's focus
  drawn = shown;
  $("#no-feeds").hidden = state.cards.length > 0 || Boolean(state.why_empty);
  $("#unattended").hidden = state.cards.every((feed) => feed.cloud);
  $("#cards").replaceChildren(...state.cards.map(card));
  $("#why-empty").hidden = !state.why_empty;
  $("#why-empty").textContent = state.why_empty;
  $("#catalogue").replaceChildren(...state.catalogue.map((entry) =>
    make("button", { className: "choice", onclick: () => choose(entry) }, entry.title, make("small", {}, KINDS[entry.kind]))));
}

function showNotice(notice) {
  const open = document.querySelector("main > form:not([hidden])");
  if (open && notice.field) showFault(open, fault(notice));
  else tell($("#notice"), notice.error);
}

async function refresh() {
  clearTimeout(timer);
  const request = ++requests;
  try {
    const fresh = await call("state");
    if (request === requests) {
      const drafted = !state.catalogue && fresh.catalogue?.find(({ id }) => id === fresh.draft?.software);
      if (drafted) form.show(drafted, fresh.draft);
      if (fresh.link && !fresh.revoked && !fresh.farms.length) ["tenant", "computer"].forEach((name) => sessionStorage.removeItem(name));
      state = fresh;
      draw();
    }
    if (fresh.notice) showNotice(fresh.notice);
  } catch (error) {
    if (state.cards) {
      state.cards = state.cards.map((feed) => (feed.state === "ok" ? { ...feed, state: "unknown" } : feed));
      draw();
    }
    tell($("#away"), error.message);
  }
  const isQueued = state.cards?.some((feed) => feed.state === "queued");
  if (request === requests) timer = setTimeout(refresh, state.syncing?.length ? 500 : isQueued ? 2000 : 10000);
}

// What was typed is remembered while the browser is at the provider, and no longer.
async function endChange() {
  for (const name of ["server", "tenant", "computer"]) sessionStorage.removeItem(name);
  changing = false;
  for (const id of ["#begin", "#connect"]) {
    unmark($(id));
    tell($(`${id} > .message`), "");
  }
  await refresh();
}

function startChange() {
  changing = true;
  draw();
}

onSubmit($("#begin"), async ({ server }) => {
  sessionStorage.server = server;
  if (form.isOpen()) await call("draft", form.content());
  await signedIn("begin", { server, anew: changing });
  changing = false;
  await refresh();
});
onSubmit($("#connect"), async (answers) => {
  Object.assign(sessionStorage, { tenant: answers.tenant, computer: answers.name });
  await signedIn("connect", answers);
  await endChange();
});
onSubmit($("#feed"), async (_, button) => {
  if (button === "test") return form.test();
  const { sample } = await signedIn("add", form.content());
  if (sample) {
    form.showSample(sample);
    return ["Not saved yet: some of the data would not be stored. Change an answer, or press Save again.", "warn"];
  }
  await refresh();
  form.close();
  draw();
});
$("#back").onclick = () => {
  form.close();
  draw();
  act("draft");
};
$("#change").onclick = $("#other").onclick = startChange;
for (const button of document.querySelectorAll(".cancel")) button.onclick = () => act("cancel").then(endChange);
refresh();
