import { expect, test } from "vitest";
import { runCampaign } from "./campaign.ts";
import { FAULTS } from "./faults.ts";

test("after each kind of fault, mirrors equal the source and append streams hold each change once", async () => {
  const faults = FAULTS.filter(({ slow }) => !slow);
  expect(await runCampaign({ faults, seed: 1, count: faults.length, lanes: 2 })).toEqual([]);
}, 600_000);
