// One item as a card. Texts only ever become text nodes.
const drawCard = (() => {
  const TIES = {
    identical: "the outputs are identical",
    judge_tie: "in the judge's view",
    order_disagreement: "the two orders disagree",
    tie_in_one_order: "only one order has a winner",
  };
  const UNCOUNTED = { panel: "the panel had stopped", people: "outside the random sample" };

  const element = (tag, className, ...children) => texts.element(tag, { className }, ...children);
  // A name in right-to-left letters must not reorder the words around it.
  const named = (name) => element("bdi", "", name);
  const raterName = (stratum, rater) => stratum.raters[rater] + (stratum.kinds[rater] === "metric" ? " (metric)" : "");

  function text(content, options = {}, lang = "") {
    const box = texts.show(element("div", "text"), content, options);
    for (const part of box.querySelectorAll(":scope > div")) {
      if (lang) part.lang = lang;
      // A long text scrolls, also by keyboard.
      if (content.length > 150 || content.includes("\n")) part.tabIndex = 0;
    }
    return box;
  }
  const labelled = (label, [content, layout], lang) => [element("p", "label", label), text(content, { layout }, lang)];

  // A line that opens, if it has more to say.
  const entry = (line, ...more) => (
    more.length ? element("details", "entry", element("summary", "", ...line), ...more) : element("p", "entry", ...line)
  );

  function errorOf({ span, category, severity, start }) {
    const quote = element("q", "", named(span));
    const where = !span ? ["something is left out"] : start === null ? [quote, ", which is not in the output"] : [quote];
    return element("li", "", element("mark", `error ${severity}`, severity), category ? ` ${category}: ` : " ", ...where);
  }

  function ratingOf(stratum, { rater, scores, errors, reason, person }) {
    // A score named CRITERION=CHOICE is 1 for the choice that was made, and says more than its value.
    const chosen = filters.choicesIn(scores).map((name) => name.replace("=", ": "));
    const figures = chosen.length
      ? [...("grade" in scores ? [`grade ${+scores.grade.toFixed(2)}`] : []), ...chosen]
      : Object.entries(scores ?? {}).map(([name, score]) => `${name} ${+score.toFixed(1)}`);
    const who = person === undefined ? raterName(stratum, rater) : `${person} (person)`;
    const line = [named(who), `: ${figures.join(", ") || "missing"}${errors?.length === 0 ? ", no errors" : ""}`];
    const listed = errors?.length ? [element("ul", "errors", ...errors.map(errorOf))] : [];
    return element("div", "rating", entry(line, ...(reason ? [text(reason)] : [])), ...listed);
  }

  function sideOf(stratum, model, { text: content, layout, ending, ratings, faults }, errors, parts, labelOf) {
    // Offsets count the raw text, so that is where errors are marked.
    const nodes = parts ? wordDiff.nodes(parts) : texts.marked(content, errors);
    const output = text(content, { layout, nodes, raw: errors.length > 0 }, stratum.targetCode);
    const flags = faults.map((fault) => labelOf("fault", fault) ?? fault);
    if (ending === "prompt_too_long") flags.push("The prompt was too long");
    const badges = flags.flatMap((flag) => [" ", element("span", "tier fault", flag)]);
    const title = element("h3", "", named(stratum.models[model]), ...badges);
    return element("div", "side", title, output, ...ratings.map((rating) => ratingOf(stratum, rating)));
  }

  function orderOf({ models }, { model_a, model_b, winner, confidence, reason }) {
    const [a, b] = [models[model_a], models[model_b]];
    const said = reason ? [text(reason)] : [];
    if (model_b === null) return reason ? [element("p", "soft small", "On ", named(a)), ...said] : [];
    const answer = winner ? { A: a, B: b, tie: "tie" }[winner] : "no answer";
    const sure = confidence ? `, ${confidence} confidence` : "";
    return [element("p", "soft small", "With ", named(a), " as A: ", named(answer), sure), ...said];
  }

  function verdictOf({ stratum, position, sample, sides, results, tiers }, rater, chunk, labelOf) {
    const details = chunk.verdicts[[position, sample, ...sides, rater]];
    const names = sides.map((model) => stratum.models[model]);
    const words = (code) => (
      "wl".includes(code) ? [named(names["wl".indexOf(code)]), " wins"] : [code === "m" ? "missing" : "tie"]
    );
    const code = results[rater].toLowerCase();
    const line = [element("strong", "", named(raterName(stratum, rater))), ": ", ...words(code)];
    if (code !== results[rater]) line.push(` (not counted: ${UNCOUNTED[stratum.kinds[rater]]})`);
    if (stratum.kinds[rater] === "panel") return entry([...line, stratum.samples > 1 ? ", over the item's samples" : ""]);
    if (stratum.kinds[rater] === "people") {
      return entry(line, ...details.cast.map(([person, vote]) => (
        element("p", "soft small", named(person), ": ", ...words("ltw"[2 * vote]))
      )));
    }
    const { tieReason, judgments } = details;
    const badge = element("span", `tier ${tiers[rater]}`, labelOf("tier", tiers[rater]));
    const why = tieReason ? `, ${TIES[tieReason] ?? tieReason} ` : " ";
    return entry([...line, why, badge], ...judgments.flatMap((order) => orderOf(stratum, order)));
  }

  function headerOf({ stratum, sample }, item, labelOf) {
    const name = element("span", "", "Item ", named(item.id), stratum.samples > 1 ? `, sample ${sample + 1}` : "");
    if (item.document) {
      const query = new URLSearchParams({ task: stratum.task, language: stratum.language, document: item.document });
      name.append(" · document ", texts.element("a", { href: `#items?${query}` }, named(item.document)));
    }
    const place = element("span", "", named(stratum.task), ` · ${labelOf("language", stratum.language)}`);
    return element("header", "", name, place);
  }

  function metadataOf({ metadata }) {
    const cells = metadata.flatMap(([column, value]) => [element("dt", "", named(column)), element("dd", "", text(value))]);
    return metadata.length ? [entry([element("span", "soft", "Metadata")], element("dl", "metadata", ...cells))] : [];
  }

  return (card, chunk, wanted, labelOf) => {
    const { stratum, sides } = card;
    const item = chunk.items[card.position];
    const outputs = filters.outputsOf(card, chunk);
    const isChosen = (rater) => ["", "panel", stratum.raters[rater]].includes(wanted.judge);
    const errors = outputs.map((output) => output.ratings.flatMap((rating) => (isChosen(rating.rater) && rating.errors) || []));
    // Marks mean errors where anyone marked some, and else the words in which the outputs differ.
    const hasDifferences = sides.length > 1 && !errors.flat().length;
    const parts = hasDifferences ? wordDiff.compare(...outputs.map((output) => output.text)) : [];
    // A dialogue's transcript holds the user's turns.
    const isQuoted = item.isDialogue && outputs.some((output) => output.text);
    // A panel of one only repeats its judge.
    const hasVerdict = (rater) => (
      sides.length > 1 && card.results[rater] !== "-" && (stratum.hasPanel || stratum.kinds[rater] !== "panel")
    );
    const several = item.references.length > 1;
    return element(
      "article", "card item",
      headerOf(card, item, labelOf),
      ...(item.context ? [element("div", "context", ...labelled("Context, not rated", [item.context]))] : []),
      ...item.given.flatMap(([name, shown]) => labelled(name, shown)),
      ...(isQuoted ? [] : labelled("Source", item.source, stratum.sourceCode)),
      ...item.references.flatMap((reference, i) => labelled(`Reference${several ? ` ${i + 1}` : ""}`, reference, stratum.targetCode)),
      ...(item.criteria ? labelled("Criteria", [item.criteria]) : []),
      element("div", "sides", ...sides.map((model, i) => sideOf(stratum, model, outputs[i], errors[i], parts[i], labelOf))),
      ...[...stratum.raters.keys()].filter(hasVerdict).map((rater) => verdictOf(card, rater, chunk, labelOf)),
      ...metadataOf(item),
    );
  };
})();
