const PATIENCE_MS = 30_000;

const byId = (id) => document.getElementById(id);

/** Strings among the children stay text. */
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** A request that failed, with its cause in words. */
class Failure extends Error {
  constructor(message, needsToken = false) {
    super(message);
    this.needsToken = needsToken;
  }
}

/** tagdrift's answer as an object. It throws a `Failure` for anything else. */
async function ask(path, { body, token } = {}) {
  const request = { headers: {}, signal: AbortSignal.timeout(PATIENCE_MS) };
  if (token) request.headers.Authorization = `Bearer ${checked(token)}`;
  if (body) {
    request.headers["Content-Type"] = "application/json";
    Object.assign(request, { method: "POST", body: JSON.stringify(body) });
  }
  const response = await fetch(path, request).catch(({ name }) => {
    if (name === "TimeoutError") throw new Failure("The server is taking too long to answer.");
    throw new Failure("The server cannot be reached. Check the network, and that it is running.");
  });
  const answer = await response.json().catch(() => null);
  if (response.ok && answer) return answer;
  if (typeof answer?.detail !== "string") throw new Failure(blamingTheProxy(response));
  if (response.status !== 401) throw new Failure(answer.detail);
  throw new Failure(token ? "That token is wrong." : "This server needs its token.", true);
}

/** The browser would refuse to send such a header, with the error of a lost connection. */
function checked(token) {
  const stray = /[^!-~]/u.exec(token);
  if (!stray) return token;
  const code = stray[0].codePointAt(0).toString(16).toUpperCase().padStart(4, "0");
  const cause = `Character ${stray.index + 1} of the token is U+${code}, which no token has.`;
  throw new Failure(`${cause} Paste it again without that.`, true);
}

/** All of tagdrift's own refusals are JSON with a `detail`, but for a crash. */
function blamingTheProxy({ ok, status }) {
  if (ok) return "Something in front of tagdrift sent a page instead. Reload, and sign in if asked.";
  if (status === 500) return "The server failed, with status 500. Its log says why.";
  const cause = `A proxy in front of tagdrift answered ${status}.`;
  return status > 500 ? `${cause} tagdrift may be down or starting.` : cause;
}
