// The item browser: its controls, and pages of cards whose texts are unpacked on demand.
(async () => {
  const PAGE = 10;
  const TYPING_MS = 200;
  const byId = (id) => document.getElementById(id);
  if (!byId("items")) return;

  function unpack(id) {
    const binary = atob(byId(id).textContent);
    const bytes = new Uint8Array(binary.length);
    for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
    return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
  }
  const chunks = [];
  const chunkOf = ({ stratum, chunk }) => (
    chunks[chunk] ??= unpack(`chunk-${chunk}`).then((columns) => readChunk(stratum, columns))
  );

  const index = await unpack("index");
  const tierLists = {};
  const tiersOf = (codes) => (tierLists[codes] ??= [...codes].map((code) => index.tiers[code]));
  const cards = index.strata.flatMap((stratum) => {
    const { position, sample, side, results, tiers } = stratum.cards;
    const own = (codes, i) => codes.slice(i * stratum.raters.length, (i + 1) * stratum.raters.length);
    return position.map((_, i) => ({
      stratum, position: position[i], sample: sample[i], sides: stratum.sides[side[i]],
      chunk: stratum.firstChunk + Math.floor(position[i] / index.chunkItems),
      results: own(results, i), tiers: tiersOf(own(tiers, i)),
    }));
  });

  const search = byId("search");
  const menus = [...byId("filters").querySelectorAll("select")];
  const steps = byId("items").querySelectorAll("[data-step]");
  const names = ["search", ...menus.map((menu) => menu.name)];
  const labelOf = (name, value) => (
    [...menus.find((menu) => menu.name === name).options].find((option) => option.value === value)?.text
  );

  let drawn = null;
  let page = 1;

  async function show(values) {
    const wanted = Object.fromEntries(names.map((name) => [name, values[name] ?? ""]));
    const view = JSON.stringify([wanted, values.page]);
    if (view === drawn) return;
    drawn = view;
    if (search.value !== wanted.search) search.value = wanted.search;
    for (const menu of menus) {
      address.choose(menu, wanted[menu.name]);
      menu.parentElement.hidden = !menu.value && "idle" in menu.dataset;
    }
    byId("cards").setAttribute("aria-busy", true);
    const matching = await filters.apply(cards, wanted, chunkOf);
    const last = Math.max(Math.ceil(matching.length / PAGE), 1);
    const number = Math.min(Math.max(parseInt(values.page, 10) || 1, 1), last);
    const start = (number - 1) * PAGE;
    const shown = matching.slice(start, start + PAGE);
    const unpacked = await Promise.all(shown.map(chunkOf));
    if (view !== drawn) return;
    page = number;
    byId("cards").replaceChildren(...shown.map((card, i) => drawCard(card, unpacked[i], wanted, labelOf)));
    searching.mark(byId("cards"), wanted.search);
    byId("count").textContent = byId("count-below").textContent = shown.length
      ? `${start + 1}–${start + shown.length} of ${matching.length.toLocaleString("en")}`
      : "No item matches.";
    for (const button of steps) button.disabled = page === (button.dataset.step > 0 ? last : 1);
    byId("below").hidden = last === 1;
    byId("clear").hidden = !Object.values(wanted).some(Boolean);
    byId("cards").setAttribute("aria-busy", false);
  }

  // One search is one step of the history, however many keys it took.
  let typing = null;
  let isSameSearch = false;
  function submit() {
    clearTimeout(typing);
    const replace = isSameSearch && Boolean(address.values().search);
    const chosen = Object.fromEntries([search, ...menus].map((control) => [control.name, control.value]));
    address.set("items", { ...chosen, page: "" }, replace);
  }
  search.oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(() => { submit(); isSameSearch = true; }, TYPING_MS);
  };
  // Enter, or leaving the field, ends a search.
  search.onchange = () => {
    if (search.value !== (address.values().search ?? "")) submit();
    isSameSearch = false;
  };
  // Firefox does not always fire `change` on Enter.
  search.onkeydown = (event) => { if (event.key === "Enter" && !event.isComposing) search.onchange(); };
  for (const menu of menus) menu.onchange = () => { isSameSearch = false; submit(); };
  for (const button of steps) {
    button.onclick = () => {
      const number = page + Number(button.dataset.step);
      address.set("items", { page: number > 1 && number });
      if (!byId("below").contains(button)) return;
      byId("above").scrollIntoView();
      byId("above").focus();
    };
  }
  byId("clear").onclick = () => address.set("items", Object.fromEntries([...names, "page"].map((name) => [name, ""])));
  address.watch(show);
  show(address.values());
})();
