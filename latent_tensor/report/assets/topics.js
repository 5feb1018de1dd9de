// The topic report: words by relevance, examples, and the search for words.

const { words, overall } = DATA;
const slider = byId("relevance"), keys = words.map(folded);

// A topic's first words by λ·log p + (1 − λ)·log(p / overall), as [word, p].
function ranked(topic, weight) {
  const score = ([word, p]) => Math.log(p) - (1 - weight) * Math.log(overall[word]);
  return DATA.candidates[topic]
    .map((word, i) => [word, DATA.probabilities[topic][i]])
    .filter(([, p]) => p > 0)
    .sort((a, b) => score(b) - score(a) || b[1] - a[1])
    .slice(0, DATA.nShown);
}

const items = range(COUNT).map((i) => {
  const first = ranked(i, +slider.defaultValue).map(([word]) => words[word]), name = DATA.names[i];
  return {
    title: name || first.slice(0, 3).join(" · "),
    lines: name ? [name] : first.slice(0, 3),
    detail: first.slice(name ? 0 : 3, 10).join(", "),
    size: percent(DATA.share[i]),
    sizeInWords: `${percent(DATA.share[i])} of the text`,
    flag: DATA.flags[i],
    related: DATA.neighbours[i],
    figures: [
      [percent(DATA.share[i]), "of the text", "The topic's share of all tokens."],
      [fixed(DATA.coherence[i]), "coherence", "How much its top words occur together: NPMI, from −1 to 1."],
      [fixed(DATA.exclusivity[i]), "exclusivity", "How far its top words are its own, from 0 to 1."],
    ],
  };
});
let matches = new Set();

function search(query) {
  matches = new Set(query ? matching(keys, query) : []);
  const uses = new Map();
  for (const word of [...matches].sort((a, b) => overall[b] - overall[a])) {
    const users = DATA.users[word];
    for (let i = 0; i < users.length; i += 2) {
      if (!uses.has(users[i])) uses.set(users[i], { mass: 0, parts: [] });
      const use = uses.get(users[i]);
      use.mass += overall[word] * users[i + 1];
      use.parts.push(matches.size > 1 ? words[word] : `${users[i + 1]}% of the uses of ${words[word]}`);
    }
  }
  const named = range(COUNT).filter((i) => folded(DATA.names[i]).includes(query));
  const hits = new Map([
    ...named.map((i) => [i, items[i].detail]),
    ...[...uses].sort((a, b) => b[1].mass - a[1].mass).map(([i, { parts }]) => [i, parts.slice(0, 8).join(", ")]),
  ]);
  const scope = words.length < DATA.nWords ? ` among ${whole(words.length)} of the words` : "";
  return { hits, summary: hits.size ? `Most used in ${counted(hits.size, "topic")}` : `Nothing found${scope}` };
}

function showWords() {
  const topic = shell.chosen, shown = ranked(topic, +slider.value);
  // A very common word's grey bar fades out, or it would dwarf the topic's own.
  const mostOwn = largest(shown.map(([, p]) => p)) * DATA.share[topic];
  const most = Math.min(largest(shown.map(([word]) => overall[word])), 1.7 * mostOwn);
  const bar = (mass, kind) => html("i", { class: kind, style: { width: `${Math.min(100 * mass / most, 100)}%` } });
  byId("weight").textContent = `λ = ${fixed(+slider.value)}`;
  byId("words").replaceChildren(...shown.map(([word, p]) => {
    const own = p * DATA.share[topic];
    return html("button", {
      class: matches.has(word) ? "word match" : "word",
      onclick: () => searchFor(matches.size === 1 && matches.has(word) ? "" : words[word]),
      tip: () => [words[word], `${percent(p)} of this topic`, `${percent(Math.min(own / overall[word], 1))} of its uses are here`],
    },
      html("span", { class: "cut" }, words[word]),
      html("span", { class: "bar" }, bar(overall[word], overall[word] > most ? "beyond" : ""), bar(own, "own")),
      html("span", { class: "amount" }, whole(own * DATA.tokens)));
  }));
}

function showExamples() {
  const marked = new Set(ranked(shell.chosen, +slider.value).flatMap(([word]) => keys[word].split(" ")));
  const highlighted = (text) => text.split(/([\p{L}\p{M}\p{N}]+)/u).map((part) =>
    (part && marked.has(folded(part)) ? html("mark", {}, part) : part));
  const articles = DATA.examples[shell.chosen].map(([label, share, text]) =>
    html("article", {},
      html("div", { class: "title" },
        html("span", { class: "cut" }, `Document ${label}`),
        html("b", {}, `${Math.round(100 * share)}% this topic`)),
      html("p", { dir: "auto" }, highlighted(text))));
  byId("examples").replaceChildren(...(articles.length ? articles : ["No document has any of the model's words."]));
}

slider.oninput = () => {
  showWords();
  if (DATA.examples) showExamples();
};

function show(topic) {
  slider.oninput();
  if (DATA.groups) drawGroups(topic);
  if (DATA.trend) drawTrend(topic);
}

startShell({ items, relatedLabel: "Most like", search, show });
onWidth(document.querySelector("main"), () => show(shell.chosen));
