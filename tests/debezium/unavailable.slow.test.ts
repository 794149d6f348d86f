import { type DatabaseServer, startPostgres } from "@rowtide/testkit";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { ALL_DATABASE_TYPES, newDestination } from "../destinations.ts";
import { connect } from "../pipeline.ts";
import { create, remove, update } from "./events.ts";
import { startLogBroker } from "./log-broker.ts";

let postgres: DatabaseServer;
beforeAll(async () => {
  postgres = await startPostgres();
});
afterAll(() => postgres.stop());

const body = "__debezium_unavailable_value";

async function setUp(type, stream, settings) {
  const broker = await startLogBroker();
  const [log] = broker.create("p.t");
  log.append([create({ id: 1, body: "big" })]);
  const place = await newDestination(type, postgres, settings);
  const connection = await connect(broker.source(), place, [{ name: "t", ...stream }]);
  await connection.sync();
  /** The live rows after these messages, each with the fields that are marked. */
  async function after(...messages) {
    log.append(messages);
    await connection.sync();
    const rows = (await place.rows("t")).filter((row) => !row._ab_valid_to && !row._ab_cdc_deleted_at);
    const marks = (row) => row._airbyte_meta?.changes.map(({ field, change }) => `${field} ${change}`) ?? [];
    return Object.fromEntries(rows.map((row) => [row.id, [row.body, ...marks(row)]]));
  }
  return { log, connection, after };
}

const MISSING = [null, "body UNAVAILABLE"];

describe.for(ALL_DATABASE_TYPES)("the placeholder in %s", (type) => {
  test.for([
    ["a mirror", {}, {}],
    ["a mirror with soft deletes", {}, { cdc_deletion_mode: "Soft delete" }],
    ["a history", { syncMode: "incremental_history" }, {}],
  ])("is marked once in %s, exactly where no value is known", async ([, stream, settings]) => {
    const { connection, after } = await setUp(type, stream, settings);
    const touch = (...ids) => ids.map((id) => update({ id, body }));
    expect(await after(...touch(1))).toEqual({ 1: ["big"] });
    expect(connection.logs.join()).not.toContain("_airbyte_meta");
    const expected = { 1: ["big"], 2: MISSING, 3: MISSING, 4: ["new"] };
    const created = [create({ id: 3, body }), create({ id: 4, body: "new" })];
    expect(await after(...created, ...touch(1, 2, 2, 3, 4))).toEqual(expected);
    expect(await after(...touch(1, 2, 3, 4))).toEqual(expected);
    // The row 4 takes the key of the row 1, and not its value.
    const moved = [remove(1), remove(4), create({ id: 1, body })];
    expect(await after(update({ id: 2, body: "sent" }), ...moved)).toEqual({ 1: MISSING, 2: ["sent"], 3: MISSING });
  });

  test("is marked once where compaction may have taken a newer value, and not for ever", async () => {
    const { log, after } = await setUp(type);
    for (let round = 0; round < 2; round++) {
      log.append([update({ id: 1, body: "lost" })]);
      log.compact(log.end - 1);
      expect(await after(update({ id: 1, body }))).toEqual({ 1: ["big", "body UNAVAILABLE"] });
    }
    await after(update({ id: 1, body: "new" }));
    expect(await after(update({ id: 1, body }))).toEqual({ 1: ["new"] });
  });
});

test("a filter does not judge a new row by a value that it lacks", async () => {
  const mappers = [{ type: "row-filtering", mapperConfiguration: { where: "body = 'big'" } }];
  const { after } = await setUp("postgres", { mappers });
  await expect(after(create({ id: 2, body }))).rejects.toMatchObject({ code: "FILTER_VALUE_UNAVAILABLE" });
});
