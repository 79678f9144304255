const LIMITS = {
  minimum: "at least %",
  maximum: "at most %",
  maxItems: "at most % items",
  maxLength: "at most % characters",
};

let schemas;

/** Descriptions are Markdown, of which they use only `code`. */
const prose = (text = "") =>
  text.split("`").map((part, place) => (place % 2 ? element("code", {}, part) : part));

function resolved({ $ref, ...schema }) {
  return $ref ? { ...schemas[$ref.split("/").at(-1)], ...schema } : schema;
}

function typeOf(given) {
  const schema = resolved(given);
  const { anyOf, items, format, additionalProperties: values } = schema;
  const itemOf = (item) => (item.anyOf?.some(({ type }) => type) ? `[${typeOf(item)}]` : typeOf(item));
  const limits = Object.keys(LIMITS)
    .filter((key) => key in schema)
    .map((key) => LIMITS[key].replace("%", schema[key].toLocaleString("en")));
  const limited = (kind) => (limits.length ? `${kind} (${limits.join(", ")})` : kind);
  if (anyOf) return [...new Set(anyOf.map(typeOf))].join(" or ");
  if (schema.enum) return schema.enum.map((value) => `\`${value}\``).join(" or ");
  if (items) return `${limited("list")} of ${itemOf(items)}`;
  if (values?.type || values?.$ref) return `object, with ${itemOf(values)} values`;
  return limited(format ? `${schema.type} (${format})` : (schema.type ?? "any value"));
}

/** Each field at any depth, by its path: `results[].suggestions[].score`. */
function fieldsOf(given, parent = "", found = new Map()) {
  const { anyOf = [], items, properties = {}, required = [] } = resolved(given);
  for (const choice of anyOf) fieldsOf(choice, parent, found);
  if (items) fieldsOf(items, `${parent}[]`, found);
  for (const [name, schema] of Object.entries(properties)) {
    const path = parent ? `${parent}.${name}` : name;
    found.set(path, { schema, required: required.includes(name) });
    fieldsOf(schema, path, found);
  }
  return found;
}

/** The schema's own example, or else one made of its fields' examples. */
function exampleOf(given) {
  const { examples, anyOf, items, properties } = resolved(given);
  if (examples) return examples[0];
  if (anyOf) return anyOf.map(exampleOf).find((example) => example != null);
  if (items) return exampleOf(items) && [exampleOf(items)];
  const fields = Object.entries(properties ?? {})
    .map(([name, schema]) => [name, exampleOf(schema)])
    .filter(([, example]) => example != null);
  return fields.length ? Object.fromEntries(fields) : undefined;
}

function table(rows) {
  const row = ([head, ...cell]) =>
    element("tr", {}, element("th", { scope: "row" }, ...[head].flat()), element("td", {}, ...cell));
  return element("table", {}, ...rows.map(row));
}

function fieldRows(fields, isSent) {
  return [...fields].map(([path, { schema, required, description }]) => {
    const facts = [typeOf(schema)];
    if (isSent && required) facts.push("required");
    if (isSent && schema.default != null) facts.push(`default \`${JSON.stringify(schema.default)}\``);
    const steps = path.split(/(?<=\.)/);
    const name = steps.pop();
    const parents = steps.flatMap((step) => [step, element("wbr")]);
    return [
      [element("span", { className: "parent" }, ...parents), name],
      ...prose(description ?? resolved(schema).description),
      element("small", {}, ...prose(facts.join(" · "))),
    ];
  });
}

function curl(method, path, { security, requestBody }) {
  const quoted = (word) => `'${word.replaceAll("'", "'\\''")}'`;
  const named = path.replace(/\{(\w+)\}/g, (_, name) => `$${name.toUpperCase()}`);
  const address = new URL(`.${named}`, location.href).href;
  const lines = [`curl ${named === path ? quoted(address) : `"${address}"`}`];
  if (method !== (requestBody ? "POST" : "GET")) lines.push(`-X ${method}`);
  if (security) lines.push(`-H "Authorization: Bearer $TOKEN"`);
  if (requestBody) {
    const [[type, { example, schema = {} }]] = Object.entries(requestBody.content);
    const body = example ?? exampleOf(schema) ?? {};
    lines.push(`-H 'Content-Type: ${type}'`);
    lines.push(`--data-binary ${quoted(typeof body === "string" ? body : JSON.stringify(body))}`);
  }
  return lines.join(" \\\n  ");
}

function copyable(command) {
  const code = element("pre", {}, command);
  const button = element("button", {}, "Copy");
  button.onclick = () => {
    getSelection().selectAllChildren(code);
    // Over plain HTTP, a page from another machine has no `navigator.clipboard`.
    if (document.execCommand("copy")) button.textContent = "Copied";
  };
  return element("figure", {}, code, button);
}

function* request({ parameters = [], requestBody }) {
  const [body] = Object.values(requestBody?.content ?? {});
  const fields = [...parameters.map((field) => [field.name, field]), ...fieldsOf(body?.schema ?? {})];
  if (!fields.length && !requestBody) return;
  yield element("h3", {}, "Request");
  if (requestBody?.description) yield element("p", {}, ...prose(requestBody.description));
  yield table(fieldRows(fields, true));
}

function* responses(operation) {
  const all = Object.entries(operation.responses);
  for (const [status, { description, content = {} }] of all.filter(([status]) => status < 400)) {
    const [type, { schema = {}, example = exampleOf(schema) }] = Object.entries(content)[0] ?? ["", {}];
    yield element("h3", {}, `Response ${status}`);
    yield element("p", {}, ...prose(type ? `${description} It is \`${type}\`.` : description));
    if (example) yield element("pre", {}, typeof example === "string" ? example : JSON.stringify(example, null, 2));
    yield table(fieldRows(fieldsOf(schema), false));
  }
  // FastAPI lists an error of its own for any route with a parameter, even one that takes any string.
  const refusals = all.filter(([status, { description }]) => status >= 400 && description !== "Validation Error");
  if (!refusals.length) return;
  yield element("h3", {}, "Errors");
  yield element("p", {}, ...prose('Each is `{"detail": "The cause, and what to do about it."}`.'));
  yield table(refusals.map(([status, { description }]) => [status, ...prose(description)]));
}

function draw({ info, paths, components }) {
  schemas = components.schemas;
  byId("about").append(...prose(`${info.summary} Version ${info.version}.`));
  const index = [];
  for (const [path, methods] of Object.entries(paths)) {
    for (const [method, operation] of Object.entries(methods)) {
      const [title, id] = [`${method.toUpperCase()} ${path}`, operation.operationId];
      const paragraphs = (operation.description ?? "").split("\n\n");
      index.push([element("a", { href: `#${id}` }, title), ...prose(paragraphs[0])]);
      byId("reference").append(element(
        "section",
        { id, ariaLabel: title },
        element("h2", {}, title),
        ...paragraphs.map((paragraph) => element("p", {}, ...prose(paragraph))),
        copyable(curl(method.toUpperCase(), path, operation)),
        ...request(operation),
        ...responses(operation),
      ));
    }
  }
  byId("routes").append(table(index));
  byId(location.hash.slice(1))?.scrollIntoView();
}

await ask("openapi.json").then(draw, ({ message }) =>
  byId("about").append(element("span", { className: "problem" }, message)));
