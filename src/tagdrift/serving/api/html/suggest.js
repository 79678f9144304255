const [token, author, text, answer, status, action, list, keys] =
  ["token", "author", "text", "answer", "status", "action", "hashtags", "keys"].map(byId);

const PAUSE_MS = { completing: 30, writing: 200 };
const LONGEST_PREFIX = 200;
const LETTER = String.raw`[\p{L}\p{M}\p{Nd}_\u200c\u200d·・]`;
// As on X, a sign starts no hashtag inside a word, an entity or a link.
const BEFORE_CURSOR = new RegExp(`(?<![\\p{L}\\p{Nd}_&#]|://\\S*)[#＃](${LETTER}*)$`, "u");
const AFTER_CURSOR = new RegExp(`^${LETTER}*`, "u");
const percent = new Intl.NumberFormat("en", { style: "percent" });

let shown = { suggestions: [], typed: null };
let rule = "x"; // how the workspace writes a hashtag; "labels" are no part of a text
let selected = -1;
let closedAt = -1; // the start of the hashtag whose completion Escape closed
let asked; // the latest request and token, as JSON
let turn = 0;
let pause;

const withSign = (hashtag) => ({ weibo: `#${hashtag}#`, labels: hashtag })[rule] ?? `#${hashtag}`;

/** The hashtag that is being typed at the cursor: where it lies, and its letters so far. */
function typedHashtag() {
  const { value, selectionStart: cursor, selectionEnd } = text;
  const found = BEFORE_CURSOR.exec(value.slice(Math.max(0, cursor - LONGEST_PREFIX), cursor));
  const start = found && cursor - found[0].length;
  if (start !== closedAt) closedAt = -1;
  if (!found || rule === "labels" || cursor !== selectionEnd || start === closedAt) return null;
  return { start, end: cursor + AFTER_CURSOR.exec(value.slice(cursor))[0].length, prefix: found[1] };
}

/** With nothing written it still asks, to learn whether a token is needed. */
function requestFor(typed) {
  const { value } = text;
  if (!value.trim()) return { texts: [] };
  return {
    texts: [typed ? value.slice(0, typed.start) + value.slice(typed.end) : value],
    authors: [author.value.trim() || null],
    prefixes: [typed?.prefix ?? null],
  };
}

function onChange() {
  const typed = typedHashtag();
  const request = requestFor(typed);
  const wanted = JSON.stringify([request, token.value]);
  if (wanted !== asked) update(request, typed);
  asked = wanted;
}

function update(request, typed) {
  const mine = ++turn;
  answer.ariaBusy = true;
  if (!shown.suggestions.length) say(request.texts.length ? "Looking" : "");
  clearTimeout(pause);
  pause = setTimeout(async () => {
    try {
      const { results, hashtag_rule } = await ask("suggest", { body: request, token: token.value.trim() });
      if (mine !== turn) return;
      rule = hashtag_rule;
      if (rule === "labels") text.placeholder = "Write a text to see its labels.";
      show(results[0]?.suggestions ?? [], typed);
      describe(request, typed);
      if (!request.texts.length || !byId("health").textContent) showHealth();
    } catch (failure) {
      if (mine !== turn) return;
      show([], null);
      say(failure.message, !failure.needsToken && ["Try again", () => update(request, typed)]);
      status.className = "problem";
      if (failure.needsToken) byId("locked").hidden = false;
    }
  }, typed ? PAUSE_MS.completing : PAUSE_MS.writing);
}

function show(suggestions, typed) {
  shown = { suggestions, typed };
  answer.ariaBusy = false;
  list.replaceChildren(...suggestions.map(option));
  list.hidden = !suggestions.length;
  keys.hidden = list.hidden || rule === "labels";
  keys.textContent = typed
    ? "↑ ↓ choose · Enter or Tab completes · Esc keeps what you typed"
    : "Click one to add it, or press Tab, choose with ↑ ↓, and press Enter";
  select(typed || document.activeElement === list ? 0 : -1);
}

function option({ hashtag, score, reason, authors }, place) {
  const users = authors ? `${authors.toLocaleString("en")} recent author${authors > 1 ? "s" : ""}` : "";
  // One who is completing a hashtag has it in mind already, so its chance tells them nothing.
  const chance = shown.typed ? "" : score < 0.01 ? "<1%" : percent.format(score);
  return element(
    "li",
    { id: `hashtag-${place}`, role: "option", onclick: () => insert(hashtag) },
    element("div", {}, element("bdi", {}, withSign(hashtag)), element("small", { className: "score" }, chance)),
    element("div", {}, element("small", {}, reason), element("small", { className: "authors" }, users)),
  );
}

function describe(request, typed) {
  const isGuessing = request.min_score === 0;
  const guess = () => update({ ...request, min_score: 0 }, typed);
  const isFound = shown.suggestions.length > 0;
  if (!request.texts.length) say("");
  else if (typed && isFound) say(typed.prefix ? `Completing #${typed.prefix}` : "Likely hashtags");
  else if (typed) say(`No known hashtag matches #${typed.prefix}. Keep typing to start a new one.`);
  else if (isFound) say(isGuessing ? "Guesses, of which none fits well" : "Suggestions");
  else if (isGuessing) say("Add some words besides hashtags and links.");
  else if (/(^|\s)[#＃]\p{L}/u.test(text.value)) say("Nothing else fits this post.", ["Guess anyway", guess]);
  else say("Nothing fits this post.", ["Guess anyway", guess]);
}

/** `offer` is a button's label and what it does. */
function say(message, offer) {
  status.className = "";
  if (status.textContent !== message) status.textContent = message; // or it is read out again
  if (document.activeElement === action) text.focus();
  action.hidden = !offer;
  if (offer) [action.textContent, action.onclick] = offer;
}

async function showHealth() {
  const { weeks, stale, problem } = await ask("health", { token: token.value.trim() }).catch(() => ({}));
  const from = weeks?.length && `From the posts of ${[...new Set([weeks[0], weeks.at(-1)])].join(" to ")}.`;
  byId("health").textContent = [from, stale && "Later weeks are missing.", problem].filter(Boolean).join(" ");
}

function select(place) {
  selected = place < shown.suggestions.length ? place : -1;
  [...list.children].forEach((item, index) => (item.ariaSelected = index === selected));
  text.ariaActiveDescendantElement = list.ariaActiveDescendantElement = list.children[selected] ?? null;
}

/** In place of the hashtag that is being typed, or else at the end of the post. */
function insert(hashtag) {
  if (rule === "labels") return;
  const { value } = text;
  const { start, end } = typedHashtag() ?? { start: value.length, end: value.length };
  const before = start === end && /\S$/.test(value) ? " " : "";
  const following = value.slice(end, end + 1);
  text.focus();
  text.setSelectionRange(start, following === " " ? end + 1 : end);
  // Unlike setting the value, this can be undone.
  document.execCommand("insertText", false, `${before}${withSign(hashtag)}${/[.,;:!?)]/.test(following) ? "" : " "}`);
  closeCompletion(shown.typed ? [] : shown.suggestions.filter((other) => other.hashtag !== hashtag));
}

/** `meanwhile` is shown until the post's own suggestions come. */
function closeCompletion(meanwhile = []) {
  closedAt = typedHashtag()?.start ?? -1;
  show(meanwhile, null);
  asked = undefined;
  onChange();
}

const folded = (letters) => letters.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

/** A fast typist's Enter must not take what was offered for fewer letters. */
function isCurrent(hashtag, typed) {
  if (!shown.typed) return false;
  return shown.typed.prefix === typed.prefix || folded(hashtag).includes(folded(typed.prefix));
}

function onKey(event) {
  const typed = typedHashtag();
  const isInList = event.currentTarget === list;
  const isPlain = !(event.isComposing || event.shiftKey || event.ctrlKey || event.altKey || event.metaKey);
  if (!isPlain || !(typed || isInList)) return;
  const count = shown.suggestions.length;
  const hashtag = shown.suggestions[selected]?.hashtag;
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.key === "Escape") isInList ? text.focus() : closeCompletion();
  else if (!hashtag || !(isInList || isCurrent(hashtag, typed))) return;
  else if (step) select((selected + step + count) % count);
  else if (["Enter", isInList ? " " : "Tab"].includes(event.key)) insert(hashtag);
  else return;
  event.preventDefault();
}

function saveDraft() {
  const draft = [token.value, author.value, text.value, text.selectionStart];
  sessionStorage.setItem("draft", JSON.stringify(draft));
}

function restoreDraft() {
  const draft = JSON.parse(sessionStorage.getItem("draft")) ?? ["", "", "", 0];
  [token.value, author.value, text.value, text.selectionStart] = draft;
  text.selectionEnd = text.selectionStart;
  byId("locked").hidden = !token.value;
}

text.addEventListener("keydown", onKey);
list.addEventListener("keydown", onKey);
list.addEventListener("focus", () => select(Math.max(selected, 0)));
list.addEventListener("blur", () => select(shown.typed ? selected : -1));
list.addEventListener("mousedown", (event) => event.preventDefault()); // a phone keeps its keyboard
document.addEventListener("input", onChange);
document.addEventListener("selectionchange", onChange);
window.addEventListener("pagehide", saveDraft);
onChange();
restoreDraft(); // last, as a browser may forbid storage
onChange();
