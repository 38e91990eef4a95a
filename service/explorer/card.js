import { send } from "./api.js";
import { copyAsCurl } from "./curl.js";
import { html } from "./dom.js";

export function failure(error, retry) {
  return html(
    "div",
    { class: "actions", role: "alert" },
    html("p", { class: "error" }, error.message),
    html("button", { onclick: retry }, "Try again"),
  );
}

export function curlButton(subject, currentRequest) {
  const onclick = () => copyAsCurl(currentRequest());
  return html("button", { class: "curl", "aria-label": `Copy as curl: ${subject}`, onclick }, "curl");
}

// A titled panel that shows the answer to one request at a time.
export class Card {
  #request = null;
  #curl;
  #body = html("div", { class: "body" });

  constructor(title, ...controls) {
    this.#curl = curlButton(title, () => this.#request);
    this.#curl.hidden = true;
    const header = html("header", {}, html("h2", {}, title), this.#curl);
    this.element = html("section", { class: "card", "aria-label": title }, header, controls, this.#body);
  }

  // Resolves to the answer, or to nothing when it failed or a later request has taken its place.
  async load(request, render) {
    this.#request = request;
    this.#curl.hidden = false;
    this.#body.ariaBusy = "true";
    let answer, content;
    try {
      answer = await send(request);
    } catch (error) {
      content = failure(error, () => this.load(request, render));
    }
    if (request !== this.#request) return undefined;
    this.show(content ?? render(answer));
    return answer;
  }

  show(content) {
    const hadFocus = this.#body.contains(document.activeElement);
    const focusedName = document.activeElement?.name;
    this.#body.ariaBusy = "false";
    this.#body.replaceChildren(...[content].flat().filter(Boolean));
    // Paging replaces the button that was pressed: a keyboard user must not be thrown to the page's top.
    if (hadFocus) (this.#body.querySelector(`button[name="${focusedName}"]:enabled`) ?? this.#curl).focus();
  }
}
