// Sphinx's search drops numbers and dashes, and gives one score to every page with the words.
// So rank pages by how often they hold the phrase as typed. The build adds pageTexts to the index.
if (typeof Scorer !== "undefined") {
  const phrase = (new URLSearchParams(location.search).get("q") ?? "").trim().toLowerCase();
  const escaped = phrase.replace(/[.*+?^${}()|[\]\\]/g, "\\$&").replace(/\s+/g, " ");
  const pattern = new RegExp(`(?<![\\w-])${escaped}(?!\\w)`, "g");
  // "Tables 7 to 9" holds Table 8.
  const spelt = (text) =>
    text.replace(/\b(table|figure)s (\d+)(?: to |[-–])(\d+)/g, (all, kind, first, last) =>
      Array.from({ length: last - first + 1 }, (_, i) => `${kind} ${+first + i}`).join(" "),
    );
  Scorer.score = ([page, , anchor, , score]) => {
    if (anchor) return score + (score > 15 ? 1000 : 0); // A function or class of that very name.
    const count = spelt(pageTexts[page] ?? "").match(pattern)?.length ?? 0;
    return score + 20 * Math.min(count, 20) + (page.endsWith(`/${phrase}`) ? 500 : 0);
  };
}
