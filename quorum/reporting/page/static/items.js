// The item browser: filters over the index, and pages of cards whose texts are unpacked on demand.
(async () => {
  const PAGE = 10;
  const byId = (id) => document.getElementById(id);
  if (!byId("items")) return;

  function unpack(id) {
    const binary = atob(byId(id).textContent);
    const bytes = new Uint8Array(binary.length);
    for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
    return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
  }
  const chunks = [];
  const chunkOf = (card) => (chunks[card.chunk] ??= unpack(`chunk-${card.chunk}`));

  const index = await unpack("index");
  const cards = index.strata.flatMap((stratum, chunk) => stratum.cards.map(
    ([position, sample, model, anchor, results, tiers], number) => (
      { stratum, chunk, number, position, sample, results, tiers, sides: anchor < 0 ? [model] : [model, anchor] }
    ),
  ));

  const menus = Object.fromEntries([...byId("filters").querySelectorAll("select")].map((menu) => [menu.name, menu]));
  const choices = { task: (s) => s.task, language: (s) => s.label, model: (s) => s.models, judge: (s) => s.judges };
  for (const [name, of] of Object.entries(choices)) {
    const values = [...new Set(index.strata.flatMap(of))];
    menus[name].append(...values.map((value) => new Option(value, value)));
    menus[name].parentElement.hidden = values.length < 2;
  }
  const tierOf = (code) => [...menus.tier.options].find((option) => option.value === index.tiers[code]);

  const DISAGREEMENTS = {
    opposed: (results) => results.includes("w") && results.includes("l"),
    judges: (results, tiers) => (
      new Set(results.replaceAll("o", "t").replace(/[-m]/g, "")).size > 1
      || tiers.includes(index.tiers.indexOf("MULTI_JUDGE_DIVERGED_UNRESOLVED"))
    ),
    orders: (results) => results.includes("o"),
  };

  function matches({ stratum, sides, results, tiers }, wanted) {
    if (wanted.task && stratum.task !== wanted.task) return false;
    if (wanted.language && stratum.label !== wanted.language) return false;
    const side = wanted.model ? sides.indexOf(stratum.models.indexOf(wanted.model)) : 0;
    if (side < 0) return false;
    if (wanted.disagreement && !DISAGREEMENTS[wanted.disagreement](results, tiers)) return false;
    if (!(wanted.judge || wanted.verdict || wanted.tier)) return true;
    // Results are stored from the first model's side.
    const codes = (side && { w: "l", l: "w" }[wanted.verdict]) || wanted.verdict || "wltoms";
    return stratum.judges.some((judge, j) => (
      codes.includes(results[j])
      && (!wanted.judge || judge === wanted.judge)
      && (!wanted.tier || index.tiers[tiers[j]] === wanted.tier)
    ));
  }

  let found = cards;
  let start = 0;
  let latest = null;

  async function show(from) {
    start = from;
    const page = (latest = found.slice(start, start + PAGE));
    const texts = await Promise.all(page.map(chunkOf));
    if (page !== latest) return;
    byId("cards").replaceChildren(...page.map((card, i) => drawCard(card, texts[i], tierOf)));
    byId("count").textContent = page.length
      ? `${start + 1}–${start + page.length} of ${found.length.toLocaleString("en")}`
      : "No item matches.";
    byId("previous").disabled = start === 0;
    byId("next").disabled = start + PAGE >= found.length;
  }

  function filter() {
    const wanted = Object.fromEntries(Object.entries(menus).map(([name, menu]) => [name, menu.value]));
    found = cards.filter((card) => matches(card, wanted));
    show(0);
  }

  byId("filters").addEventListener("change", filter);
  byId("previous").addEventListener("click", () => show(Math.max(start - PAGE, 0)));
  byId("next").addEventListener("click", () => start + PAGE < found.length && show(start + PAGE));
  byId("show-divergent")?.addEventListener("click", () => {
    for (const menu of Object.values(menus)) menu.value = "";
    menus.disagreement.value = "opposed";
    filter();
  });
  filter();
})();
