// The API reference: Swagger UI, with a player for the audio of a reply.

import { asHeaderValue } from "./api.js";

const HEADERLESS = /^audio\/pcm/i; // which no browser plays

// Swagger UI's own player would fetch the route again, by GET and with no body.
function withAudio(Original, { React: { createElement, useEffect, useMemo } }) {
  function AudioReply({ content, contentType }) {
    const url = useMemo(() => URL.createObjectURL(content), [content]);
    useEffect(() => () => URL.revokeObjectURL(url), [url]);
    return createElement(
      "div",
      null,
      createElement("h5", null, "Response body"),
      !HEADERLESS.test(contentType) && createElement("audio", { controls: true, src: url }),
      createElement("p", null, createElement("a", { href: url, download: "speech" }, "Download file")),
    );
  }
  return (props) => createElement(/^audio\//.test(props.contentType) ? AudioReply : Original, props);
}

SwaggerUIBundle({
  url: "openapi.json",
  dom_id: "#reference",
  deepLinking: true,
  validatorUrl: null, // which is a service on the internet
  plugins: [() => ({ wrapComponents: { responseBody: withAudio } })],
  showMutatedRequest: false, // in its curl command, the key stays as it was typed
  requestInterceptor(request) {
    if (request.headers.Authorization) request.headers.Authorization = asHeaderValue(request.headers.Authorization);
    return request;
  },
});
