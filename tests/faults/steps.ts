import { FAILPOINTS } from "@rowtide/core";
import fc from "fast-check";
import { transactionOf, WRITERS } from "./model.ts";
import { ALTERATIONS } from "./workload.ts";

const oneIn = (chances) => fc.nat(chances - 1).map((draw) => draw === 0);
const percent = fc.nat(99).map((draw) => draw / 100);
const transactions = (maxLength, tables?) =>
  fc.tuple(
    ...Array.from({ length: WRITERS }, (_, writer) =>
      fc.array(transactionOf(writer, tables), { minLength: 1, maxLength }),
    ),
  );
const alteration = (rarity) =>
  fc.oneof({ weight: rarity, arbitrary: fc.constant(null) }, fc.constantFrom(...ALTERATIONS));
const writes = fc.record({ transactions: transactions(3), alteration: alteration(7) });

/** All that is left to chance around one fault. The fractions choose among whatever suits the fault. */
const steps = fc.noBias(
  fc.record({
    before: writes,
    during: writes,
    overtaking: transactions(4, ["bulk"]),
    inCopy: fc.record({ transactions: transactions(6, ["bulk"]), alteration: alteration(3) }),
    cause: percent,
    moment: percent,
    progress: percent,
    failpoint: fc.constantFrom(...FAILPOINTS.filter((failpoint) => !failpoint.endsWith("publish"))),
    syncsAll: oneIn(3),
    clearsFirst: oneIn(2),
    keepsOthers: oneIn(2),
    isPatient: oneIn(10),
    room: percent,
  }),
);

export const drawStep = (seed) => fc.sample(steps, { seed, numRuns: 1 })[0];
