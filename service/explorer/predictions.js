import { post } from "./api.js";
import { Card } from "./card.js";
import { html, meter, note, percent } from "./dom.js";
import { evidenceView } from "./evidence.js";
import { thumbnail } from "./names.js";
import { questionPicker } from "./question.js";

const FIRST_ROWS = 5;
const MORE_ROWS = 15;

// `subject` is { id, label } or, for a new entity, { description, label }.
export function predictionsCard({ info, relations }, { subject, suggestions, initial, onQuestion }) {
  let question, k;
  const showKnown = html("input", { type: "checkbox", onchange: load });
  const picker = questionPicker({ subjectLabel: subject.label, relations, suggestions, initial, onChange: ask });
  const card = new Card("Predictions", picker);

  function ask(next) {
    question = next;
    k = FIRST_ROWS;
    onQuestion(question);
    load();
  }

  function load() {
    const given = question.predict === "tail" ? "head" : "tail";
    const fields = { [given]: subject.description ?? subject.id, relation: question.relation, k, explain: true };
    if (showKnown.checked) fields.exclude_known = false;
    card.load(post(`predict/${question.predict}`, fields), render);
  }

  function more() {
    k = Math.min(k + MORE_ROWS, info.limits.k);
    load();
  }

  function render({ predictions }) {
    if (!predictions.length) return note("No candidate is left for this question.");
    const relationLabel = relations.get(question.relation).label;
    const claims = predictions.map((prediction) => ({ subject, prediction, relationLabel, predict: question.predict }));
    return [
      html("ol", { class: "predictions" }, claims.map((claim, rank) => row(claim, info, rank === 0))),
      predictions.length === k && html("button", { class: "more", name: "more", onclick: more }, "Show more"),
    ];
  }

  const meaning = info.quality
    ? "A probability is measured on held-out facts, so it is a lower bound on being true."
    : "These probabilities have not been checked against held-out facts.";
  card.element.append(html("footer", {}, note(meaning), html("label", {}, showKnown, "Show known facts")));
  ask(initial);
  return card.element;
}

function row(claim, info, isFirst) {
  const { prediction } = claim;
  const hasEvidence = Boolean(prediction.evidence?.length);
  const summary = html(
    "summary",
    { class: "row", title: prediction.id },
    thumbnail(prediction, info),
    html("span", { class: "name" }, prediction.label),
    prediction.known && html("span", { class: "tag" }, "known"),
    hasEvidence && html("span", { class: "tag wide-only" }, "evidence"),
    meter(prediction.probability),
    html("span", { class: "figure" }, percent(prediction.probability)),
  );
  const evidence = html("div", { class: "evidence stack" }, evidenceView(claim));
  return html("li", {}, html("details", { open: isFirst && hasEvidence }, summary, evidence));
}
