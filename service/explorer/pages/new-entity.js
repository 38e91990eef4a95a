import { NEW_LIST, predictionsCard } from "../cards/predictions.js";
import { questionIn, sameQuestion } from "../cards/question.js";
import { html, note } from "../dom.js";
import { descriptionForm } from "./description-form.js";

// The entry's memory has the form's `draft`, the draft that was last `asked` about, and whether the user chose the
// question (`isChosen`). Answers are shown only while the two drafts are the same.
export function newEntityPage(graph, visit) {
  let subject = null;
  const isAsked = () => JSON.stringify(visit.memory.draft) === JSON.stringify(visit.memory.asked ?? null);
  const predictions = predictionsCard(graph, visit, { onChoose: predict });
  const form = descriptionForm(graph, visit.memory.draft, {
    onSubmit: async () => (await predict()) && predictions.element.scrollIntoView({ block: "nearest" }),
    onChange(draft) {
      visit.memory.draft = draft;
      showAnswers();
    },
  });

  function showAnswers() {
    const description = form.description();
    const label = description.label ?? "New entity";
    if (isAsked()) {
      subject ??= { label, description };
      return predictions.ask(subject);
    }
    subject = null;
    predictions.withdraw(
      label,
      visit.memory.asked
        ? "The description has changed. Press Predict to ask again."
        : "Describe the entity, and its likeliest facts appear here.",
    );
  }

  async function predict(chosen) {
    const isFit = await form.settle();
    if (!visit.isCurrent) return false;
    if (!isFit) {
      // The choice waits for the form.
      if (chosen) visit.replace(chosen);
      visit.memory.isChosen ||= Boolean(chosen);
      showAnswers();
      return false;
    }
    const { draft, asked, isChosen } = visit.memory;
    const shown = questionIn(visit.address);
    // A question that the page chose was chosen for the earlier description.
    const question = chosen ?? (isChosen || !asked || isAsked() ? shown : null);
    if (!isAsked() || !question || !sameQuestion(question, shown)) {
      const parameters = { relation: question?.relation, predict: question?.predict, ...NEW_LIST };
      if (asked) visit.memory.draft = asked;
      visit[asked ? "push" : "replace"](parameters);
      Object.assign(visit.memory, { draft, asked: draft, isChosen: Boolean(question) });
    }
    showAnswers();
    return true;
  }

  showAnswers();
  const introduction = html(
    "section",
    { class: "introduction" },
    html("h1", { tabindex: -1 }, "Try a new entity"),
    note("Ask about something the graph has never seen. Any one field is enough, and nothing is added to the graph."),
  );
  return html("div", { class: "workspace form-first" }, introduction, form.element, predictions.element);
}
