import { Card } from "./card.js";
import { html, note } from "./dom.js";
import { predictionsCard } from "./predictions.js";
import { relationSelect } from "./question.js";
import { entitySearch } from "./search.js";

const SUGGESTIONS = 8;
// More than image encoders look at, and it keeps a phone's photograph under the body limit.
const LONGEST_SIDE = 448;

export function newEntityPage(graph) {
  const { encoders } = graph.info;
  const suggestions = [...graph.relations.keys()].slice(0, SUGGESTIONS).map((relation) => ({ relation, predict: "tail" }));
  let [question] = suggestions;

  const label = html("input", { autocomplete: "off" });
  const text = html("textarea", { rows: 4 });
  const problem = html("p", { class: "error", role: "alert" });
  const image = pictureField(problem);
  const facts = factsField(graph.relations);
  const waiting = new Card("Predictions");
  waiting.show(note("Describe the entity, and its likeliest facts appear here."));
  const results = html("div", {}, waiting.element);

  async function onsubmit(event) {
    event.preventDefault();
    const given = { label: label.value.trim(), text: text.value.trim(), image: await image.value(), facts: facts.value() };
    const description = Object.fromEntries(Object.entries(given).filter(([, value]) => value.length));
    const isEmpty = !Object.keys(description).length;
    problem.textContent = isEmpty ? "Fill in at least one field." : "";
    if (isEmpty) return;
    const subject = { label: given.label || "New entity", description };
    const onQuestion = (next) => (question = next);
    results.replaceChildren(predictionsCard(graph, { subject, suggestions, initial: question, onQuestion }));
    results.scrollIntoView({ block: "nearest" });
  }

  const form = html(
    "form",
    { class: "card stack", onsubmit },
    encoders.text && [html("label", { class: "field" }, "Name", label), html("label", { class: "field" }, "Description", text)],
    encoders.image && image.element,
    facts.element,
    problem,
    html("button", { class: "primary" }, "Predict"),
  );
  const introduction = html(
    "section",
    { class: "introduction" },
    html("h1", { tabindex: -1 }, "Try a new entity"),
    note("Ask about something the graph has never seen. Any one field is enough, and nothing is added to the graph."),
  );
  return html("div", { class: "workspace form-first" }, introduction, form, results);
}

function pictureField(problem) {
  let base64 = Promise.resolve("");
  const preview = html("img", { class: "picture", alt: "The chosen picture" });
  const chosen = html("div", { class: "actions", hidden: true }, preview, html("button", { type: "button", onclick: clear }, "Remove"));
  const input = html("input", { type: "file", accept: "image/*", onchange: () => (base64 = read(input.files[0])) });

  function clear() {
    base64 = Promise.resolve("");
    input.value = "";
    chosen.hidden = true;
    input.focus();
  }

  async function read(file) {
    problem.textContent = "";
    const bitmap = file && (await createImageBitmap(file).catch(() => null));
    if (!bitmap) {
      if (file) problem.textContent = `${file.name} is not a picture that can be read. Try a PNG, JPEG or WebP file.`;
      clear();
      return "";
    }
    const scale = Math.min(1, LONGEST_SIDE / Math.max(bitmap.width, bitmap.height));
    const canvas = html("canvas", { width: Math.ceil(scale * bitmap.width), height: Math.ceil(scale * bitmap.height) });
    const pen = canvas.getContext("2d");
    pen.imageSmoothingQuality = "high";
    pen.drawImage(bitmap, 0, 0, canvas.width, canvas.height);
    preview.src = canvas.toDataURL("image/png");
    chosen.hidden = false;
    return preview.src.split(",")[1];
  }

  return { element: [html("label", { class: "field" }, "Picture", input), chosen], value: () => base64 };
}

function factsField(relations) {
  const facts = new Set();
  const list = html("div", { class: "chips" });
  const select = relationSelect(relations, { "aria-label": "Relation of a known fact" });

  function onPick(entity) {
    const fact = { relation: select.value, tail: entity.id };
    const sentence = `${relations.get(fact.relation).label} ${entity.label}`;
    const chip = html("button", { type: "button", class: "chip", "aria-label": `Remove: ${sentence}` }, `${sentence} ×`);
    chip.onclick = () => {
      facts.delete(fact);
      chip.remove();
      select.focus();
    };
    facts.add(fact);
    list.append(chip);
  }

  const search = entitySearch({ id: "fact-search", label: "Add the other entity", onPick });
  const element = html("fieldset", { class: "field" }, html("legend", {}, "Known facts"), select, search, list);
  return { element, value: () => [...facts] };
}
