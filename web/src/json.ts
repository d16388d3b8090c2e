/** JSON whose whole numbers keep their digits. The runtime's have 64 bits, and a JavaScript number has 53. */

import type { Json } from "./api/types";

const { rawJSON } = JSON as { rawJSON?(digits: string): unknown };

// `JSON.stringify` refuses a `bigint` unless it has this method.
if (rawJSON) {
  Object.defineProperty(BigInt.prototype, "toJSON", {
    configurable: true,
    value(this: bigint) {
      return rawJSON(this.toString());
    },
  });
}

function unrounded(_key: string, value: unknown, { source = "" }: { source?: string } = {}): unknown {
  return /^-?\d+$/.test(source) && !Number.isSafeInteger(value) ? BigInt(source) : value;
}

/** As `JSON.parse`, but a whole number that would be rounded is a `bigint`, if the browser can write one back. */
export function parseJson<T = Json>(text: string): T {
  // A reviver is several times slower, so it is kept for the texts that may need it.
  return JSON.parse(text, rawJSON && /[\s:,[-]\d{16}|^\d{16}/.test(text) ? unrounded : undefined);
}
