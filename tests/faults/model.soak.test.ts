import { randomInt } from "node:crypto";
import { expect, test } from "vitest";
import { runCampaign } from "./campaign.ts";
import { FAULTS } from "./faults.ts";

// Every wait inside has a limit of its own.
test("many faults lose, double and reorder nothing", { timeout: 0 }, async () => {
  expect(await runCampaign({ faults: FAULTS, seed: randomInt(1_000_000), count: 1000, lanes: 6 })).toEqual([]);
});
