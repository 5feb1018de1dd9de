// What both reports share: the list, the search box, the heading and the selection.
//
// A report gives:
//   items:   for each component {title, detail, size, sizeInWords, flag, figures, related}, and
//            lines, the candidates for its label on the map
//   search:  from a folded query to {hits: Map(component → a line for the list), summary}
//   show:    draws its own panels for a component

const shell = { chosen: 0, select: null };

function startShell({ items, relatedLabel, search, show }) {
  const list = byId("list"), box = byId("search");
  const badge = (i) => html("span", { class: "badge", paint: i }, String(i));
  const flag = (item) => (item.flag ? html("span", { class: "flag" }, item.flag) : null);
  const rows = items.map((item, i) =>
    html("button", { class: "item", paint: i, onclick: () => select(i) },
      badge(i),
      html("b", { class: "cut" }, item.title),
      html("span", { class: "amount" }, item.size),
      html("small", { class: "cut" }, flag(item), html("span", {}, item.detail))));
  const showMap = makeMap(items, select);
  let listed = range(COUNT), hits = null;

  function select(i) {
    const item = items[i];
    rows[shell.chosen].removeAttribute("aria-current");
    rows[i].setAttribute("aria-current", "true");
    shell.chosen = i;
    const bottom = rows[i].offsetTop + rows[i].offsetHeight;
    list.scrollTop = clamp(list.scrollTop, bottom - list.clientHeight, rows[i].offsetTop);
    for (const card of document.querySelectorAll(".card + .card")) paint(card, i);
    byId("heading").replaceChildren(badge(i), html("span", { class: "cut" }, item.title), flag(item) ?? "");
    byId("figures").replaceChildren(...item.figures.map(([value, label, meaning]) =>
      html("li", { tip: () => [meaning] }, html("b", {}, value), ` ${label}`)));
    byId("related").replaceChildren(item.related.length ? relatedLabel : "", ...item.related.map((j) =>
      html("button", { class: "chip cut", paint: j, onclick: () => select(j), tip: () => [items[j].title] },
        html("b", {}, String(j)), ` ${items[j].lines[0] ?? ""}`)));
    hideTip();
    showMap(i, hits);
    show(i);
  }

  function filter() {
    const query = folded(box.value).trim(), result = search(query);
    hits = query ? result.hits : null;
    // A number may also be a component's own.
    if (/^\d+$/.test(query) && +query < COUNT && !hits.has(+query)) hits.set(+query, items[+query].detail);
    listed = hits ? [...hits.keys()] : range(COUNT);
    for (const i of listed) rows[i].lastChild.lastChild.textContent = hits?.get(i) ?? items[i].detail;
    list.replaceChildren(...listed.map((i) => rows[i]));
    byId("found").textContent = query ? result.summary : "";
    select(hits?.size && !hits.has(shell.chosen) ? listed[0] : shell.chosen);
  }

  function follow() {
    const linked = /^#\d+$/.test(location.hash) ? +location.hash.slice(1) : 0;
    select(linked < COUNT ? linked : 0);
  }

  box.addEventListener("input", filter);
  addEventListener("hashchange", follow);
  document.querySelector("nav").addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step || !listed.length) return;
    event.preventDefault();
    select(listed[clamp(listed.indexOf(shell.chosen) + step, 0, listed.length - 1)]);
    if (event.target !== box) rows[shell.chosen].focus();
  });
  shell.select = select;
  list.append(...rows);
  follow();
}

function searchFor(text) {
  byId("search").value = text;
  byId("search").dispatchEvent(new Event("input"));
}
