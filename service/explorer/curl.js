import { apiKey } from "./api.js";

// Linux refuses an argument over 128 KiB, which a picture in base64 may pass.
const LONGEST_ARGUMENT = 30_000;

function quote(text) {
  return `'${text.replaceAll("'", "'\\''")}'`;
}

function command({ url, body }) {
  const parts = [`curl ${quote(url.href)}`];
  // Commands get pasted into chats and tickets, so the key itself stays out.
  if (apiKey()) parts.push('-H "X-API-Key: $API_KEY"');
  if (body) {
    parts.push("-H 'Content-Type: application/json'");
    parts.push(body.length > LONGEST_ARGUMENT ? `-d @- <<'JSON'\n${body}\nJSON` : `-d ${quote(body)}`);
  }
  return parts.join(" \\\n  ");
}

export async function copyAsCurl(request) {
  const text = document.getElementById("curl");
  const status = document.getElementById("curl-status");
  const keyHint = apiKey() ? " Set API_KEY before you run it." : "";
  text.textContent = command(request);
  status.textContent = "";
  document.getElementById("curl-dialog").showModal();
  try {
    await navigator.clipboard.writeText(text.textContent);
    status.textContent = `Copied to the clipboard.${keyHint}`;
  } catch {
    // Browsers keep the clipboard from pages on plain HTTP, except on localhost.
    getSelection().selectAllChildren(text);
    status.textContent = `Selected, ready to copy.${keyHint}`;
  }
}
