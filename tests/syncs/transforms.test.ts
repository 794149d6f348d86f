import { createHmac } from "node:crypto";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { routesSchema, rowTooLarge, streamRequestSchema, toStreamRequest } from "@rowtide/core";
import { example, startMariadb, startPostgres } from "@rowtide/testkit";
import fc from "fast-check";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { withoutRowKey } from "../../packages/engine/src/mappers/disguise.ts";
import { newDestination } from "../destinations.ts";
import { connectEvents, webhookPlace } from "../events/places.ts";
import { APPEND, connect, createSource, MIRROR, pick, sorted, TOASTED } from "../pipeline.ts";

const servers = {};
beforeAll(async () => {
  [servers.postgres, servers.mysql] = await Promise.all([startPostgres(), startMariadb()]);
});
afterAll(() => Promise.all(Object.values(servers).map((server) => server.stop())));

const hashKey = "the installation's key";
const hmac = (text, key = hashKey) => createHmac("sha256", key).update(String(text)).digest("hex");
const mapper = (type, mapperConfiguration) => ({ type, mapperConfiguration });
const hash = (targetField, more) => mapper("hashing", { targetField, ...more });
const mask = (targetField, more) => mapper("masking", { targetField, ...more });
const exclude = (targetField) => mapper("field-filtering", { targetField });
const rename = (originalFieldName, newFieldName) => mapper("field-renaming", { originalFieldName, newFieldName });
const where = (where) => mapper("row-filtering", { where });

async function setUp(sql, stream, { from = "postgres", to = "postgres", source = {}, destination = {} } = {}) {
  const db = await servers[from].createDatabase();
  await db.query(sql);
  const place = await newDestination(to, servers.postgres, destination);
  const streams = [stream].flat().map((one) => ({ name: "t", ...one }));
  const connection = await connect(createSource(from, { ...db.configuration, ...source }), place, streams, { hashKey });
  await connection.sync();
  const change = async (sql, job) => {
    if (sql) await db.query(sql);
    return connection.sync(job);
  };
  const edit = (mappers) => connection.choose([{ ...streams[0], mappers }]);
  const rows = async (...fields) => sorted(await place.rows("t"), ...fields);
  return { db, place, connection, change, edit, rows };
}

/** All that a file destination holds, its state included, and all that the connection logged. */
function everythingOf({ place, connection }) {
  const paths = readdirSync(place.localRoot, { recursive: true }).map((name) => join(place.localRoot, name));
  const files = paths.filter((path) => statSync(path).isFile());
  return [...files.map((path) => readFileSync(path, "latin1")), ...connection.logs].join("\n");
}

const PEOPLE = `CREATE TABLE t (id int PRIMARY KEY, email varchar(40), card varchar(20), note varchar(40), city varchar(20));
  INSERT INTO t VALUES (1, 'secret-a', 'secret-1234', 'secret', 'Oslo'), (2, NULL, '1234', 'secret', 'Rome')`;

describe.each(["postgres", "mysql"])("from %s", (from) => {
  test("a copy, changes and a backfill are shaped alike", async () => {
    const mappers = [
      rename("CITY ", "town"),
      hash("id"),
      hash("email", { fieldNameSuffix: "_hashed", key: "own" }),
      mask("card", { keepLast: 4 }),
      exclude("note"),
      where("Town <> 'Lima'"),
    ];
    const { change, rows, place } = await setUp(PEOPLE, { mappers }, { from });
    const fields = ["town", "id", "email_hashed", "card"];
    expect(await rows(...fields)).toEqual([
      ["Oslo", hmac(1), hmac("secret-a", "own"), "****1234"],
      ["Rome", hmac(2), null, "****"],
    ]);
    await change(`UPDATE t SET id = 3 WHERE id = 1; DELETE FROM t WHERE id = 2;
      INSERT INTO t VALUES (4, 'secret-a', 'secret-é€12', 'secret', 'Pisa'), (5, 'x', 'x', 'x', 'Lima')`);
    const expected = [
      ["Oslo", hmac(3), hmac("secret-a", "own"), "****1234"],
      ["Pisa", hmac(4), hmac("secret-a", "own"), "****é€12"],
    ];
    expect(await rows(...fields)).toEqual(expected);
    await place.query("DELETE FROM t");
    await change(null, { type: "backfill" });
    expect(await rows(...fields)).toEqual(expected);
    expect(JSON.stringify(await place.rows("t"))).not.toMatch(/secret|note|city/);
  });

  test("a hidden column stays hidden under a new name, and so does one that takes its name", async () => {
    const mappers = [hash("email"), mask("card"), exclude("note"), where("city = 'Oslo'")];
    const run = await setUp(PEOPLE, { mappers }, { from, to: "local-json" });
    await run.change(`UPDATE t SET email = 'secret-b' WHERE id = 1;
      ALTER TABLE t RENAME COLUMN email TO mail; ALTER TABLE t RENAME COLUMN note TO remark;
      ALTER TABLE t RENAME COLUMN city TO town; UPDATE t SET mail = 'secret-c' WHERE id = 1`);
    await run.change("ALTER TABLE t ADD COLUMN email text; UPDATE t SET email = 'secret-d' WHERE id = 1");
    expect(pick(await run.place.rows("t"), "email", "mail")).toEqual([
      [hmac("secret-a"), undefined],
      [hmac("secret-b"), undefined],
      [undefined, hmac("secret-c")],
      [hmac("secret-d"), hmac("secret-c")],
    ]);
    expect(everythingOf(run)).not.toContain("secret");
  });

  test("a renamed column stays hidden under a new destination name, when another has its old name", async () => {
    const sql = "CREATE TABLE t (id int PRIMARY KEY, email text); INSERT INTO t VALUES (1, 'secret')";
    const run = await setUp(sql, { mappers: [mask("email")] }, { from });
    await run.change("ALTER TABLE t RENAME COLUMN email TO mail; ALTER TABLE t ADD email text");
    run.connection.settings.prefix = "new_";
    await run.change();
    expect(pick(await run.place.rows("new_t"), "mail", "email")).toEqual([["****", null]]);
  });

  test("mappers that are edited for a rename or a drop still hide the changes from before it", async () => {
    const run = await setUp(
      PEOPLE,
      { mappers: [hash("email"), mask("card"), exclude("note")] },
      { from, to: "local-json" },
    );
    await run.db.query(`UPDATE t SET email = 'secret-b' WHERE id = 1; ALTER TABLE t RENAME COLUMN email TO mail;
      ALTER TABLE t DROP COLUMN note; UPDATE t SET mail = 'secret-c' WHERE id = 1`);
    await run.edit([hash("mail"), mask("card")]);
    await run.change();
    expect(pick((await run.place.rows("t")).slice(2), "email", "mail")).toEqual([
      [hmac("secret-b"), undefined],
      [undefined, hmac("secret-c")],
    ]);
    expect(everythingOf(run)).not.toContain("secret");
  });

  test("a hidden column that gives way to a new one stops the stream", async () => {
    const { change, edit, rows } = await setUp(
      PEOPLE,
      { syncMode: "full_refresh_overwrite", mappers: [hash("email")] },
      { from },
    );
    const replacing = "ALTER TABLE t ADD COLUMN mail text; UPDATE t SET mail = email; ALTER TABLE t DROP COLUMN email";
    await expect(change(replacing)).rejects.toMatchObject({ code: "MAPPED_FIELD_GONE" });
    await edit([hash("mail")]);
    await change();
    expect(await rows("id", "mail")).toEqual([
      [1, hmac("secret-a")],
      [2, null],
    ]);
  });

  test("a column that is added stays out of a chosen list", async () => {
    const stream = { selectedFields: ["id", "email"], mappers: [where("city = 'Oslo'")] };
    const { change, place } = await setUp(PEOPLE, stream, { from });
    await change("ALTER TABLE t ADD COLUMN added int; UPDATE t SET added = 1, city = 'Oslo'");
    const rows = await place.rows("t");
    expect(rows.map((row) => Object.keys(row).filter((name) => name[0] !== "_"))).toEqual(
      Array(2).fill(["id", "email"]),
    );
  });
});

const id = fc.integer({ min: 1, max: 5 });
const step = fc.oneof(
  fc.tuple(id, id).map(([id, n]) => `INSERT INTO t VALUES (${id}, ${n}, ${id} || ${TOASTED}) ON CONFLICT DO NOTHING`),
  fc.tuple(id, id).map(([id, n]) => `UPDATE t SET n = nullif(${n}, 1) WHERE id = ${id}`),
  fc.tuple(id, id).map(([id, to]) => `UPDATE t SET id = ${to} WHERE id = ${id} AND ${to} NOT IN (SELECT id FROM t)`),
  fc.constant("UPDATE t SET n = 6 - n"),
  id.map((id) => `DELETE FROM t WHERE id = ${id}`),
);

test.each([
  ["postgres", "DEFAULT", "n > 2", {}],
  ["postgres", "DEFAULT", "n > 2 AND body LIKE '_c4%'", { cdc_deletion_mode: "Soft delete" }],
  ["duckdb", "FULL", "n > 2", {}],
  ["postgres", "DEFAULT", "id < 4", {}],
  ["local-json", "DEFAULT", "n > 2", {}],
])("%s holds just the matching rows, whole (identity %s, %s)", async (to, identity, filter, destination) => {
  const sql = `CREATE TABLE t (id int PRIMARY KEY, n int, body text); ALTER TABLE t REPLICA IDENTITY ${identity}`;
  const { db, change, place } = await setUp(sql, { mappers: [hash("body"), where(filter)] }, { to, destination });
  for (const steps of fc.sample(fc.array(step, { minLength: 10, maxLength: 20 }), { seed: 4, numRuns: 4 })) {
    await change(steps.join(";"));
    const latest = new Map((await place.rows("t")).map((row) => [row.id, row]));
    const present = [...latest.values()].filter((row) => !row._ab_cdc_deleted_at);
    const matching = (await db.query(`SELECT * FROM t WHERE ${filter}`)).map((row) => ({
      ...row,
      body: hmac(row.body),
    }));
    expect(sorted(present, "id", "n", "body")).toEqual(sorted(matching, "id", "n", "body"));
  }
});

test("a large value that an update leaves alone is not hashed again", async () => {
  const sql = `CREATE TABLE t (id int PRIMARY KEY, n int, body text); INSERT INTO t VALUES (1, 0, ${TOASTED})`;
  const { db, change, rows } = await setUp(sql, { mappers: [hash("id"), hash("body")] });
  await change("UPDATE t SET n = 1; UPDATE t SET id = 2");
  const [{ body }] = await db.query("SELECT body FROM t");
  expect(await rows("id", "n", "body", "_airbyte_meta")).toEqual([[hmac(2), 1, hmac(body), null]]);
});

test("a soft-deleting mirror never hears of a row that does not match", async () => {
  const destination = { cdc_deletion_mode: "Soft delete" };
  const { change, place } = await setUp(PEOPLE, { mappers: [where("city = 'Oslo'")] }, { destination });
  await change("UPDATE t SET city = 'Lima'; DELETE FROM t WHERE id = 2");
  expect(pick(await place.rows("t"), "id", "city", "_ab_cdc_deleted_at")).toEqual([[1, "Oslo", expect.any(String)]]);
});

test("appended changes show a row leave and arrive, and nothing of it in between", async () => {
  const { change, place } = await setUp(
    PEOPLE,
    { mappers: [where("city = 'Oslo'")] },
    { from: "mysql", to: "local-json" },
  );
  await change("UPDATE t SET city = 'Lima'; UPDATE t SET note = 'x'; UPDATE t SET city = 'Oslo' WHERE id = 2");
  expect((await place.rows("t")).map((row) => [row.id, row.city, row._ab_cdc_deleted_at !== null])).toEqual([
    [1, "Oslo", false],
    [1, "Oslo", true],
    [2, "Oslo", false],
  ]);
});

test("a mirror without a key is filtered and masked", async () => {
  const sql = `CREATE TABLE t (n int, v text); ALTER TABLE t REPLICA IDENTITY FULL;
    INSERT INTO t VALUES (1, 'a'), (1, 'b'), (2, 'c'), (3, 'd')`;
  const { change, rows } = await setUp(sql, { syncMode: MIRROR, mappers: [mask("v"), where("n < 3")] });
  await change("UPDATE t SET n = 4 - n WHERE v <> 'a'; UPDATE t SET n = 0 WHERE v = 'c'");
  expect((await rows("n", "v")).join(" ")).toBe("0,**** 1,**** 1,****");
});

test.each(["postgres", "duckdb"])("a mirror with a cursor in %s loses the rows that stop matching", async (to) => {
  const sql = "CREATE TABLE t (id int PRIMARY KEY, at int, v text); INSERT INTO t VALUES (1, 1, 'in'), (2, 2, 'out')";
  const source = { replication_method: { method: "Standard" } };
  const { change, rows } = await setUp(
    sql,
    { cursorField: "at", mappers: [hash("id"), where("v = 'in'")] },
    { source, to },
  );
  expect(await rows("id")).toEqual([[hmac(1)]]);
  await change("UPDATE t SET at = at + 2, v = CASE v WHEN 'in' THEN 'out' ELSE 'in' END");
  expect(await rows("id")).toEqual([[hmac(2)]]);
});

test("an edit copies a mirror again only if its rows would be wrong", async () => {
  const { change, edit, rows } = await setUp(PEOPLE, {});
  const copiedFor = async (mappers) => edit(mappers).then(() => change());
  expect(await copiedFor([rename("city", "town")])).toBe(0);
  expect(await copiedFor([rename("city", "town"), exclude("note")])).toBe(2);
  await change("UPDATE t SET note = 'new' WHERE id = 1");
  expect((await rows("town", "note")).join(" ")).toBe("Oslo, Rome,");
  expect(await copiedFor([rename("city", "town"), hash("email"), hash("id")])).toBe(2);
  expect(await copiedFor([hash("id"), hash("email")])).toBe(0);
  expect(await copiedFor([hash("email", { key: "new" }), where("id = 1")])).toBe(1);
  expect(await rows("id", "email", "city")).toEqual([[1, hmac("secret-a", "new"), "Oslo"]]);
  expect(await copiedFor([])).toBe(2);
  expect(await rows("id", "email", "note")).toEqual([
    [1, "secret-a", "new"],
    [2, null, "secret"],
  ]);
});

test.each([
  ["excluded", { mappers: [exclude("note"), rename("city", "note")] }, null],
  ["no longer selected", { selectedFields: ["id", "city"], mappers: [rename("city", "note")] }, "secret"],
])("a column is renamed to the name of one that is %s", async (_, stream, earlier) => {
  const { change, connection, rows } = await setUp(PEOPLE, {});
  await connection.choose([{ name: "t", ...stream }]);
  await change();
  expect(await change("UPDATE t SET city = 'Lima' WHERE id = 2")).toBe(1);
  expect(await rows("id", "note", "note_old")).toEqual([
    [1, "Oslo", earlier],
    [2, "Lima", earlier],
  ]);
});

test("a foreign key's action reaches the rows of merged shards", async () => {
  const shards = ["t1", "t2"].map(
    (name) => `CREATE TABLE ${name} (id int PRIMARY KEY, p int, FOREIGN KEY (p) REFERENCES p (id) ON DELETE SET NULL);
      INSERT INTO ${name} VALUES (1, 1), (2, 2)`,
  );
  const db = await servers.mysql.createDatabase();
  await db.query(`CREATE TABLE p (id int PRIMARY KEY); INSERT INTO p VALUES (1), (2); ${shards.join(";")}`);
  const place = await newDestination("postgres", servers.postgres);
  const routes = [{ pattern: ".*\\.t\\d", replacement: "t", keyField: "shard" }];
  const connection = await connect(createSource("mysql", db.configuration), place, [], { routes });
  await connection.sync();
  await db.query("DELETE FROM p WHERE id = 1");
  await connection.sync();
  const rows = sorted(await place.rows("t"), "shard", "id", "p", "_ab_cdc_deleted_at");
  expect(rows.map((row) => String(row).split(".")[1])).toEqual(["t1,1,,", "t1,2,2,", "t2,1,,", "t2,2,2,"]);
});

test("the original of a replaced value is noted only for a column that arrives as it is", async () => {
  const sql = "CREATE TABLE t (id int PRIMARY KEY, a json, b json, c json); SET check_constraint_checks = 0";
  const mappers = [hash("a"), exclude("b"), rename("c", "d")];
  const { change, place } = await setUp(sql, { syncMode: APPEND, mappers }, { from: "mysql", to: "local-json" });
  await change("INSERT INTO t VALUES (1, 'bad a', 'bad b', 'bad c')");
  const [{ _airbyte_meta }] = await place.rows("t");
  expect(pick(_airbyte_meta.changes, "field", "original")).toEqual([
    ["a", undefined],
    ["d", "bad c"],
  ]);
});

test.each([
  ["hashed", { mappers: [hash("id")] }],
  ["filtered", { mappers: [where("id = 11")] }],
  ["begun without a copy", { initialCopy: false }],
])("a cascade does not go by way of a table that is %s", async (_, middle) => {
  const sql = `CREATE TABLE top (id int PRIMARY KEY);
    CREATE TABLE middle (id int PRIMARY KEY, up int, FOREIGN KEY (up) REFERENCES top (id) ON DELETE CASCADE);
    CREATE TABLE t (id int PRIMARY KEY, up int, FOREIGN KEY (up) REFERENCES middle (id) ON DELETE CASCADE);
    INSERT INTO top VALUES (1), (2); INSERT INTO middle VALUES (10, 1), (11, 2); INSERT INTO t VALUES (20, 10), (21, 11)`;
  const { change, rows } = await setUp(sql, [{}, { name: "middle", ...middle }], { from: "mysql" });
  await change("DELETE FROM top WHERE id = 1");
  expect(await rows("id")).toEqual([[21]]);
});

test("messages show no hidden value in a key, a header or a before image", async () => {
  const sql = `${PEOPLE}; ALTER TABLE t DROP id, REPLICA IDENTITY FULL; DELETE FROM t WHERE email IS NULL;
    ALTER TABLE t ADD PRIMARY KEY (email)`;
  const place = await webhookPlace();
  const mappers = [
    hash("email"),
    rename("email", "who"),
    mask("card"),
    exclude("note"),
    where("city NOT LIKE 'secret%'"),
  ];
  const { db, connection } = await connectEvents(servers.postgres, sql, place, {
    streams: [{ name: "t", mappers }],
    hashKey,
  });
  await connection.sync();
  await db.query(`UPDATE t SET city = 'Pisa'; UPDATE t SET email = 'secret-b'; UPDATE t SET city = 'secret-1';
    UPDATE t SET city = 'secret-2'; UPDATE t SET city = 'Bari'`);
  await connection.sync();
  const events = await place.events("public.t");
  const [a, b] = [hmac("secret-a"), hmac("secret-b")];
  expect(events.map(({ key, value }) => [value.op, key.who, value.before?.city])).toEqual([
    ["r", a, undefined],
    ["u", a, "Oslo"],
    ["d", a, "Pisa"],
    ["c", b, undefined],
    ["d", b, "Pisa"],
    ["c", b, undefined],
  ]);
  expect(JSON.stringify(events)).not.toContain("secret");
});

test.each([
  ["renamed", rename("id", "code"), /the key value "a\?" in code/],
  ["hashed", hash("id"), /a key value in id/],
])("a key that the source replaces stops a mirror, also when it is %s", async (_, mapper, message) => {
  const sql = "CREATE TABLE t (id char(2) CHARSET cp1250 PRIMARY KEY); INSERT INTO t VALUES (x'6181')";
  const synced = setUp(sql, { mappers: [mapper] }, { from: "mysql" }).then(({ connection }) => connection.sync());
  await expect(synced).rejects.toThrow(message);
});

test("a row that is too large is named without its key", () => {
  const { message } = rowTooLarge({ name: "t", key: ["email"] }, () => "secret\ntakes more than");
  expect(withoutRowKey(message)).toMatch(/^In t, a row takes more than \d+ MB, which is the limit.$/);
});

test("an append stream with a cursor and mappers gets each row once", async () => {
  const source = { replication_method: { method: "Standard" } };
  const { change, edit, rows } = await setUp(PEOPLE, { cursorField: "id" }, { source, to: "local-json" });
  await edit([hash("email")]);
  expect(await change("INSERT INTO t (id, email) VALUES (3, 'c')")).toBe(1);
  expect(await change()).toBe(0);
  expect((await rows("id", "email")).at(-1)).toEqual([3, hmac("c")]);
});

test("a history keeps its changes through an edit, and closes the rows that no longer match", async () => {
  const { db, change, edit, place } = await setUp(PEOPLE, { syncMode: "incremental_history", mappers: [hash("id")] });
  await db.query("UPDATE t SET city = 'Pisa' WHERE id = 1; UPDATE t SET city = 'Bari' WHERE id = 1");
  await edit([hash("id"), where("city <> 'Rome'")]);
  await change();
  await change("UPDATE t SET city = 'Rome'; UPDATE t SET city = 'Lima' WHERE id = 2");
  const versions = await place.query("SELECT city, _ab_valid_to IS NULL AS open FROM t");
  expect(sorted(versions, "city", "open").join(" ")).toBe("Bari,false Lima,true Oslo,false Pisa,false Rome,false");
});

test("the examples in the docs give what they say", async () => {
  const [stream, order, routes, users] = [
    example("docs/transforms.md", "mappers"),
    example("docs/transforms.md", "mapped-row"),
    example("docs/transforms.md", "routes"),
    example("docs/transforms.md", "merged-rows"),
  ].map((text) => JSON.parse(text));
  const { connection, place } = await setUp(
    example("docs/transforms.md", "orders") + example("docs/transforms.md", "shards"),
    toStreamRequest(streamRequestSchema.parse(stream)),
    {
      source: { schemas: ["public", "schema1", "schema2"] },
    },
  );
  const shown = (row) => Object.fromEntries(Object.entries(row).filter(([name]) => !/^_(ab|airbyte)_/.test(name)));
  expect((await place.rows("orders")).map(shown)).toEqual([order]);
  connection.settings.routes = routesSchema.parse(routes);
  await connection.choose(["schema1", "schema2"].map((namespace) => ({ namespace, name: "users" })));
  await connection.sync();
  expect((await place.query("SELECT * FROM all_shards.users ORDER BY name")).map(shown)).toEqual(users);
});

test("settings that cannot work are refused by name", async () => {
  const { connection } = await setUp(PEOPLE, {});
  for (const [stream, code] of [
    [{ mappers: [mask("id")] }, "MAPPER_INVALID"],
    [{ mappers: [rename("id", "key"), exclude("key")] }, "MAPPER_INVALID"],
    [{ mappers: [rename("city", "email")] }, "MAPPER_INVALID"],
    [{ mappers: [hash("email", { fieldNameSuffix: "_h" }), where("email_h = 'x'")] }, "MAPPER_INVALID"],
    [{ mappers: [hash("missing")] }, "FIELD_NOT_FOUND"],
    [{ mappers: [where("id = 'one'")] }, "FILTER_INVALID"],
    [{ outbox: {} }, "OUTBOX_NOT_SUPPORTED"],
    [{ syncMode: "full_refresh_append", initialCopy: false }, "INITIAL_COPY_REQUIRED"],
  ]) {
    await expect(connection.choose([{ name: "t", ...stream }])).rejects.toMatchObject({ code });
  }
  await connection.choose([{ name: "t", mappers: [hash("email")] }]);
  connection.settings.hashKey = undefined;
  await expect(connection.sync()).rejects.toMatchObject({ code: "HASH_KEY_REQUIRED" });
});

test("a filter keeps the rows that PostgreSQL's WHERE does", async () => {
  const columns = "id int, d numeric, f real, v text, c char(4), b boolean, at timestamptz, day date, u uuid";
  const filters = [
    ...["d > 9007199254740992.5", "d <= -1.5", "d = 1e1", "d BETWEEN -.5 AND 10", "id NOT IN (1, 3)", "f >= 0.5"],
    ...["v LIKE 'i_''%\\%'", "v NOT LIKE '%é%'", "c = 'ab'", "b", "NOT b", "b IS NOT TRUE", "v IS NULL OR id = 2"],
    ...["at >= '2024-03-10T03:30+01:00'", "at < '2024-03-10 02:30:00.5Z'", "day < '2024-01-01'"],
    ...["NOT (d > 0 AND b) or id = 1", "u = 'A0EEBC999C0B4EF8BB6D6BB9BD380A11'"],
  ];
  const sql = `CREATE TABLE t (${columns}); INSERT INTO t VALUES
    (1, 9007199254740993, 0.5, 'it''s 5%', 'ab', true, '2024-03-10 02:30:00+00', '0044-03-15 BC', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'),
    (2, -1.50, 'NaN', 'café', 'abc', false, '2024-03-10 02:30:00.51+00', '12000-01-01', NULL),
    (3, 10.00, -2, '', '', true, '-infinity', 'infinity', NULL), (5, 'NaN', 1e-9, 'it''s', NULL, false, 'infinity', '2023-12-31', NULL);
    INSERT INTO t (id) VALUES (4); ${filters.map((_, at) => `CREATE VIEW v${at} AS SELECT * FROM t`).join(";")}`;
  const not = { type: "NOT", conditions: [{ type: "EQUAL", fieldName: "v", comparisonValue: "café" }] };
  const streams = filters.map((filter, at) => ({ name: `v${at}`, mappers: [where(filter)] }));
  const airbyte = { mappers: [mapper("row-filtering", { conditions: not })] };
  const { db, place, rows } = await setUp(sql, [...streams, airbyte], { to: "local-json" });
  for (const [at, filter] of filters.entries())
    expect(sorted(await place.rows(`v${at}`), "id"), filter).toEqual(
      sorted(await db.query(`SELECT id FROM t WHERE ${filter}`), "id"),
    );
  expect((await rows("id")).flat()).toEqual([1, 3, 4, 5]);
});
