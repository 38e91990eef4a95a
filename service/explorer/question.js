// A question is `{ relation, predict }`: a relation's id, and which end of it is asked for.

import { html } from "./dom.js";

export function sameQuestion(first, second) {
  return first.relation === second.relation && first.predict === second.predict;
}

export function relationSelect(relations, attributes = {}) {
  const sorted = [...relations.values()].sort((first, second) => first.label.localeCompare(second.label));
  return html("select", attributes, sorted.map(({ id, label }) => html("option", { value: id }, label)));
}

export function questionPicker({ subjectLabel, relations, suggestions, initial, onChange }) {
  let question;
  const [head, tail] = [html("span"), html("span")];
  const select = relationSelect(relations, {
    "aria-label": "Relation",
    onchange: () => choose({ ...question, relation: select.value }),
  });
  const swap = () => choose({ ...question, predict: question.predict === "tail" ? "head" : "tail" });
  const chips = suggestions.map((suggestion) => {
    const { label } = relations.get(suggestion.relation);
    const text = suggestion.predict === "tail" ? `${label} ?` : `? ${label}`;
    return html("button", { class: "chip", onclick: () => choose(suggestion) }, text);
  });

  function show(next) {
    question = next;
    select.value = question.relation;
    const [given, asked] = question.predict === "tail" ? [head, tail] : [tail, head];
    Object.assign(given, { className: "slot name", textContent: subjectLabel });
    Object.assign(asked, { className: "slot asked", textContent: "?" });
    chips.forEach((chip, position) => (chip.ariaPressed = String(sameQuestion(suggestions[position], question))));
  }

  function choose(next) {
    show(next);
    onChange(next);
  }

  show(initial);
  const swapButton = html("button", { class: "swap", title: "Swap ends", "aria-label": "Swap ends", onclick: swap }, "⇄");
  return [
    html("div", { class: "question" }, head, select, tail, swapButton),
    html("div", { class: "chips", role: "group", "aria-label": "Suggested relations" }, chips),
  ];
}
