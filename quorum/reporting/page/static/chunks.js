// Some items' texts, ratings and reasons: from the page's columns to what a card looks up.
const readChunk = (() => {
  function rowsOf(column) {
    if (Array.isArray(column)) return column;
    if (column.sizes) {
      const members = rowsOf(column.members);
      let end = 0;
      return column.sizes.map((size) => (size === null ? null : members.slice(end, (end += size))));
    }
    const fields = Object.entries(column.fields).map(([name, values]) => [name, rowsOf(values)]);
    return fields[0][1].map((_, i) => Object.fromEntries(fields.map(([name, values]) => [name, values[i]])));
  }
  const scoresOf = (entries) => entries && Object.fromEntries(entries.map(({ key, value }) => [key, value]));

  // Outputs are keyed by position, sample and model, and verdicts also by the anchor and the rater.
  return (stratum, { items, outputs: listed, results, votes, peopleScores }) => {
    const [outputs, verdicts, people] = [{}, {}, stratum.raters.length - 1];
    for (const [position, sample, model, [text, layout], ending, faults] of listed) {
      outputs[[position, sample, model]] = { text, layout, ending, faults, ratings: new Map() };
    }
    for (const row of rowsOf(results)) {
      const { position, sample, rater, model, anchor_model: anchor, judgments } = row;
      const rate = (side, scores, errors, reason) => (
        outputs[[position, sample, side]]?.ratings.set(rater, { rater, scores: scoresOf(scores), errors, reason })
      );
      if (anchor === null) {
        rate(model, row.scores, row.spans, judgments[0]?.reason);
        continue;
      }
      verdicts[[position, sample, model, anchor, rater]] = { tieReason: row.tie_reason, judgments };
      if (row.scores) {
        rate(model, row.scores, row.spans);
        rate(anchor, row.anchor_scores, row.anchor_spans);
      }
    }
    for (const [position, model, anchor, cast] of votes) verdicts[[position, 0, model, anchor, people]] = { cast };
    for (const [position, model, person, scores, errors] of peopleScores) {
      const { ratings } = outputs[[position, 0, model]];
      if (!ratings.has(person)) ratings.set(person, { rater: people, scores: {}, errors, person });
      Object.assign(ratings.get(person).scores, scores);
    }
    for (const output of Object.values(outputs)) output.ratings = [...output.ratings.values()];
    return { items, outputs, verdicts };
  };
})();
