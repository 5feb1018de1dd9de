// The community report: members, bridges and the search for nodes.

const { nodes, members } = DATA;
const PAGE = 100;
const keys = nodes.map(folded);
const sharesOf = (node) =>
  range(DATA.shares[node].length / 2).map((i) => DATA.shares[node].slice(2 * i, 2 * i + 2));
const namesOf = (group) => group.map((node) => nodes[node]).join(", ");
// Ids that are mere numbers would make poor names.
const named = nodes.some((node) => !/^-?\d+$/.test(node));
// A hub is central in many communities, and should name only its main one.
const leaders = members.map((group, i) => {
  const first = group.slice(0, 30), isMain = (node) => DATA.shares[node][0] === i;
  return [...first.filter(isMain), ...first.filter((node) => !isMain(node))].slice(0, 8);
});
const items = leaders.map((group, i) => ({
  title: named ? namesOf(group.slice(0, 2)) : `Community ${i}`,
  lines: named ? group.map((node) => nodes[node]) : [],
  detail: namesOf(group.slice(named ? 2 : 0)),
  size: whole(DATA.sizes[i]),
  sizeInWords: counted(DATA.sizes[i], "member"),
  related: DATA.neighbours[i],
  figures: [
    [whole(DATA.sizes[i]), "members", `It is the main community of ${whole(DATA.main[i])}.`],
    [fixed(DATA.conductance[i]), "conductance", "The share of its links that leave it. Lower is tighter."],
    [`${decimal(DATA.inside[i])}×`, "chance inside", "Links among its members, as a multiple of chance."],
  ],
}));
const drawHeatmap = makeHeatmap(items);
let matches = new Set();

function nodeRow(node) {
  const parts = sharesOf(node).map(([community, share]) =>
    html("button", {
      paint: community,
      tabindex: -1,
      style: { width: `${share}%` },
      tip: () => [nodes[node], `${share}% in ${community} · ${items[community].title}`],
      onclick: () => shell.select(community),
    }, share >= 12 ? String(community) : ""));
  return html("div", { class: matches.has(node) ? "node match" : "node" },
    html("span", { class: "cut", title: nodes[node] }, nodes[node]),
    html("span", { class: "stack" }, parts));
}

function listNodes(box, group, whenEmpty) {
  function extend(start) {
    box.append(...group.slice(start, start + PAGE).map(nodeRow));
    if (start + PAGE >= group.length) return;
    const onclick = (event) => (event.target.remove(), extend(start + PAGE));
    box.append(html("button", { class: "more", onclick }, "Show more"));
  }
  box.replaceChildren(group.length ? "" : html("p", { class: "empty" }, whenEmpty));
  box.scrollTop = 0;
  extend(0);
}

function showBridges() {
  const joins = (node) => sharesOf(node).slice(0, 2).some(([community]) => community === shell.chosen);
  const all = byId("all-bridges").checked;
  listNodes(byId("bridges"), all ? DATA.bridges : DATA.bridges.filter(joins),
    all ? "No node is in two communities." : "None of the strongest bridges is in this community.");
}

// Each community's matches: its listed members, and bridges that are listed only as such.
let found = new Map();

function search(query) {
  matches = new Set(query ? matching(keys, query) : []);
  found = new Map();
  const add = (community, node) => found.set(community, (found.get(community) ?? new Set()).add(node));
  for (const node of matches) add(DATA.shares[node][0], node);
  members.forEach((group, i) => group.forEach((node) => matches.has(node) && add(i, node)));
  const ranked = [...found].sort((a, b) => b[1].size - a[1].size);
  const scope = nodes.length < DATA.nNodes ? ` among the ${whole(nodes.length)} most central` : "";
  return {
    hits: new Map(ranked.map(([i, group]) => [i, namesOf([...group].slice(0, 6))])),
    summary: `${counted(matches.size, "node")} found${scope}`,
  };
}

function show(i) {
  const complete = members[i].length === DATA.sizes[i];
  byId("members-caption").textContent =
    complete ? "Members, the most central first" : `The ${whole(members[i].length)} most central members`;
  listNodes(byId("members"), [...new Set([...(found.get(i) ?? []), ...members[i]])], "");
  showBridges();
  drawHeatmap();
}

byId("all-bridges").onchange = showBridges;
startShell({ items, relatedLabel: "Closest to", search, show });
