import { expect, test } from "vitest";
import { runCampaign } from "./campaign.ts";
import { FAULTS } from "./faults.ts";

/** The soak has the other faults of continuous connections. */
const OF_STREAMS = /commit-durable|frozen|(source|destination): crash|new stream|backfill|second worker|pause$|edit/;

test("after each kind of fault, tables equal the source and every change has arrived in order", async () => {
  const faults = FAULTS.filter(({ name, slow, continuous }) => !slow && (!continuous || OF_STREAMS.test(name)));
  expect(await runCampaign({ faults, seed: 1, count: faults.length, lanes: 2 })).toEqual([]);
}, 600_000);
