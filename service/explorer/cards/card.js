import { send } from "../api.js";
import { copyAsCurl } from "../curl.js";
import { html } from "../dom.js";

// Emptying at once would make every quick answer flicker.
const STALE_MS = 300;

export function failure(error, retry) {
  return html(
    "div",
    { class: "actions", role: "alert" },
    html("p", { class: "error" }, error.message),
    html("button", { type: "button", onclick: retry }, "Try again"),
  );
}

export function curlButton(subject, currentRequest) {
  const onclick = () => copyAsCurl(currentRequest());
  return html("button", { class: "curl", "aria-label": `Copy as curl: ${subject}`, onclick }, "curl");
}

// An element whose content is replaced by something that takes time to come.
export class Slot {
  #timer;

  constructor(element) {
    this.element = element;
  }

  // Unless it is kept, what is there belongs to another question and soon goes.
  wait({ keep = false } = {}) {
    clearTimeout(this.#timer);
    this.element.ariaBusy = "true";
    if (!keep) this.#timer = setTimeout(() => this.element.replaceChildren(), STALE_MS);
  }

  show(content) {
    clearTimeout(this.#timer);
    this.element.ariaBusy = "false";
    this.element.replaceChildren(...[content].flat().filter(Boolean));
  }
}

// A titled panel that shows the answer to one request at a time.
export class Card {
  #request = null;
  #turn = 0;
  #curl;
  #body = new Slot(html("div", { class: "body" }));

  constructor(title, ...controls) {
    this.#curl = curlButton(title, () => this.#request);
    this.#curl.hidden = true;
    const header = html("header", {}, html("h2", { tabindex: -1 }, title), this.#curl);
    this.element = html("section", { class: "card", "aria-label": title }, header, controls, this.#body.element);
  }

  // Shows what `render` makes of the answer, unless the card has moved on by then. `kept` stays in view meanwhile.
  load(request, render, kept) {
    return this.#run(request, () => send(request), render, kept);
  }

  // The same for work that is not one request.
  prepare(work, render) {
    return this.#run(null, work, render);
  }

  show(content) {
    this.#begin(null);
    this.#body.show(content);
  }

  #begin(request) {
    this.#request = request;
    this.#curl.hidden = !request;
    return ++this.#turn;
  }

  async #run(request, work, render, kept) {
    const turn = this.#begin(request);
    const { element } = this.#body;
    const pressed = element.contains(document.activeElement) ? document.activeElement : null;
    this.#body.wait({ keep: Boolean(kept) });
    const retry = () => this.#run(request, work, render, kept);
    const draw = await work().then(
      (answer) => () => render(answer),
      (error) => () => [kept, failure(error, retry)],
    );
    if (turn !== this.#turn) return;
    const content = draw();
    // Rendering may itself have asked the card something else.
    if (turn !== this.#turn) return;
    this.#body.show(content);
    // The button that was pressed is gone: a keyboard user must not be thrown to the page's top.
    if (pressed && document.activeElement === document.body) {
      const next = element.querySelector(`[data-follows="${pressed.name}"]:not(:disabled)`);
      (next ?? element.querySelector("button:enabled") ?? this.element.querySelector("h2")).focus({ preventScroll: true });
    }
  }
}
