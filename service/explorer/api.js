// A request is plain data, `{ url, body }`, so that the one that is sent is the one copied as curl.

const ROOT = new URL("..", import.meta.url);
const KEY_NAME = `mckgc-key ${ROOT}`;
const PATIENCE_SECONDS = 15;
// The first description of a new entity makes the service load an encoder.
const ENCODING_PATIENCE_SECONDS = 60;
let keyPrompt = null;

export function get(path, parameters = {}) {
  const url = new URL(path, ROOT);
  url.search = new URLSearchParams(parameters);
  return { url };
}

export function post(path, fields, subject) {
  const seconds = subject.description ? ENCODING_PATIENCE_SECONDS : PATIENCE_SECONDS;
  return { url: new URL(path, ROOT), body: JSON.stringify(fields), seconds };
}

export function apiKey() {
  return sessionStorage.getItem(KEY_NAME);
}

// Resolves to the service's answer, or fails with a message that is fit to show.
export async function send(request) {
  const key = apiKey();
  const { status, answer } = await exchange(request, key);
  if (status === 200 && answer?.model) return answer;
  if (answer?.error?.code === "unauthorized") {
    if (key !== apiKey() || (await askForKey())) return send(request);
    throw new Error("This service needs an API key. Try again to enter one.");
  }
  throw new Error(
    answer?.error?.message ??
      `The reply (status ${status}) is not the service's. A proxy or a sign-in page may be in the way.`,
  );
}

async function exchange({ url, body, seconds = PATIENCE_SECONDS }, key) {
  const headers = { ...(body && { "Content-Type": "application/json" }), ...(key && { "X-API-Key": key }) };
  const patience = new AbortController();
  const timer = setTimeout(() => patience.abort(), 1000 * seconds);
  let response;
  try {
    response = await fetch(url, { method: body ? "POST" : "GET", headers, body, signal: patience.signal });
    return { status: response.status, answer: await response.json() };
  } catch (error) {
    if (patience.signal.aborted) throw new Error(`The service has not answered in ${seconds} seconds.`);
    if (error.name === "SyntaxError") return { status: response.status };
    throw new Error("The service cannot be reached.");
  } finally {
    clearTimeout(timer);
  }
}

// Resolves to whether a key was given. Requests that are refused together share one prompt.
function askForKey() {
  keyPrompt ??= new Promise((resolve) => {
    const dialog = document.getElementById("key-dialog");
    const input = document.getElementById("key");
    document.getElementById("key-refused").hidden = !apiKey();
    dialog.returnValue = "";
    dialog.onclose = () => {
      if (dialog.returnValue) sessionStorage.setItem(KEY_NAME, input.value.trim());
      input.value = "";
      keyPrompt = null;
      resolve(Boolean(dialog.returnValue));
    };
    dialog.showModal();
  });
  return keyPrompt;
}
