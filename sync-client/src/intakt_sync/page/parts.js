// What every view of the page uses. Text reaches it only through textContent, value and append, so none is read as markup.
const CHOICES = new Map([["dmy", "day, month, year"], ["mdy", "month, day, year"], ["ymd", "year, month, day"]]);
export const inWords = (field, answer) => (field.choices?.length && CHOICES.get(answer)) || answer;

export const $ = (selector) => document.querySelector(selector);

export function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}

export function tell(element, text, tone) {
  element.hidden = !text;
  element.textContent = text ? sentence(text) : "";
  if (tone !== undefined) element.className = `message ${tone}`;
}

// A message that starts with the name of a file or field keeps its spelling.
export const sentence = (text) => text.replace(/^[a-z](?=[a-z]* )/, (letter) => letter.toUpperCase());

export async function call(action, body) {
  const options = { method: "POST", headers: { "X-Page-Key": sessionStorage.pageKey ?? "" }, body: JSON.stringify(body ?? {}) };
  const response = await fetch(`/api/${action}`, options).catch(() => {
    throw new Error("The set-up page has stopped. Run intakt-sync setup again.");
  });
  const reply = await response.json();
  if (!response.ok) throw fault(reply);
  return reply;
}

export const fault = ({ error, field }) => Object.assign(new Error(error), { field });

export async function signedIn(action, body) {
  const reply = await call(action, body);
  if (reply.go_to) {
    location.assign(reply.go_to);
    return new Promise(() => {});  // the other side finishes the step when the provider sends the browser back
  }
  if (!reply.needs_link) return reply;
  if (reply.advice) $("#link p").textContent = reply.advice;
  $("#link form").reset();
  $("#link").returnValue = "";
  $("#link").showModal();
  await new Promise((closed) => $("#link").addEventListener("close", closed, { once: true }));
  if ($("#link").returnValue !== "use") throw new Error("This needs a sign-in.");
  return signedIn(action, { ...body, link: $("#link input").value });
}

export function unmark(form) {
  form.querySelectorAll(".fault").forEach((note) => note.remove());
  for (const input of form.querySelectorAll("[aria-invalid]")) {
    input.removeAttribute("aria-invalid");
    input.removeAttribute("aria-describedby");
  }
}

// Beside the field at fault if the form has it, and else at the form's foot.
export function showFault(form, { message, field }) {
  const input = [...form.elements].find((each) => field && each.name === field);
  unmark(form);
  tell(form.querySelector(":scope > .message"), input ? "Check the marked answer." : message, "bad");
  if (!input) return;
  const note = make("small", { id: `${input.id}-fault`, className: "fault", role: "alert" }, sentence(message));
  (input.parentElement.querySelector(".below") ?? input.parentElement).append(note);
  input.setAttribute("aria-invalid", "true");
  input.setAttribute("aria-describedby", note.id);
  input.closest("details")?.setAttribute("open", "");
  input.focus();
}

export function onSubmit(form, action) {
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const message = form.querySelector(":scope > .message"), buttons = form.querySelectorAll("button");
    buttons.forEach((button) => (button.disabled = true));
    unmark(form);
    tell($("#notice"), "");
    tell(message, "One moment…", "");
    try {
      const [said, tone] = (await action(Object.fromEntries(new FormData(form)), event.submitter?.value)) ?? [];
      tell(message, said, tone);
    } catch (error) {
      showFault(form, error);
    }
    buttons.forEach((button) => (button.disabled = false));
  });
}
