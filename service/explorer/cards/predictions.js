import { post } from "../api.js";
import { html, meter, note, percent } from "../dom.js";
import { nameOf, pictureAndName } from "../names.js";
import { Card } from "./card.js";
import { evidenceView } from "./evidence.js";
import { FIRST_ROWS, queryOf, questionIn, questionPicker, sameQuestion } from "./question.js";
import { suggestQuestions } from "./suggestions.js";
import { footnote, LIKELY, verdict } from "./verdict.js";

const MORE_ROWS = 15;
// The parameters that belong to one list, and so end with it.
export const NEW_LIST = { k: null, open: null };

// The address is this card's only state: `relation`, `predict`, `known`, `missing`, `k` and `open`.
// `onChoose` is called with a question that the user picks, and `onShow` with each that is shown, or null.
export function predictionsCard(graph, visit, { onChoose, onShow = () => {} }) {
  const { info, relations } = graph;
  const { address } = visit;
  let subject;
  const picker = questionPicker(relations, onChoose);
  const card = new Card("Predictions", picker.element);
  const meaning = note();
  const options = [option("known", "Show known facts"), option("missing", "Assume an answer is missing")];
  card.element.append(html("footer", {}, html("div", { class: "actions" }, options), meaning));

  function option(name, text) {
    const input = html("input", { type: "checkbox", checked: address.has(name) });
    input.onchange = () => {
      visit.replace({ [name]: input.checked ? 1 : null });
      showQuestion();
    };
    return html("label", {}, input, text);
  }

  // `next` is { id, label } or, for a new entity, { description, label }.
  function ask(next) {
    if (next !== subject) {
      subject = next;
      picker.suggest([]);
      // A question in the address is answered without them, and otherwise the card reports their failure.
      if (questionIn(address)) suggest().catch(console.warn);
    }
    showQuestion();
  }

  async function suggest() {
    const about = subject;
    const suggestions = await suggestQuestions(graph, about);
    if (about === subject) picker.suggest(suggestions);
    return suggestions;
  }

  function openOn([best = { relation: [...relations.keys()][0], predict: "tail" }]) {
    if (!visit.isCurrent) return;
    visit.replace({ relation: best.relation, predict: best.predict });
    visit.memory.best = best;
    showQuestion();
  }

  function showFootnote() {
    meaning.textContent = footnote(info, { assumeMissing: address.has("missing"), isNew: !address.has("id") });
  }

  function showQuestion() {
    showFootnote();
    if (!subject) return;
    const question = questionIn(address);
    const isKnown = relations.has(question?.relation);
    picker.show(nameOf(subject), question);
    onShow(isKnown ? question : null);
    if (isKnown) return load(question, html("ol", { class: "predictions" }));
    if (!question) return card.prepare(suggest, openOn);
    const message = `This graph has no relation “${question.relation}”. Pick another.`;
    card.show(html("p", { class: "error", role: "alert" }, message));
  }

  // Rows that `list` already has are left as they are.
  function load(question, list) {
    const k = Math.min(Math.max(parseInt(address.get("k")) || 0, FIRST_ROWS), info.limits.k);
    const query = { ...queryOf(subject, question), k, explain: true };
    if (address.has("known")) query.exclude_known = false;
    if (address.has("missing")) query.assume_missing = true;
    const claim = { subject, relationLabel: relations.get(question.relation).label, predict: question.predict };

    function more() {
      visit.replace({ k: Math.min(list.children.length + MORE_ROWS, info.limits.k) });
      load(question, list);
    }

    function render(answer) {
      const { predictions, model } = answer;
      if (list.dataset.model !== model) list.replaceChildren();
      list.dataset.model = model;
      const isOpen = ({ id, evidence, probability }) =>
        address.has("open")
          ? address.getAll("open").includes(id)
          : id === predictions[0].id && evidence?.length > 0 && probability >= LIKELY;
      const added = predictions.slice(list.children.length).map((prediction) => {
        return row({ ...claim, prediction }, isOpen(prediction), () => recordOpen(list));
      });
      list.querySelector("[data-follows]")?.removeAttribute("data-follows");
      added[0]?.querySelector("summary").setAttribute("data-follows", "more");
      list.append(...added);
      const isBest = sameQuestion(question, visit.memory.best);
      const said = verdict(answer, { ...claim, isBest, assumeMissing: query.assume_missing });
      const hasMore = predictions.length === k && k < info.limits.k;
      return [
        said && html("p", { class: "verdict", role: "status" }, said),
        list,
        hasMore && html("button", { class: "more", name: "more", onclick: more }, "Show more"),
      ];
    }

    card.load(post(`predict/${question.predict}`, query, subject), render, list.children.length ? list : null);
  }

  function recordOpen(list) {
    const ids = [...list.querySelectorAll("details[open]")].map((details) => details.dataset.id);
    visit.replace({ open: ids.length ? ids : "" });
  }

  // Takes the answers away, until `ask` is called again.
  function withdraw(name, reason) {
    subject = null;
    picker.show(name, questionIn(address));
    card.show(note(reason));
  }

  showFootnote();
  return { element: card.element, ask, withdraw };
}

function row(claim, isOpen, onToggle) {
  const { prediction } = claim;
  const chance = [
    prediction.evidence?.length > 0 && html("span", { class: "tag wide-only" }, "evidence"),
    meter(prediction.probability),
    html("span", { class: "figure" }, percent(prediction.probability)),
  ];
  const summary = html(
    "summary",
    { class: "row", title: prediction.id },
    pictureAndName(prediction),
    prediction.known ? html("span", { class: "tag" }, "known") : chance,
  );
  const details = html("details", { open: isOpen, "data-id": prediction.id }, summary, isOpen && evidenceView(claim));
  // The click, unlike the `toggle` event that follows it, comes before anything else can change the address.
  summary.onclick = (event) => {
    event.preventDefault();
    if (details.children.length === 1) details.append(evidenceView(claim));
    details.open = !details.open;
    onToggle();
  };
  return html("li", {}, details);
}
