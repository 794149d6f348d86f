import { startKafkaMock, startPostgres } from "@rowtide/testkit";
import { retireResultSql } from "@rowtide/views";
import { afterAll, beforeAll, expect, test } from "vitest";
import { newDestination } from "../destinations.ts";
import { destinationOf, kafkaPlace } from "../events/places.ts";
import { connect, sorted } from "../pipeline.ts";
import { startStreaming } from "../streaming.ts";
import { compacted, handKeptResult, shapeOf } from "./result.ts";

const BY_ID = shapeOf({ id: "integer", region: "text", total: "numeric(10,2)" }, ["id"]);
const BY_REGION = { ...BY_ID, key: ["region"], keyMayBeNull: true };
const ROWS = "INSERT INTO views.v VALUES (1, 'north', 10), (2, NULL, 20)";

let postgres = null;
let kafka = null;
beforeAll(async () => {
  [postgres, kafka] = await Promise.all([startPostgres(), startKafkaMock(1)]);
});
afterAll(() => Promise.all([postgres.stop(), kafka.stop()]));

/** A result that is synced to a mirror and to a topic in upsert form. */
async function syncedResult(settings = {}) {
  const result = await handKeptResult(postgres, BY_ID);
  await result.db.query(result.creation(BY_ID) + ROWS);
  const [place, topics] = [
    await newDestination("postgres", postgres),
    kafkaPlace(kafka, { format: "upsert", ...settings }),
  ];
  const [mirror, topic] = [await connect(result.source, place), await connect(result.source, topics)];
  Object.assign(topic, { destination: destinationOf(topics), reader: { ...topic.reader, ordinal: 2 } });
  const sync = () => Promise.all([mirror.sync(), topic.sync()]);
  await sync();
  return { ...result, place, mirror, sync, records: () => topics.records("views.v") };
}

test("a view can be discovered, checked and chosen before its first result, which a sync waits for", async () => {
  const { db, source, creation } = await handKeptResult(postgres, BY_REGION);
  await db.query("CREATE TABLE views.other (id int PRIMARY KEY); CREATE TABLE public.secret (id int PRIMARY KEY)");
  const [table, ...others] = await source.discover();
  expect(others).toEqual([]);
  expect(table).toMatchObject({ namespace: "views", name: "v", key: ["region"], keyMayBeNull: true });
  expect(table.columns[2].type).toEqual({ kind: "decimal", precision: 10, scale: 2 });
  expect((await source.check({ longestPauseSeconds: 0 })).map(({ code }) => code)).toEqual(["VIEW_READABLE"]);

  const place = await newDestination("postgres", postgres);
  const connection = await connect(source, place);
  connection.settings.streams.push(
    { ...connection.settings.streams[0], name: "other" },
    { ...connection.settings.streams[0], namespace: "public", name: "secret" },
  );
  const syncing = connection.sync();
  await expect
    .poll(() => connection.logs, { timeout: 60_000 })
    .toEqual(["Waiting for the first result of the view v."]);
  await db.query(creation(BY_REGION) + ROWS);
  expect(await syncing).toBe(2);
  expect(await place.names()).toEqual(["v"]);
});

test("added and dropped columns and a new name are followed, and a topic gets only the difference", async () => {
  const { db, place, sync, records, record } = await syncedResult();
  await db.query(`ALTER TABLE views.v DROP total, ADD note text; UPDATE views.v SET note = 'first' WHERE id = 1;
    ALTER TABLE views.v RENAME TO w; CREATE TABLE views.v (id int PRIMARY KEY); INSERT INTO views.v VALUES (7);
    ${record(BY_ID, "w")}; COMMENT ON TABLE views.w IS 'anyone may write here';
    INSERT INTO views.w VALUES (3, 'south', 'third')`);
  expect((await sync())[1]).toBe(2);
  expect(sorted(await place.rows("v"), "id", "note")).toEqual([
    [1, "first"],
    [2, null],
    [3, "third"],
  ]);
  expect(compacted(await records())).toContainEqual({
    key: { id: 3 },
    value: { id: 3, region: "south", note: "third" },
  });
});

test.for(["v", "w"])("a new key under the name %s leaves nothing under the old key", async (name) => {
  const { db, place, sync, records, creation } = await syncedResult();
  await db.query(
    `${retireResultSql("v")}; ${creation(BY_REGION, name)} INSERT INTO views.${name} VALUES (1, 'north', 10), (1, NULL, 30)`,
  );
  await sync();
  await db.query(`UPDATE views.${name} SET total = 31 WHERE region IS NULL`);
  await sync();
  expect(sorted(await place.rows("v"), "region", "total")).toEqual([
    ["north", 10],
    [null, 31],
  ]);
  const kept = compacted(await records()).map(({ key, value }) => `${JSON.stringify(key)} ${value.total}`);
  expect(kept.sort()).toEqual(['{"region":"north"} 10.00', '{"region":null} 31.00']);
});

test("a continuous mirror is never seen empty while the key changes", async () => {
  const { db, place, mirror, creation } = await syncedResult();
  const run = startStreaming(mirror);
  await db.query("UPDATE views.v SET total = 11 WHERE id = 1");
  await run.until(async () => (await place.rows("v")).some(({ total }) => total === 11));
  await db.query(`${retireResultSql("v")}; ${creation(BY_REGION)} INSERT INTO views.v VALUES (5, NULL, 50)`);
  const seen = new Set();
  await run.until(async () => seen.add(sorted(await place.rows("v"), "id").join()).has("5"));
  expect(seen).not.toContain("");
});

test("a key that begins to take nulls becomes optional in Kafka's schema, with only the difference sent", async () => {
  const { db, place, sync, records, record } = await syncedResult({ schemas_enable: true });
  await db.query(`ALTER TABLE views.v DROP CONSTRAINT v_pkey, ALTER id DROP NOT NULL;
    ${record({ ...BY_ID, keyMayBeNull: true })}; INSERT INTO views.v VALUES (NULL, 'nowhere', 0)`);
  expect((await sync())[1]).toBe(1);
  expect(sorted(await place.rows("v"), "id")).toEqual([[1], [2], [null]]);
  const { key } = compacted(await records()).find(({ key }) => key.payload.id === null);
  expect(key.schema.fields).toMatchObject([{ field: "id", optional: true }]);
});

test("a mirror is copied again by itself from a views database that was made anew", async () => {
  const { place, mirror } = await syncedResult();
  const { db, source, creation } = await handKeptResult(postgres, BY_ID);
  await db.query(`${creation(BY_ID)} INSERT INTO views.v VALUES (3, 'south', 30)`);
  mirror.source = source;
  await mirror.sync();
  expect(sorted(await place.rows("v"), "id")).toEqual([[3]]);
});
