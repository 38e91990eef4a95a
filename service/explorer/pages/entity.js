import { get, send } from "../api.js";
import { Card, curlButton } from "../cards/card.js";
import { factsCard } from "../cards/facts.js";
import { gatesView } from "../cards/gates.js";
import { NEW_LIST, predictionsCard } from "../cards/predictions.js";
import { questionIn, sameQuestion } from "../cards/question.js";
import { count, html, note } from "../dom.js";
import { entityRow, nameOf, picture } from "../names.js";

const SIMILAR = 6;

export async function entityPage(graph, visit) {
  const id = visit.address.get("id");
  const request = get("entity", { id });
  const entity = await send(request);
  const subject = { id, label: entity.label, qualifier: entity.qualifier };

  const gates = new Card("Gate weights");
  const predictions = predictionsCard(graph, visit, {
    onChoose(question) {
      if (!sameQuestion(question, questionIn(visit.address))) visit.push({ ...question, ...NEW_LIST });
      predictions.ask(subject);
    },
    onShow(question) {
      gates.element.hidden = !question;
      if (question) gates.load(get("gates", { id, ...question }), gatesView);
    },
  });
  predictions.ask(subject);
  const similar = new Card("Similar entities");
  similar.load(get("neighbors", { id, k: SIMILAR }), similarView);

  return html(
    "div",
    { class: "workspace" },
    profile(entity, request),
    html("div", { class: "stack" }, predictions.element, gates.element),
    html("div", { class: "stack" }, factsCard(entity, visit), similar.element),
  );
}

function profile(entity, request) {
  return html(
    "section",
    { class: "profile" },
    picture(entity.label, entity.image),
    html(
      "div",
      {},
      html("h1", { tabindex: -1 }, nameOf(entity)),
      html(
        "p",
        { class: "chips muted" },
        entity.types.map((type) => html("span", { class: "tag" }, type)),
        html("code", {}, entity.id),
        html("span", {}, count(entity.degree, "fact")),
        curlButton("Entity", () => request),
      ),
    ),
    entity.text ? html("p", { class: "text" }, entity.text) : null,
    attributeList(Object.entries(entity.attributes)),
  );
}

function attributeList(attributes) {
  const items = attributes.map(([name, value]) => html("div", {}, html("dt", { class: "muted" }, name), html("dd", {}, String(value))));
  return items.length ? html("dl", { class: "attributes", tabindex: 0, "aria-label": "Attributes" }, items) : null;
}

function similarView({ neighbors }) {
  if (!neighbors.length) return note("There is no other entity.");
  const score = (neighbor) => html("span", { class: "figure muted", title: "Cosine similarity" }, neighbor.score.toFixed(2));
  return html("ol", {}, neighbors.map((neighbor) => entityRow(neighbor, score(neighbor))));
}
