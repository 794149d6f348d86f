import { type DatabaseServer, startMariadb } from "@rowtide/testkit";
import fc from "fast-check";
import { afterAll, beforeAll, expect, test } from "vitest";
import { createReader, rowsOf, Trial } from "../trial.ts";

let server: DatabaseServer;
beforeAll(async () => {
  const settings = { binlog_row_value_options: "PARTIAL_JSON", binlog_transaction_compression: "OFF" };
  server = await startMariadb({ tls: true, settings });
  await createReader(server);
});
afterAll(() => server.stop());

const KEYS = ["a", "bb", "z", "a b", "é", '\\"q\\\\', "\\n", "1", "", "x.y[0]", "$", "😀", "last"];
const DOCUMENT = `{"a": {"a": [1, [2, 3], {"z": 4}], "a b": "long enough to be replaced in place"}, "bb": [1.5, "two", null],
  "é": {"😀": 12345678901234567890}, "": {"": 1e300}, "padding": "${"x".repeat(2000)}"}`;
const VALUES = [
  ...["1", "70000", "-9223372036854775808", "1.50", "1e-7", "'é\\n'", "''", "TRUE", "NULL", "REPEAT('y', 70000)"],
  ...["JSON_ARRAY()", "JSON_OBJECT('z', JSON_ARRAY(1, 2), 'a', 0)", "DATE '2024-03-10'", "x'00ff'"],
];

const leg = fc.oneof(
  fc.constantFrom(".a", ".bb"),
  fc.constantFrom(...KEYS).map((key) => `."${key}"`),
  fc.constantFrom("[0]", "[1]", "[9]", "[last]", "[last-1]", "[last-9]"),
);
const path = fc
  .array(leg, { minLength: 1, maxLength: 3 })
  .map((legs) => `'$${legs.join("").replaceAll("\\", "\\\\")}'`);
const edit = fc.tuple(fc.constantFrom("SET", "SET", "REPLACE", "REMOVE"), path, fc.constantFrom(...VALUES));
const edited = (column: string) =>
  fc
    .array(edit, { minLength: 1, maxLength: 4 })
    .map((edits) =>
      edits.reduce(
        (inner, [how, at, value]) => `JSON_${how}(${inner}, ${at}${how === "REMOVE" ? "" : `, ${value}`})`,
        column,
      ),
    );

async function following() {
  const database = await server.createDatabase();
  await database.query("CREATE TABLE t (id int PRIMARY KEY, u json, v json, n int, w json)");
  await database.query("INSERT INTO t VALUES (1, NULL, ?, 0, ?), (2, '[]', ?, 0, NULL)", Array(3).fill(DOCUMENT));
  const trial = new Trial(database);
  await trial.copy();
  return { trial, run: database.query };
}

test("partial JSON updates give the documents that SELECT gives", async () => {
  const { trial, run } = await following();
  const selected: string[] = [];
  for (const [index, [v, w]] of fc.sample(fc.tuple(edited("v"), edited("w")), { seed: 32, numRuns: 300 }).entries()) {
    const [sql, values] = index % 20 ? [`v = ${v}, w = ${w}`, undefined] : ["v = ?, w = v", [DOCUMENT]];
    const rows = await run(`UPDATE t SET n = n + 1, ${sql}; SELECT * FROM t ORDER BY id`, values);
    selected.push(...rows.map((row) => `update t ${Object.values(row).map(String).join("|")}`));
  }
  const { lines, doubts } = await trial.sync();
  expect(doubts).toEqual([]);
  const updates = lines.filter((line) => line.startsWith("update"));
  expect(updates).toHaveLength(selected.length);
  for (const [index, line] of updates.entries()) expect(line).toBe(selected[index]);
  const events = await run(`SHOW BINLOG EVENTS IN '${trial.position!.file}'`);
  expect(events.filter(({ Event_type: type }) => type === "Update_rows_partial").length).toBeGreaterThan(250);
});

test("edits without their document are a gap, and other columns of such a session arrive", async () => {
  const { trial, run } = await following();
  await run("SET binlog_row_image = MINIMAL; UPDATE t SET n = 5 WHERE id = 1");
  expect(rowsOf((await trial.sync({ mirror: true })).batches.t!)[1]).toEqual([
    "1",
    undefined,
    undefined,
    "5",
    undefined,
  ]);
  await run("UPDATE t SET v = JSON_SET(v, '$.bb[0]', 2)");
  expect(await trial.sync({ mirror: true })).toMatchObject({ lines: [], doubts: ["t gap"] });
});
