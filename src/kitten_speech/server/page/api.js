// Calls to the server. Every failure becomes an Error whose message says what happened and what to do.

const NO_ANSWER = "The server does not answer. Check that kitten-speech serve is still running, then try again.";
const BROKE_OFF = "The connection to the server broke off. Check that kitten-speech serve is still running, then try again.";
const NO_KEY = "This server needs its API key. Enter it above.";
const WRONG_KEY = "The server refused this API key. Enter the one that it was started with.";
const MAX_ARGUMENT_CHARS = 30_000; // Linux allows 128 KiB for one argument of a command

export class KeyError extends Error {}

let key = "";

export function setKey(value) {
  key = value.trim();
}

export function hasKey() {
  return key !== "";
}

// The server compares UTF-8, and a browser sends each character of a header as one byte.
export function asHeaderValue(text) {
  return String.fromCharCode(...new TextEncoder().encode(text));
}

export async function call(route, options = {}) {
  if (/[\0-\x1f\x7f]/.test(key)) throw new KeyError(WRONG_KEY); // which no header can hold
  let response;
  try {
    response = await fetch(route, { ...options, headers: key ? { Authorization: asHeaderValue(`Bearer ${key}`) } : {} });
  } catch {
    throw new Error(NO_ANSWER);
  }
  if (response.status === 401) throw new KeyError(key ? WRONG_KEY : NO_KEY);
  if (!response.ok) {
    const body = await response.json().catch(() => null); // a proxy answers in its own way
    if (!body?.error?.message) throw new Error(`${NO_ANSWER} (Status ${response.status}.)`);
    throw new Error(asSentence(body.error.message));
  }
  return response;
}

export async function getJson(route) {
  return (await call(route)).json();
}

// The events of a reply with stream_format "sse", up to and including the one that says it is done.
export async function* eventsOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinishedLine = "";
  for (;;) {
    const { done, value } = await reader.read().catch(() => ({ done: true }));
    if (done) throw new Error(BROKE_OFF);
    const lines = (unfinishedLine + value).split("\n");
    unfinishedLine = lines.pop();
    for (const line of lines.filter((each) => each.startsWith("data: "))) {
      const event = JSON.parse(line.slice("data: ".length));
      if (event.type === "error") throw new Error(asSentence(event.error.message));
      yield event;
      if (event.type === "speech.audio.done") return;
    }
  }
}

// `seed` is a string of digits, or empty. It may be larger than a JavaScript number holds.
export function requestBody(fields, seed) {
  const body = JSON.stringify(fields);
  return seed ? `${body.slice(0, -1)},"seed":${BigInt(seed)}}` : body;
}

// The key itself is left out, since such commands get pasted into chats.
export function curlCommand(route, body, fileName) {
  const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  return [
    `curl --fail-with-body ${quoted(new URL(route, location.href).href)}`,
    ...(key ? ['-H "Authorization: Bearer ${KITTEN_SPEECH_API_KEY:?set it to the API key}"'] : []),
    "-H 'Content-Type: application/json'",
    `-o ${quoted(fileName)}`,
    body.length > MAX_ARGUMENT_CHARS ? `-d @- <<'JSON'\n${body}\nJSON` : `-d ${quoted(body)}`,
  ].join(" \\\n  ");
}

function asSentence(message) {
  return message.replace(/^(the|this|that|an?|input|unknown|cannot|there) /, (word) => word[0].toUpperCase() + word.slice(1));
}
