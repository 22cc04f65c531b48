// What all parts of the page need to show something.

import { KeyError } from "./api.js";

export const $ = (id) => document.getElementById(id);

// Use this for whatever changes while the user may be typing. Setting textContent removes a node, and then Chromium
// ends the step that Undo takes back.
export function setText(element, text) {
  const node = element.firstChild ?? element.appendChild(new Text());
  if (node.data !== text) node.data = text;
}

// A note is hidden while it has no text.
export function setNote(id, text) {
  setText($(id), text);
  $(id).hidden = !text;
}

export function report(text, failed = false, line = $("status")) {
  setText(line, text);
  line.className = failed ? "error" : "";
}

// Reports in the dialog while that covers the page.
export function reportInFront(text, failed = false) {
  report(text, failed, $("clone-dialog").open ? $("clone-status") : $("status"));
}

export function reportError(error) {
  if (error instanceof KeyError) {
    if ($("clone-dialog").open) $("clone-dialog").prepend($("key-form"));
    $("key-form").hidden = false;
    $("key").focus();
  }
  reportInFront(error.message, true);
}
