import { get, send } from "./api.js";
import { failure, Slot } from "./cards/card.js";
import { html, note } from "./dom.js";
import { nameOf } from "./names.js";

const PAUSE_MS = 100;
const MATCHES = 8;

// A combobox, after the WAI-ARIA pattern, that finds entities by name.
export function entitySearch({ id, label, onPick, count = MATCHES }) {
  let matches = [];
  let active = 0;
  let searched = null;
  let turn = 0;
  let timer;

  const list = html("ul", { id: `${id}-list`, role: "listbox", "aria-label": "Matches" });
  const results = new Slot(html("div", { "aria-live": "polite" }));
  // Pressing on a match must not blur the input, which would close the list before the click.
  const keepFocus = (event) => event.preventDefault();
  const popup = html("div", { class: "popup", hidden: true, onmousedown: keepFocus }, results.element);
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
    turn++;
    results.show([]);
    popup.hidden = true;
    input.ariaExpanded = "false";
    input.removeAttribute("aria-activedescendant");
  }

  async function search() {
    clearTimeout(timer);
    const typed = input.value;
    if (!typed.trim()) return close();
    const thisTurn = ++turn;
    searched = null;
    results.wait();
    popup.hidden = false;
    const answer = await find(typed);
    if (thisTurn !== turn || typed !== input.value) return;
    // After a failure, Enter searches again.
    searched = answer.error ? null : typed;
    matches = answer.entities ?? [];
    list.replaceChildren(...matches.map(option));
    results.show([list, answer.error ? failure(answer.error, search) : !matches.length && note("No entity has that name.")]);
    input.ariaExpanded = "true";
    activate(0);
  }

  function find(typed) {
    return send(get("entities", { q: typed.trim(), k: count })).catch((error) => ({ error }));
  }

  // Picks the one entity whose label or id is what was typed, and resolves to whether there is one.
  // If not, the matches are offered.
  async function pickExact() {
    const typed = input.value;
    const { entities = [] } = await find(typed);
    if (typed !== input.value) return !input.value.trim();
    const isTyped = (name) => !name.localeCompare(typed.trim(), "en", { sensitivity: "base" });
    const named = entities.filter(({ id, label }) => isTyped(label) || isTyped(id));
    if (named.length === 1) {
      pick(named[0]);
    } else {
      input.focus();
      search();
    }
    return named.length === 1;
  }

  function option(entity, position) {
    return html(
      "li",
      { id: `${id}-${position}`, role: "option", onclick: () => pick(entity) },
      html("span", { class: "name" }, nameOf(entity)),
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

  return { element: html("div", { class: "search" }, input, popup), input, pickExact };
}
