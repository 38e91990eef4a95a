// A question is `{ relation, predict }`: a relation's id, and which end of it is asked for.

import { html } from "../dom.js";

export const FIRST_ROWS = 5;

export function questionOf({ relation, direction }) {
  return { relation, predict: direction === "out" ? "tail" : "head" };
}

export function questionIn(address) {
  if (!address.has("relation")) return null;
  return { relation: address.get("relation"), predict: address.get("predict") === "head" ? "head" : "tail" };
}

export function queryOf(subject, { relation, predict }) {
  return { [predict === "tail" ? "head" : "tail"]: subject.description ?? subject.id, relation };
}

export function sameQuestion(first, second) {
  return first.relation === second?.relation && first.predict === second.predict;
}

export function relationSelect(relations, attributes = {}) {
  const sorted = [...relations.values()].sort((first, second) => first.label.localeCompare(second.label));
  return html("select", attributes, sorted.map(({ id, label }) => html("option", { value: id }, label)));
}

// It only shows what it is told to: `onChoose` decides whether a choice is asked.
export function questionPicker(relations, onChoose) {
  let question = null;
  let suggestions = [];
  const [head, tail] = [html("span"), html("span")];
  const chips = html("div", { class: "chips suggestions", role: "group", "aria-label": "Suggested relations" });
  const select = relationSelect(relations, {
    "aria-label": "Relation",
    onchange: () => onChoose({ relation: select.value, predict: question?.predict ?? "tail" }),
  });
  const swap = html("button", { class: "swap", title: "Swap ends", "aria-label": "Swap ends" }, "⇄");
  swap.onclick = () => onChoose({ ...question, predict: question.predict === "tail" ? "head" : "tail" });

  function markChosen() {
    suggestions.forEach((each, position) => (chips.children[position].ariaPressed = String(sameQuestion(each, question))));
  }

  function chip({ relation, predict }) {
    const { label } = relations.get(relation);
    const onclick = () => onChoose({ relation, predict });
    return html("button", { class: "chip", onclick }, predict === "tail" ? `${label} ?` : `? ${label}`);
  }

  return {
    element: [html("div", { class: "question" }, head, select, tail, swap), chips],
    show(subjectName, next) {
      question = next;
      select.value = question?.relation ?? "";
      swap.disabled = !select.value;
      const [given, asked] = question?.predict === "head" ? [tail, head] : [head, tail];
      Object.assign(given, { className: "slot name", textContent: subjectName });
      Object.assign(asked, { className: "slot asked", textContent: "?" });
      markChosen();
    },
    suggest(next) {
      suggestions = next;
      chips.replaceChildren(...suggestions.map(chip));
      markChosen();
    },
  };
}
