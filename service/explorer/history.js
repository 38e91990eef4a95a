// The address holds what a link should share. The rest of a view, such as its scroll position and a form's
// contents, is remembered for each entry of the browser's history.

const STORAGE_NAME = `mckgc-history ${location.pathname}`;
const ENTRIES_KEPT = 50;

const memories = new Map(JSON.parse(sessionStorage.getItem(STORAGE_NAME)));
let current = null;
let onVisit;

// One showing of a page. Once another has begun, it can no longer change the address.
class Visit {
  #scrollHold = new AbortController();

  constructor() {
    this.address = new URLSearchParams(location.hash.slice(1));
    this.#enter({});
  }

  #enter(memory) {
    this.entry = history.state?.entry ?? `${Date.now()} ${Math.random()}`;
    if (!history.state?.entry) history.replaceState({ entry: this.entry }, "");
    this.memory = memories.get(this.entry) ?? memory;
    memories.delete(this.entry);
    memories.set(this.entry, this.memory);
  }

  get isCurrent() {
    return this === current;
  }

  // Changes the address of this entry. A parameter takes a value or a list, and null removes it.
  replace(parameters) {
    if (this.isCurrent) history.replaceState(history.state, "", this.#change(parameters));
  }

  // The same, as a step that Back undoes.
  push(parameters) {
    if (!this.isCurrent) return;
    this.rememberScroll();
    history.pushState(null, "", this.#change(parameters));
    this.#enter({ ...this.memory });
  }

  #change(parameters) {
    for (const [name, values] of Object.entries(parameters)) {
      this.address.delete(name);
      for (const value of [values ?? []].flat()) this.address.append(name, value);
    }
    return `#${this.address}`;
  }

  // A page grows as its answers arrive, so the position is held until the user takes over.
  restoreScroll(element) {
    const position = this.memory.scroll ?? 0;
    const { signal } = this.#scrollHold;
    this.isShown = true;
    scrollTo(0, position);
    if (!position) return this.#scrollHold.abort();
    const observer = new ResizeObserver(() => scrollTo(0, position));
    observer.observe(element);
    signal.onabort = () => observer.disconnect();
    for (const type of ["keydown", "pointerdown", "wheel"]) {
      addEventListener(type, () => this.#scrollHold.abort(), { signal, passive: true });
    }
  }

  rememberScroll() {
    const isStillGrowing = !this.#scrollHold.signal.aborted && scrollY < this.memory.scroll;
    if (this.isShown && !isStillGrowing) this.memory.scroll = scrollY;
    this.#scrollHold.abort();
  }
}

export function revisit() {
  current?.rememberScroll();
  current = new Visit();
  onVisit(current);
}

export function go(fragment) {
  history.pushState(null, "", fragment);
  revisit();
}

function followLink(event) {
  const fragment = event.target.closest("a")?.getAttribute("href");
  if (!fragment?.startsWith("#") || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  // Left to the browser, a link to `#` would scroll to the top before the position is remembered.
  event.preventDefault();
  go(fragment);
}

function store() {
  current.rememberScroll();
  for (const kept of [ENTRIES_KEPT, 1]) {
    try {
      return sessionStorage.setItem(STORAGE_NAME, JSON.stringify([...memories].slice(-kept)));
    } catch {
      // Pictures can fill the storage, and then the present entry matters most.
    }
  }
}

// Calls `show` with a visit now, and whenever the user goes to another address or entry.
export function watchHistory(show) {
  onVisit = show;
  history.scrollRestoration = "manual";
  addEventListener("popstate", revisit);
  addEventListener("click", followLink);
  addEventListener("pagehide", store);
  revisit();
}
