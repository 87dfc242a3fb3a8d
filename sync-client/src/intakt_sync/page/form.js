// A feed's form, and its sample.
import { $, call, fault, inWords, make, sentence, showFault, tell } from "/parts.js";

const NAME = " feed";
let open = null;

function question(field, name = field.name) {
  const input = field.choices?.length
    ? make("select", {}, make("option"), ...field.choices.map((choice) => make("option", { value: choice }, inWords(field, choice))))
    : make("input", { type: field.secret ? "password" : "text", spellcheck: false, autocomplete: field.secret ? "new-password" : "off" });
  Object.assign(input, { name, id: `field-${name.replace(" ", "-")}`, value: field.default, required: field.required });
  if (name === "timezone" && input.type === "text") {
    input.value ||= Intl.DateTimeFormat().resolvedOptions().timeZone;
    input.setAttribute("list", "zones");
  }
  const optional = !field.required && make("span", { className: "quiet" }, " (optional)");
  const below = make("div", { className: "below" }, field.hint && make("small", {}, field.hint));
  return make("div", {}, make("label", { htmlFor: input.id }, field.label, optional), input, below);
}

export const isOpen = () => open !== null;

export function close() {
  open = null;
  $("#own .fields").replaceChildren();  // with any secret that was typed
}

// `filled` is a saved feed's form, or the one that was open before a sign-in.
export function show(entry, filled) {
  const cloud = entry.kind === "cloud", editing = Boolean(filled?.editing);
  open = { software: entry.id, editing, kept: new Set(filled?.kept) };
  $("#feed h2").textContent = editing ? `${filled.name}: ${entry.title}` : entry.title;
  $("#own legend").textContent = cloud ? "Credential" : "On this computer";
  $("#own .quiet").textContent = cloud
    ? "It is handed to the server, which stores it encrypted. This computer forgets it."
    : "These answers stay here. A password is kept in the system's credential store.";
  const name = { label: "Name of the feed", required: true, default: filled?.name ?? entry.feed, hint: cloud && "An existing name changes that feed." };
  const asked = (required) => entry.asked.filter((field) => field.required === required).map((field) => question(field));
  $("#own .fields").replaceChildren(...entry.own.map((field) => question(field)));
  $("#asked > .fields").replaceChildren(...asked(true), question(name, NAME));
  $("#asked details .fields").replaceChildren(...asked(false));
  for (const input of $("#feed").querySelectorAll("input, select")) {
    if (input.name === NAME) input.readOnly = editing;
    else if (open.kept.has(input.name)) input.placeholder = "Kept. Type to replace it.";
    else if (filled) input.value = filled.answers[input.name] ?? "";
  }
  const optional = entry.asked.filter((field) => !field.required);
  Object.assign($("#asked details"), { open: optional.some((field) => filled?.answers[field.name]), hidden: !optional.length });
  $("#test").hidden = cloud;
  $("#test").type = cloud ? "button" : "submit";
  forgetTest();
}

export function content() {
  const { [NAME]: name, ...answers } = Object.fromEntries(new FormData($("#feed")));
  return { ...open, kept: [...open.kept], name, answers, has_seen_sample: !$("#sample").hidden };
}

export async function test() {
  $("#sample").hidden = true;
  const tested = JSON.stringify(content());
  const { summary, sample, fault: wrong } = await call("test", content());
  if (!open || JSON.stringify(content()) !== tested) return ["The answers have changed. Test them again.", ""];
  if (wrong) {
    showFault($("#feed"), fault(wrong));
    return [`${summary} ${$("#feed > .message").textContent}`, "bad"];
  }
  showSample(sample);
  return [summary, sample.is_unread ? "" : "good"];
}

export function showSample(sample) {
  const headings = Object.keys(sample.rows[0] ?? {});
  const line = (tag, texts) => make("tr", {}, ...texts.map((text) => make(tag, {}, text)));
  $("#sample").replaceChildren(...[
    make("p", { className: sample.is_unread ? "message bad" : "" }, sentence(sample.note)),
    sample.rows.length && make("table", {}, make("thead", {}, line("th", headings)), make("tbody", {}, ...sample.rows.map((row) => line("td", Object.values(row))))),
    sample.rows.length && make("p", { className: "quiet" }, "Compare the days, times and amounts with the software's own. The server has kept none of this."),
    ...sample.skips.map((skip) => make("p", { className: "message warn" }, skip)),
  ].filter(Boolean));
  $("#sample").hidden = false;
}

function forgetTest() {
  $("#sample").hidden = true;
  tell($("#feed > .message"), "");
}

$("#feed").addEventListener("input", ({ target }) => {
  if (open.kept.delete(target.name)) target.placeholder = "";
  forgetTest();
});
$("#zones").append(...Intl.supportedValuesOf("timeZone").map((value) => make("option", { value })));
