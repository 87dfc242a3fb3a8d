// Conveniences only: every page works without this.

for (const table of document.querySelectorAll(".scroll:not(.grid) > table")) {
  const names = [...table.tHead.rows[0].cells].map((cell) => cell.textContent);
  for (const row of table.tBodies[0].rows) {
    [...row.cells].forEach((cell, place) => {
      cell.dataset.name = names[place];
      cell.classList.toggle("blank", !cell.textContent.trim());
    });
  }
  table.parentElement.classList.add("stacks");
}

for (const slider of document.querySelectorAll("[data-submits]")) {
  let timer;
  slider.addEventListener("input", () => (slider.form.querySelector("output").value = slider.value));
  slider.addEventListener("change", () => {
    clearTimeout(timer); // arrow keys change it once a press
    slider.form.action = `#${slider.id}`; // which gives it the focus again
    timer = setTimeout(() => slider.form.requestSubmit(), 350);
  });
}

for (const button of document.querySelectorAll("[data-confirm]")) {
  button.addEventListener("click", (event) => confirm(button.dataset.confirm) || event.preventDefault());
}

// A page of work under way follows it, unless that would take the focus from someone.
if (document.querySelector("[data-refresh]")) {
  setInterval(() => document.hidden || document.activeElement !== document.body || location.reload(), 2000);
}

// A page that comes back from the browser's cache shows what is no longer so.
addEventListener("pageshow", (event) => event.persisted && location.reload());

let sentAt = 0; // by this page, which the answer replaces
addEventListener("pagehide", () => (sentAt = 0));
addEventListener("submit", (event) => {
  if ((event.submitter?.formMethod || event.target.method) !== "post") return;
  if (Date.now() - sentAt < 1000) event.preventDefault();
  else sentAt = Date.now();
});

for (const link of document.querySelectorAll("[data-back]")) {
  link.addEventListener("click", (event) => (event.preventDefault(), history.back())); // which keeps what was typed
}
