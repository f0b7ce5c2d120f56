// Which cards match the item browser's filters. A result is a character per rater: w, l, t for the
// first model's win, loss or tie, o for a tie because the orders differ, s scored, m missing. It is
// a capital where the rater's win rate leaves the item out.
const filters = (() => {
  const DIFFER = "MULTI_JUDGE_DIVERGED_UNRESOLVED";
  const { fold, termsOf } = searching;

  // The verdicts of one kind of rater. Metrics and the panel are no judges that could disagree.
  const verdictsOf = ({ stratum, results }, kind) => (
    [...results.toLowerCase().replaceAll("o", "t")].filter((code, rater) => stratum.kinds[rater] === kind && "wlt".includes(code))
  );
  const differ = (card, kind) => (
    verdictsOf(card, kind).some((theirs) => verdictsOf(card, "llm").some((ours) => ours !== theirs))
  );
  const DISAGREEMENTS = {
    opposed: (card) => ["w", "l"].every((code) => verdictsOf(card, "llm").includes(code)),
    judges: (card) => differ(card, "llm") || card.tiers.includes(DIFFER),
    orders: (card) => card.results.includes("o"),
    people: (card) => differ(card, "people"),
    metric: (card) => differ(card, "metric"),
  };

  // The side of the card that the filters speak of, or -1 if it does not show their models.
  function sideOf({ stratum, sides }, { model, against }) {
    const names = sides.map((side) => stratum.models[side]);
    return names.findIndex((name, i) => (!model || name === model) && (!against || names[1 - i] === against));
  }

  // Those that the index alone decides.
  function byIndex(card, wanted) {
    const { stratum, results, tiers } = card;
    if (wanted.task && stratum.task !== wanted.task) return false;
    if (wanted.language && !address.each(wanted.language).includes(stratum.language)) return false;
    const side = sideOf(card, wanted);
    if (side < 0 || (wanted.disagreement && !DISAGREEMENTS[wanted.disagreement]?.(card))) return false;
    // A judge may have marked an output's errors without having seen this pair.
    if (!((wanted.judge && !wanted.error && !wanted.grade) || wanted.verdict || wanted.tier)) return true;
    const codes = (side && { w: "l", l: "w" }[wanted.verdict]) || wanted.verdict || "wltoms";
    return stratum.raters.some((name, rater) => (
      codes.includes(results[rater])
      && (!wanted.judge || name === wanted.judge)
      && (!wanted.tier || tiers[rater] === wanted.tier)
    ));
  }

  const outputsOf = ({ position, sample, sides }, chunk) => sides.map((model) => chunk.outputs[[position, sample, model]]);

  function holds(item, outputs, term) {
    item.folded ??= fold([
      item.id, item.document, item.source[0], ...item.references.map(([text]) => text),
      ...item.given.map(([, [text]]) => text),
      ...item.metadata.map(([, value]) => value),
    ].join("\0"));
    return item.folded.includes(term) || outputs.some((output) => (output.folded ??= fold(output.text)).includes(term));
  }

  const hasError = ({ errors }, wanted) => errors?.some((error) => [error.category, error.severity].includes(wanted));
  const choicesIn = (scores) => Object.keys(scores ?? {}).filter((name) => name.includes("=") && scores[name] === 1);
  // Items number their own criteria, and "#" stands for any of those.
  const hasChoice = ({ scores }, wanted) => choicesIn(scores).some((name) => name.replace(/^\d+=/, "#=") === wanted);
  const isFault = (fault, wanted) => fault === wanted || (wanted === "faulty" && fault !== "mixed_languages");

  // Whether an output has the error, the grade and the fault that are asked for.
  function isWanted(stratum, { ratings, faults }, wanted) {
    const meant = ratings.filter(({ rater }) => !wanted.judge || stratum.raters[rater] === wanted.judge);
    return (!wanted.error || meant.some((rating) => hasError(rating, wanted.error)))
      && (!wanted.grade || meant.some((rating) => hasChoice(rating, wanted.grade)))
      && (!wanted.fault || faults.some((fault) => address.each(wanted.fault).some((name) => isFault(fault, name))));
  }

  // One chunk's cards that show such an output. Among many models it is in a pair with each rival,
  // so it gets one card of its own, unless a filter speaks of pairs.
  function byOutput(cards, chunk, wanted) {
    const [{ stratum }] = cards;
    const isAlone = stratum.models.length > 2 && !(wanted.against || wanted.verdict || wanted.disagreement);
    const found = new Map();
    for (const card of cards) {
      const meant = wanted.model || wanted.against ? [card.sides[sideOf(card, wanted)]] : card.sides;
      for (const model of meant) {
        const key = String([card.position, card.sample, model]);
        if (!isWanted(stratum, chunk.outputs[key], wanted)) continue;
        if (isAlone) found.set(key, { ...card, sides: [model] });
        else found.set(card, card);
      }
    }
    return [...found.values()];
  }

  // The matching cards, with an item whose id is the search first. `chunkOf` unpacks a card's texts.
  async function apply(cards, wanted, chunkOf) {
    const found = cards.filter((card) => byIndex(card, wanted));
    const search = wanted.search?.trim() ?? "";
    const isOfOutputs = wanted.error || wanted.grade || wanted.fault;
    if (!(search || isOfOutputs || wanted.slice || wanted.document)) return found;
    const terms = termsOf(search);
    const [named, others] = [[], []];
    for (const alike of Map.groupBy(found, (card) => card.chunk).values()) {
      const chunk = await chunkOf(alike[0]);
      for (const card of isOfOutputs ? byOutput(alike, chunk, wanted) : alike) {
        const [item, outputs] = [chunk.items[card.position], outputsOf(card, chunk)];
        if (wanted.document && item.document !== wanted.document) continue;
        if (wanted.slice && !item.metadata.some((cell) => cell.join(": ") === wanted.slice)) continue;
        if (terms.every((term) => holds(item, outputs, term))) (item.id === search ? named : others).push(card);
      }
    }
    return named.concat(others);
  }

  return { apply, choicesIn, outputsOf };
})();
