/** Requests to try, from the examples that the project's offers declare. */

import type { Offer } from "../api/types";

export type Suggestion = { text: string; offer: Offer };

/** Words by which an example leans on something that an empty chat does not have. */
const LEANS = /\b(this|these|those|it|the|each|my|our|I)\b/i;

/** One example of each offer that can be called, those that work as they stand first. */
export function suggestions(offers: Offer[]): Suggestion[] {
  const ranked = offers
    .filter((offer) => offer.ready && offer.examples.length > 0)
    .map((offer) => {
      const alone = offer.examples.find((example) => !LEANS.test(example));
      // An offer that changes nothing and needs no large model is the quickest and safest to try.
      const rank =
        (alone ? 0 : 4) +
        (offer.effect === "read" ? 0 : 2) +
        (offer.input.includes("text") ? 0 : 2) +
        Number(offer.needs_model);
      return { text: alone ?? offer.examples[0] ?? "", offer, rank };
    })
    .sort((a, b) => a.rank - b.rank);
  // The best of each type of output comes first, to show how much there is.
  const firsts = ranked.filter(
    ({ offer }, i) => ranked.findIndex((other) => other.offer.output === offer.output) === i,
  );
  return [...new Set([...firsts, ...ranked])];
}
