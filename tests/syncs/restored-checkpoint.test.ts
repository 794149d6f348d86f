import { cpSync, rmSync } from "node:fs";
import { outboxSchema } from "@rowtide/core";
import { startPostgres, temporaryFolder } from "@rowtide/testkit";
import { afterAll, expect, test } from "vitest";
import { newDestination } from "../destinations.ts";
import { connectEvents, destinationOf, webhookPlace } from "../events/places.ts";
import { APPEND, connect, createSource, intercepted, pick } from "../pipeline.ts";

const postgres = await startPostgres();
afterAll(() => postgres.stop());

const CARS = "CREATE TABLE cars (id int PRIMARY KEY, name text); INSERT INTO cars VALUES (1, 'a'), (2, 'b')";
const LOST = { code: "LOG_LOST" };

/** Syncs, then syncs `forgotten` too, and puts the checkpoint back to where it was in between. */
async function restoredEvents(sql, forgotten, streams?) {
  const place = await webhookPlace();
  const { db, connection } = await connectEvents(postgres, sql, place, { streams });
  await connection.sync();
  const { entries } = await place.checkpoints.open(connection.reader.connectionId);
  const older = new Map(entries);
  await db.query(forgotten);
  await connection.sync();
  await (await place.checkpoints.open(connection.reader.connectionId)).save(older);
  return { db, connection, place, events: place.receiver.events };
}

test("a refresh sends the outbox messages that only the slot still has", async () => {
  const outbox = "CREATE TABLE outbox (id text PRIMARY KEY, aggregatetype text, aggregateid text, payload text)";
  const send = (id) => `INSERT INTO outbox VALUES ('${id}', 'car', '1', '${id}'); DELETE FROM outbox`;
  const { db, connection, events } = await restoredEvents(outbox, send("before"), [
    { name: "outbox", outbox: outboxSchema.parse({}) },
  ]);
  await db.query(send("while down"));
  await expect(connection.sync()).rejects.toMatchObject(LOST);
  await connection.sync({ type: "refresh" });
  expect(events.map(({ value }) => value)).toEqual(["before", "while down"]);
});

test.each([1, 2, 3])("the copy is still owed when a refresh is cancelled at commit %i", async (commits) => {
  const { db, connection, place, events } = await restoredEvents(CARS, "UPDATE cars SET name = 'c'");
  await db.query("DELETE FROM cars WHERE id = 1");
  const cancelling = new AbortController();
  let left = commits;
  connection.destination = intercepted(connection.destination, (method, callThrough) => {
    if (method !== "commit" || --left > 0) return callThrough();
    return callThrough().then(() => cancelling.abort(new Error("cancelled")));
  });
  await expect(connection.sync({ type: "refresh", signal: cancelling.signal })).rejects.toThrow("cancelled");
  connection.destination = destinationOf(place);
  await connection.sync();
  const since = events.slice(4).map(({ value, key }) => value.op + key.id);
  expect([...new Set(since)]).toEqual(["d1", "r2"]);
  expect(events[4].cursor).toBeGreaterThan(events[3].cursor);
});

test.each([
  ["local-json", APPEND],
  ["duckdb", "incremental_history"],
])("restored %s files in %s get what the slot has, across DDL that they have missed", async (type, syncMode) => {
  const db = await postgres.createDatabase();
  await db.query(CARS);
  const place = await newDestination(type);
  const connection = await connect(createSource("postgres", db.configuration), place, [{ name: "cars", syncMode }]);
  await connection.sync();
  const older = temporaryFolder();
  cpSync(place.localRoot, older, { recursive: true });
  await db.query("ALTER TABLE cars ADD seats int; INSERT INTO cars VALUES (3, 'c', 4); DELETE FROM cars WHERE id = 1");
  await connection.sync();
  rmSync(place.localRoot, { recursive: true });
  cpSync(older, place.localRoot, { recursive: true });

  await db.query("INSERT INTO cars VALUES (4, 'came and went', 2)");
  await db.query("DELETE FROM cars WHERE id = 4");
  await expect(connection.sync()).rejects.toMatchObject(LOST);
  await connection.sync({ type: "refresh" });
  const rows = await place.rows("cars");
  expect(pick(rows, "id", "name", "seats")).toEqual(
    expect.arrayContaining([
      [3, "c", 4],
      [4, "came and went", 2],
    ]),
  );
  if (syncMode !== APPEND)
    expect(
      rows
        .filter((row) => !row._ab_valid_to)
        .map(({ id }) => id)
        .sort(),
    ).toEqual([2, 3]);
  expect(await connection.sync()).toBe(0);
});
