import { get, send } from "./api.js";
import { html } from "./dom.js";

const PAUSE_MS = 100;
const MATCHES = 8;

// A combobox, after the WAI-ARIA pattern, that finds entities by name.
export function entitySearch({ id, label, onPick }) {
  let matches = [];
  let active = 0;
  let searched = null;
  let timer;

  const list = html("ul", { id: `${id}-list`, role: "listbox", "aria-label": "Matches" });
  const status = html("p", { class: "muted", role: "status" });
  // Pressing on a match must not blur the input, which would close the list before the click.
  const keepFocus = (event) => event.preventDefault();
  const popup = html("div", { class: "popup", hidden: true, onmousedown: keepFocus }, list, status);
  const input = html("input", {
    id,
    type: "search",
    role: "combobox",
    placeholder: label,
    autocomplete: "off",
    spellcheck: "false",
    "aria-label": label,
    "aria-autocomplete": "list",
    "aria-controls": list.id,
    "aria-expanded": "false",
    oninput() {
      clearTimeout(timer);
      timer = setTimeout(search, PAUSE_MS);
    },
    onblur: close,
    onkeydown,
  });

  function close() {
    clearTimeout(timer);
    searched = null;
    popup.hidden = true;
    input.ariaExpanded = "false";
    input.removeAttribute("aria-activedescendant");
  }

  async function search() {
    clearTimeout(timer);
    const typed = input.value;
    if (!typed.trim()) return close();
    const answer = await send(get("entities", { q: typed.trim(), k: MATCHES })).catch((error) => ({ error }));
    if (typed !== input.value || document.activeElement !== input) return;
    searched = typed;
    matches = answer.entities ?? [];
    status.textContent = answer.error?.message ?? (matches.length ? "" : "No entity has that name.");
    list.replaceChildren(...matches.map(option));
    popup.hidden = false;
    input.ariaExpanded = "true";
    activate(0);
  }

  function option(entity, position) {
    return html(
      "li",
      { id: `${id}-${position}`, role: "option", onclick: () => pick(entity) },
      html("span", { class: "name" }, entity.label),
      html("span", { class: "name muted" }, [...entity.types.slice(0, 1), entity.id].join(" · ")),
    );
  }

  function activate(position) {
    if (!matches.length) return input.removeAttribute("aria-activedescendant");
    active = (position + matches.length) % matches.length;
    [...list.children].forEach((item, row) => (item.ariaSelected = String(row === active)));
    input.setAttribute("aria-activedescendant", `${id}-${active}`);
  }

  function pick(entity) {
    input.value = "";
    close();
    onPick(entity);
  }

  async function onkeydown(event) {
    if (event.key === "Escape") close();
    if (event.isComposing || !["ArrowDown", "ArrowUp", "Enter"].includes(event.key)) return;
    event.preventDefault();
    // Enter may come before the matches for the last letters have.
    if (searched !== input.value) await search();
    else if (event.key !== "Enter") activate(active + (event.key === "ArrowDown" ? 1 : -1));
    if (event.key === "Enter" && searched === input.value && matches.length) pick(matches[active]);
  }

  return html("div", { class: "search" }, input, popup);
}
