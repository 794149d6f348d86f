import { ABSENT_CELL, type Batch, Op, RowtideError, type SourceEvent } from "@rowtide/core";
import fc from "fast-check";

/** Lengths and counts at which decoders tend to go wrong, in either byte order. */
const WILD = [
  "00",
  "01",
  "7f",
  "80",
  "fb",
  "ff",
  "0000",
  "ffff",
  "fcffff",
  "00000000",
  "ffffffff",
  "7fffffff",
  "ffffff7f",
  "feffffffffffffff7f",
];
const MEMORY_BOUND = 64 * 1024 * 1024;

type Damage = (bytes: Buffer) => Buffer;

/** Half of the places lie among the first bytes, where the headers are. */
const place = fc.oneof(fc.nat(64), fc.nat(100_000));
const noise = fc.uint8Array({ minLength: 1, maxLength: 12 });

function splice(bytes: Buffer, place: number, removed: number, added: Uint8Array): Buffer {
  const at = place % (bytes.length + 1);
  return Buffer.concat([bytes.subarray(0, at), added, bytes.subarray(at + removed)]);
}

const damage: fc.Arbitrary<Damage> = fc.oneof(
  fc.tuple(place, fc.nat(7)).map(
    ([at, bit]): Damage =>
      (bytes) =>
        splice(bytes, at, 1, Buffer.of(bytes[at % (bytes.length + 1)]! ^ (1 << bit))),
  ),
  fc.tuple(place, fc.constantFrom(...WILD)).map(
    ([at, hex]): Damage =>
      (bytes) =>
        splice(bytes, at, hex.length / 2, Buffer.from(hex, "hex")),
  ),
  fc.tuple(place, noise).map(
    ([at, added]): Damage =>
      (bytes) =>
        splice(bytes, at, added.length, added),
  ),
  fc.tuple(place, fc.nat(8), noise).map(
    ([at, removed, added]): Damage =>
      (bytes) =>
        splice(bytes, at, removed, added),
  ),
  place.map(
    (at): Damage =>
      (bytes) =>
        bytes.subarray(0, at % (bytes.length + 1)),
  ),
  noise.map(
    (added): Damage =>
      (bytes) =>
        Buffer.concat([bytes, added]),
  ),
);

/** For tests: these messages with a few of them damaged, left out or repeated. */
function damaged(messages: readonly Buffer[]): fc.Arbitrary<Buffer[]> {
  const change = fc.oneof({ arbitrary: damage, weight: 12 }, fc.constantFrom("drop" as const, "repeat" as const));
  return fc.array(fc.tuple(fc.nat(messages.length - 1), change), { minLength: 1, maxLength: 2 }).map((changes) => {
    const result = [...messages];
    for (const [index, how] of changes) {
      const at = index % result.length;
      if (typeof how === "function") result[at] = how(result[at]!);
      else result.splice(at, 1, ...(how === "drop" ? [] : [result[at]!, result[at]!]));
    }
    return result;
  });
}

function isWellFormed({ rowCount, width, cells, data, ops }: Batch): boolean {
  for (let at = 0; at < rowCount * width * 2; at += 2) {
    if (cells[at]! < ABSENT_CELL || cells[at]! > cells[at + 1]! || cells[at + 1]! > data.length) return false;
  }
  return ops.subarray(0, rowCount).every((op, row) => op !== Op.Before || ops[row + 1] === Op.Update);
}

/**
 * Reads damaged forms of real messages. Each read must end in well-formed batches or in one of the given errors,
 * and allocate little. Gives the number of reads that ended each way. ROWTIDE_FUZZ_RUNS asks for more of them.
 */
export async function fuzz(
  messages: readonly Buffer[],
  read: (messages: Buffer[]) => AsyncIterable<SourceEvent>,
  { codes, runs }: { readonly codes: readonly string[]; readonly runs: number },
): Promise<{ decoded: number; refused: number }> {
  const outcomes = { decoded: 0, refused: 0 };
  const property = fc.asyncProperty(fc.noBias(damaged(messages)), async (input) => {
    const allocated = process.memoryUsage().arrayBuffers;
    try {
      for await (const event of read(input)) if (event.kind === "batch" && !isWellFormed(event.batch)) return false;
      outcomes.decoded++;
    } catch (error) {
      if (!(error instanceof RowtideError && codes.includes(error.code))) throw error;
      outcomes.refused++;
    }
    return process.memoryUsage().arrayBuffers - allocated < MEMORY_BOUND;
  });
  await fc.assert(property, {
    seed: 1,
    numRuns: Number(process.env.ROWTIDE_FUZZ_RUNS ?? runs),
    endOnFailure: true,
    asyncReporter: async ({ failed, counterexample, errorInstance }) => {
      if (!failed) return;
      const changed = counterexample![0].filter((message) => !messages.includes(message));
      const shown = changed.map((message) => message.toString("hex")).join("\n");
      throw new Error(`Reading went wrong with these messages changed:\n${shown}`, { cause: errorInstance });
    },
  });
  return outcomes;
}
