import { outboxSchema } from "@rowtide/core";
import { startPostgres } from "@rowtide/testkit";
import { afterAll, expect, test } from "vitest";
import { newDestination } from "../destinations.ts";
import { connectEvents, webhookPlace } from "../events/places.ts";
import { connect, createSource, sorted } from "../pipeline.ts";

const server = await startPostgres();
afterAll(() => server.stop());

test.each(["postgres", "duckdb", "local-json"])(
  "streams with no copy miss nothing when routed anew in %s",
  async (type) => {
    const db = await server.createDatabase();
    await db.query(
      "CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (id int PRIMARY KEY); INSERT INTO a VALUES (1)",
    );
    const place = await newDestination(type, server);
    const streams = ["a", "b"].map((name) => ({ name, initialCopy: false }));
    const connection = await connect(createSource("postgres", db.configuration), place, streams);
    await connection.sync();

    await db.query("INSERT INTO a VALUES (2); ALTER TABLE b ADD v int; INSERT INTO b VALUES (3, 3)");
    connection.settings.routes = [{ pattern: ".*", replacement: "merged" }];
    await connection.sync();
    expect(sorted(await place.rows("merged"), "id")).toEqual([[2], [3]]);
  },
);

test("an outbox loses no message to a prefix or a clear, and sends no old row when it comes back", async () => {
  const place = await webhookPlace();
  const outbox = { name: "outbox", outbox: outboxSchema.parse({}) };
  const { db, connection } = await connectEvents(
    server,
    `CREATE TABLE outbox (id int PRIMARY KEY, aggregatetype text, aggregateid text, payload json);
     CREATE TABLE other (id int PRIMARY KEY); INSERT INTO outbox VALUES (0, 'order')`,
    place,
    { streams: [outbox] },
  );
  const publish = (id) => db.query(`INSERT INTO outbox VALUES (${id}, 'order')`);
  await connection.sync();
  for (const [id, prefix] of Object.entries({ 1: "new_", 2: "" })) {
    await publish(id);
    connection.settings.prefix = prefix;
    if (prefix) await connection.sync({ type: "clear" });
    await connection.sync();
  }
  await publish(3);
  await connection.sync({ type: "clear" });
  await connection.sync();
  for (const streams of [[{ name: "other" }], [outbox]]) {
    await connection.choose(streams);
    await connection.sync();
  }
  await publish(4);
  await connection.sync();
  expect(place.receiver.events.map(({ headers }) => headers.id)).toEqual(["1", "2", "3", "4"]);
});

test("a stream with no copy waits with its changes while its new name is taken", async () => {
  const db = await server.createDatabase();
  await db.query("CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (id int PRIMARY KEY)");
  const place = await newDestination("postgres", server);
  await place.query("CREATE TABLE taken (id int)");
  const streams = [{ name: "a", initialCopy: false }, { name: "b" }];
  const connection = await connect(createSource("postgres", db.configuration), place, streams);
  await connection.sync();

  await db.query("INSERT INTO a VALUES (1)");
  connection.settings.routes = [{ pattern: "public.a", replacement: "taken" }];
  await expect(connection.sync()).rejects.toMatchObject({ code: "DESTINATION_NAME_TAKEN" });
  connection.settings.routes = [{ pattern: "public.a", replacement: "free" }];
  await connection.sync();
  expect(sorted(await place.rows("free"), "id")).toEqual([[1]]);
});
