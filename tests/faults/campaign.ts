import fc from "fast-check";
import { DESTINATIONS, PLANNED_CONNECTIONS } from "./connections.ts";
import { connectionsFor, Lane } from "./lane.ts";

/** A fault misses when the job ends before its moment, or has no more need of what it breaks. */
const MOST_MISSES = 25;
const FAULTS_BETWEEN_FULL_CHECKS = 100;

/**
 * Gives each lane its faults in their order: every kind once, and the rest of `count` by weight. Their `turn` takes
 * each lane round the connections, and neighbouring lanes start half a round apart.
 */
function deal(faults, count, lanes, seed) {
  const weighted = fc.oneof(...faults.map((fault) => ({ weight: fault.weight, arbitrary: fc.constant(fault) })));
  const drawn = fc.sample(fc.noBias(weighted), { seed, numRuns: Math.max(0, count - faults.length) });
  const hands = new Map(lanes.map((lane) => [lane, []]));
  // The seed decides which source meets a kind that comes only once.
  const turns = seed % 2 === 0 ? lanes : lanes.toReversed();
  const all = [...faults, ...drawn].sort((a, b) => faults.indexOf(a) - faults.indexOf(b));
  for (const fault of all) {
    const able = turns.filter((lane) => fault.part !== "queue" || lane.hasRedis).map((lane) => hands.get(lane));
    able.reduce((least, hand) => (hand.length < least.length ? hand : least)).push(fault);
  }
  const shuffled = (hand, index) =>
    fc.sample(fc.shuffledSubarray(hand, { minLength: hand.length }), { seed, numRuns: lanes.length })[index];
  const withTurns = (hand, index) =>
    hand.map((fault, place) => ({ ...fault, turn: seed + place + index * Math.floor(DESTINATIONS.length / 2) }));
  return [...hands.values()].map(withTurns).map(shuffled);
}

function report(faults, strikes, lanes, { seed, misses, seconds }) {
  const columns = [
    ["struck", () => true],
    ...["postgres", "mysql"].map((type) => [`${type} >`, (strike) => strike.source === type]),
    ...DESTINATIONS.map((type) => [`> ${type}`, (strike) => strike.connection.type === type]),
    ["history", (strike) => strike.connection.kind === "history"],
  ];
  const line = (name, cells) => name.padEnd(52) + cells.map((cell) => String(cell).padStart(13)).join("");
  const counts = (name, some) =>
    line(
      name,
      columns.map(([, matches]) => some.filter(matches).length),
    );
  const sum = (count) => lanes.reduce((total, lane) => total + count(lane), 0);
  return [
    line(
      "",
      columns.map(([title]) => title),
    ),
    ...faults.map(({ name }) =>
      counts(
        name,
        strikes.filter((strike) => strike.name === name),
      ),
    ),
    counts("all", strikes),
    `Seed ${seed}, ${lanes.length} lanes, ${seconds} s. Full disk by ${lanes[0].installation.disk?.kind}. ` +
      `${misses} more faults missed and are not counted.`,
    `${sum((lane) => lane.workload?.model.tick ?? 0)} transactions, ` +
      `${sum((lane) => lane.workload?.model.changes.length ?? 0)} row changes, ` +
      `${sum((lane) => lane.workload?.alterations ?? 0)} ALTER TABLEs, ${sum((lane) => lane.reads)} reads of the bank, ` +
      `${sum((lane) => lane.resumedCopies)} copies resumed.`,
  ].join("\n");
}

/**
 * Injects the faults on several lanes at once, prints the figures, and stops at the first wrong result. Gives what went
 * wrong. FAULT_SEED, FAULT_COUNT and FAULT_LANES replace the defaults, and FAULT_KINDS narrows the faults by a pattern.
 */
export async function runCampaign(defaults) {
  const setting = (name) => Number(process.env[`FAULT_${name.toUpperCase()}`] ?? defaults[name]);
  const [seed, count, laneCount] = ["seed", "count", "lanes"].map(setting);
  const faults = defaults.faults
    .filter(({ name }) => new RegExp(process.env.FAULT_KINDS ?? "").test(name))
    .filter((fault) => connectionsFor(fault, PLANNED_CONNECTIONS).length > 0);
  const lanes = Array.from({ length: laneCount }, (_, index) => {
    const hasRedis = index % 4 === 0 || index % 4 === 3;
    return new Lane(index % 2 === 0 ? "postgres" : "mysql", hasRedis, Math.imul(seed, 1_000_003) + index * 100_000);
  });
  const hands = deal(faults, count, lanes, seed);
  const began = Date.now();
  const seconds = () => Math.round((Date.now() - began) / 1000);
  const strikes = [];
  const failures = [];
  let misses = 0;

  async function strike(lane, fault) {
    for (let tries = 0; tries < MOST_MISSES; tries++, misses++) {
      const connection = await lane.meet(fault, fault.turn + Math.floor(tries / 3));
      if (connection) return { name: fault.name, source: lane.sourceType, connection };
    }
    throw new Error(`The fault missed ${MOST_MISSES} times in a row.`);
  }

  async function drive(lane, index) {
    let doing = "the start";
    try {
      await lane.start();
      for (const [turn, fault] of hands[index].entries()) {
        if (failures.length > 0) return;
        doing = `fault ${turn + 1} (${fault.name})`;
        if (strikes.push(await strike(lane, fault)) % 20 === 0) console.log(`${strikes.length} faults, ${seconds()} s`);
        doing = `the full check after ${doing}`;
        if ((turn + 1) % FAULTS_BETWEEN_FULL_CHECKS === 0 || turn === hands[index].length - 1) await lane.settle();
      }
      const { model, begun } = lane.workload;
      if (model.tick < begun.length / 2) throw new Error(`Only ${model.tick} transactions have committed.`);
      if (lane.watches > 1 && lane.reads === 0) throw new Error("No reader has seen the bank.");
    } catch (cause) {
      const where = `Seed ${seed}, lane ${index + 1} (${lane.sourceType}), at ${doing}`;
      failures.push(`${where}: ${cause.message}`);
      console.error(`${where}: ${cause.stack}\n${await lane.describe()}`);
    } finally {
      await lane.installation.stop();
    }
  }

  await Promise.all(lanes.map(drive));
  console.log(report(faults, strikes, lanes, { seed, misses, seconds: seconds() }));
  return failures;
}
