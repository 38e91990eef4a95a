// The form that describes a new entity. Its contents are a draft, which is plain data that history can keep.

import { relationSelect } from "../cards/question.js";
import { html } from "../dom.js";
import { nameOf } from "../names.js";
import { entitySearch } from "../search.js";

const BLANK = { label: "", text: "", picture: null, type: "", attributes: [], facts: [] };
// More than image encoders look at, and it keeps a phone's photograph under the body limit.
const LONGEST_SIDE = 448;
// The list opens upwards, to leave the button below it clear, and this many matches fit there.
const MATCHES = 5;

export function descriptionForm({ info, relations }, initial, { onChange, onSubmit }) {
  let draft = { ...BLANK, ...initial };
  const problem = html("p", { class: "error", role: "alert" });
  const complain = (message) => (problem.textContent = message);

  function change(fields) {
    draft = { ...draft, ...fields };
    complain("");
    onChange(draft);
  }

  function textField(title, name, input) {
    input.value = draft[name];
    input.oninput = () => change({ [name]: input.value });
    return html("label", { class: "field" }, title, input);
  }

  function description() {
    const given = {
      label: draft.label.trim(),
      text: draft.text.trim(),
      image: draft.picture?.url.split(",")[1] ?? "",
      types: draft.type ? [draft.type] : [],
      attributes: Object.fromEntries(draft.attributes),
      facts: draft.facts.map(({ relation, entity }) => ({ relation, tail: entity.id })),
    };
    return Object.fromEntries(Object.entries(given).filter(([, value]) => value.length ?? Object.keys(value).length));
  }

  // Takes in what is still being read or typed, and resolves to whether the draft is fit to ask about.
  async function settle() {
    await picture.settle();
    if (!(await facts.settle())) return false;
    const isEmpty = !Object.keys(description()).length;
    complain(isEmpty ? "Fill in at least one field." : "");
    return !isEmpty;
  }

  function onsubmit(event) {
    event.preventDefault();
    onSubmit();
  }

  const picture = pictureField(draft, change, complain);
  const facts = factsField(relations, draft, change, complain);
  const element = html(
    "form",
    { class: "card stack", onsubmit },
    info.encoders.text && [
      textField("Name", "label", html("input", { autocomplete: "off" })),
      textField("Description", "text", html("textarea", { rows: 4 })),
    ],
    info.encoders.image && picture.element,
    info.types.length > 0 && textField("Type", "type", typeSelect(info.types)),
    info.attributes.length > 0 && attributesField(info.attributes, draft, change),
    facts.element,
    html("button", { class: "primary" }, "Predict"),
    problem,
  );
  return { element, description, settle };
}

function typeSelect(types) {
  return html("select", {}, html("option", { value: "" }, "Not given"), types.map((type) => html("option", { value: type }, type)));
}

// The values go as text, which the service reads as numbers or dates, and refuses by name if they are neither.
function attributesField(names, draft, change) {
  const given = new Map(draft.attributes);
  const fields = names.map((name) => {
    function oninput({ target }) {
      if (target.value.trim()) given.set(name, target.value.trim());
      else given.delete(name);
      change({ attributes: [...given] });
    }
    const input = html("input", { autocomplete: "off", placeholder: "12.5 or 1999-12-31", value: given.get(name), oninput });
    return html("label", { class: "field" }, name, input);
  });
  return html("details", { open: given.size > 0 }, html("summary", {}, "Numbers and dates"), fields);
}

function pictureField(draft, change, complain) {
  let reading = Promise.resolve();
  const chosen = html("div", { class: "actions" });
  const input = html("input", { type: "file", accept: "image/*" });
  input.onchange = () => {
    const [file] = input.files;
    // The preview names the picture in use, which a file that cannot be read does not replace.
    input.value = "";
    if (file) reading = reading.then(() => read(file));
  };

  async function read(file) {
    const bitmap = await createImageBitmap(file).catch(() => null);
    if (bitmap) choose({ name: file.name, url: shrunk(bitmap) });
    else complain(`${file.name} is not a picture that can be read. Try a PNG, JPEG or WebP file.`);
  }

  function choose(picture) {
    show(picture);
    change({ picture });
  }

  function remove() {
    choose(null);
    input.focus();
  }

  function show(picture) {
    chosen.hidden = !picture;
    if (!picture) return;
    chosen.replaceChildren(
      html("img", { class: "picture", alt: "The chosen picture", src: picture.url }),
      html("span", { class: "name" }, picture.name),
      html("button", { type: "button", onclick: remove }, "Remove"),
    );
  }

  show(draft.picture);
  return { element: [html("label", { class: "field" }, "Picture", input), chosen], settle: () => reading };
}

function shrunk(bitmap) {
  const scale = Math.min(1, LONGEST_SIDE / Math.max(bitmap.width, bitmap.height));
  const canvas = html("canvas", { width: Math.ceil(scale * bitmap.width), height: Math.ceil(scale * bitmap.height) });
  const pen = canvas.getContext("2d");
  pen.imageSmoothingQuality = "high";
  pen.drawImage(bitmap, 0, 0, canvas.width, canvas.height);
  return canvas.toDataURL("image/png");
}

function factsField(relations, draft, change, complain) {
  let { facts } = draft;
  const list = html("div", { class: "chips" });
  const select = relationSelect(relations, { "aria-label": "Relation of a known fact" });
  const search = entitySearch({ id: "fact-search", label: "Add the other entity", count: MATCHES, onPick });
  if (draft.typed) [select.value, search.input.value] = [draft.typed.relation, draft.typed.text];

  function update() {
    list.replaceChildren(...facts.map(chip));
    change({ facts, typed: search.input.value.trim() ? { relation: select.value, text: search.input.value } : undefined });
  }

  function onPick({ id, label, qualifier }) {
    const isListed = facts.some(({ relation, entity }) => relation === select.value && entity.id === id);
    if (!isListed) facts = [...facts, { relation: select.value, entity: { id, label, qualifier } }];
    update();
  }

  function chip(fact) {
    const sentence = `${relations.get(fact.relation)?.label ?? fact.relation} ${nameOf(fact.entity)}`;
    function onclick() {
      facts = facts.filter((other) => other !== fact);
      update();
      select.focus();
    }
    return html("button", { type: "button", class: "chip", "aria-label": `Remove: ${sentence}`, onclick }, `${sentence} ×`);
  }

  // A name that is typed in full and means one entity is as good as picked. Anything else would be a guess.
  async function settle() {
    const typed = search.input.value.trim();
    if (!typed || (await search.pickExact())) return true;
    complain(`Pick an entity for “${typed}” from the list, or clear that field.`);
    return false;
  }

  search.input.addEventListener("input", update);
  select.onchange = () => search.input.value && update();
  list.append(...facts.map(chip));
  const element = html("fieldset", { class: "field" }, html("legend", {}, "Known facts"), select, search.element, list);
  return { element, settle };
}
