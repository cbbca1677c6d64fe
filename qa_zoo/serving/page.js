// Text reaches the page only as text nodes, by `element` and `append`, and never as HTML.

const ANSWERS = 4;
const MARGIN = 1500; // characters shown on each side of an answer in a long passage

const byId = (id) => document.getElementById(id);
const form = byId("form");
const percent = (share) => `${Math.round(100 * share)}%`;
let setup;
let asking;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const note = (...children) => element("p", { className: "note" }, ...children);

function tell(message, isError = false) {
  byId("status").textContent = message;
  byId("status").className = isError ? "error" : "";
}

async function call(path, options) {
  const response = await fetch(path, options).catch(() => {
    throw new Error("The server did not answer. Is qa-zoo serve still running?");
  });
  const body = await response.json();
  if (!response.ok) throw new Error(`The server refused: ${body.error}.`);
  return body;
}

function marked(passage, { start, end }) {
  const characters = Array.from(passage); // the server counts code points, not UTF-16 units
  const part = (from, to) => characters.slice(Math.max(from, 0), to).join("");
  return element(
    "blockquote",
    { tabIndex: 0, dir: "auto" },
    (start > MARGIN ? "… " : "") + part(start - MARGIN, start),
    element("mark", {}, part(start, end)),
    part(end, end + MARGIN) + (end + MARGIN < characters.length ? " …" : ""),
  );
}

function showAnswer(view, answer, context, least) {
  const quote = marked(answer.passage ?? context, answer);
  const isSure = answer.confidence >= least;
  const others = answer.also_in?.length;
  view.replaceChildren(
    element("p", { className: "answer", dir: "auto" }, answer.text),
    note(
      element("meter", { value: answer.confidence, ariaLabel: "Confidence" }),
      `${percent(answer.confidence)} confidence${isSure ? "" : ": only a guess"}`,
    ),
    answer.source ? note(answer.source, others ? ` (and ${others} more)` : "") : "",
    quote,
  );
  quote.scrollTop = quote.querySelector("mark").offsetTop - quote.clientHeight / 2;
}

function showNotFound(view, places) {
  view.replaceChildren(
    element("p", { className: "answer" }, "Not found"),
    note("The text does not seem to say. Try the words that it would use."),
  );
  if (places?.length) {
    const items = places.map((place) => element("li", { className: "note" }, place));
    const summary = element("summary", { className: "note" }, "Where it looked");
    view.append(element("details", {}, summary, element("ul", {}, ...items)));
  }
}

// Fills in one model's card, and returns the result in a few words.
function showResult(card, { answers, looked_in: places }, context) {
  const least = setup.min_confidence;
  const isFound = answers[0]?.confidence >= least;
  const view = element("div", {});
  const buttons = answers.map((answer, number) => {
    const onclick = () => {
      buttons.forEach((button, other) => (button.ariaPressed = other === number));
      showAnswer(view, answer, context, least);
    };
    return element(
      "button",
      { type: "button", onclick, ariaPressed: false },
      element("span", { dir: "auto" }, answer.text),
      element("span", { className: "note" }, percent(answer.confidence)),
    );
  });
  card.append(view);
  if (buttons.length > (isFound ? 1 : 0)) {
    card.append(
      element("h3", {}, isFound ? "Alternatives" : "Weak guesses"),
      element("ul", {}, ...buttons.map((button) => element("li", {}, button))),
    );
  }
  if (isFound) buttons[0].click();
  else showNotFound(view, places);
  card.dataset.state = isFound ? "found" : "not-found";
  return isFound ? answers[0].text : "not found";
}

async function askModel(model, request, signal) {
  const waiting = note(element("progress", { ariaLabel: "Reading" }), "Reading…");
  const card = element("article", {}, element("h2", {}, model), waiting);
  card.dataset.state = "waiting";
  byId("results").append(card);
  try {
    const body = JSON.stringify({ ...request, model });
    const result = await call("v1/ask", { method: "POST", body, signal });
    return `${model}: ${showResult(card, result, request.context)}`;
  } catch (error) {
    card.append(element("p", { className: "error" }, error.message));
    card.dataset.state = "error";
    return `${model}: failed`;
  } finally {
    waiting.remove();
  }
}

async function ask(event) {
  event.preventDefault();
  const pasted = form.source.value === "passage";
  const empty = [...(pasted ? ["passage"] : []), "question"].find((id) => !byId(id).value.trim());
  if (empty) {
    byId(empty).focus();
    return tell(`Give a ${empty} first.`, true);
  }
  asking?.abort();
  const { signal } = (asking = new AbortController());
  const request = { question: byId("question").value, top_k: ANSWERS, min_confidence: 0 };
  if (pasted) request.context = byId("passage").value;
  byId("results").replaceChildren();
  tell("Reading…");
  const outcomes = await Promise.all(setup.models.map((name) => askModel(name, request, signal)));
  if (!signal.aborted) tell(outcomes.join(" · "));
}

function useSource(source) {
  form.source.value = source;
  byId("pasting").hidden = source !== "passage";
}

function exampleButton({ name, question, passage }) {
  const onclick = () => {
    useSource("passage");
    byId("passage").value = passage;
    byId("question").value = question;
    form.requestSubmit();
  };
  return element("button", { type: "button", onclick }, name);
}

form.onsubmit = (event) => event.preventDefault(); // until the models' names have come
try {
  setup = await call("setup.json");
  form.onsubmit = ask;
  byId("sources").onchange = () => useSource(form.source.value);
  byId("passage").onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  };
  byId("examples").append(...setup.examples.map(exampleButton));
  if (setup.documents) {
    byId("sources").hidden = false;
    useSource("documents");
  }
} catch (error) {
  tell(error.message, true);
}
