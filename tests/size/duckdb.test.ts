import { startPostgres } from "@rowtide/testkit";
import { expect, onTestFinished, test } from "vitest";
import { newDestination } from "../destinations.ts";
import { connect, createSource, TOASTED } from "../pipeline.ts";

test("a transaction across many mirrors leaves each exact, and what the user has added to it", async () => {
  const postgres = await startPostgres();
  onTestFinished(() => postgres.stop());
  // The first tables use up the temporary ones, so that the others are changed through a view or written anew.
  const fillers = Array.from({ length: 16 }, (_, nth) => `filler_${nth}`);
  const others = ["plain", "indexed", "commented", "defaulted", "long", "toasted", "grown"];
  const each = (names, statement) => names.map(statement).join(";");
  const source = await postgres.createDatabase();
  await source.query(`
    ${each([...fillers, ...others], (t) => `CREATE TABLE ${t} (id int PRIMARY KEY, n int, v text)`)};
    ${each([...fillers, ...others], (t) => `INSERT INTO ${t} SELECT id, 0, 'a' FROM generate_series(1, 5) id`)};
    INSERT INTO long SELECT id, 0, 'a' FROM generate_series(6, 10001) id;
    UPDATE toasted SET v = ${TOASTED} WHERE id = 5`);
  const place = await newDestination("duckdb", postgres);
  const connection = await connect(createSource("postgres", source.configuration), place);
  await connection.sync();
  await place.query(`CREATE VIEW seen AS SELECT id FROM plain; CREATE INDEX by_n ON indexed (n);
    COMMENT ON COLUMN commented.n IS 'mine'; ALTER TABLE defaulted ALTER n SET DEFAULT 7`);

  const change = (t) =>
    `UPDATE ${t} SET n = 1 WHERE id = 1; DELETE FROM ${t} WHERE id = 2; UPDATE ${t} SET id = 0 WHERE id = 3`;
  const changeAgain = (t) => `INSERT INTO ${t} VALUES (2, 2, 'back'); DELETE FROM ${t} WHERE id = 0`;
  await source.query(`BEGIN; ${each(fillers, change)};
    INSERT INTO grown SELECT id, 0, repeat('g', 1000) FROM generate_series(6, 9000) id;
    ${each(others, change)};
    INSERT INTO filler_0 SELECT id, 0, repeat('f', 1000) FROM generate_series(6, 9000) id;
    UPDATE toasted SET n = 3 WHERE id = 5; ${each(others, changeAgain)}; COMMIT`);
  await connection.sync();

  const contents = `${[...fillers, ...others].map((t) => `SELECT '${t}' AS t, id, n, md5(v) AS v FROM ${t}`).join(" UNION ALL ")} ORDER BY t, id`;
  expect(await place.query(contents)).toEqual(await source.query(contents));
  expect(
    await place.query(`SELECT (SELECT count(*)::int FROM seen) AS seen, (SELECT index_name FROM duckdb_indexes()) AS index,
      max(comment) AS comment, max(column_default) AS default FROM duckdb_columns() WHERE NOT internal`),
  ).toEqual([{ seen: 4, index: "by_n", comment: "mine", default: "7" }]);
});

test("a history ends the versions that a large insert has added, after a batch that added none", async () => {
  const postgres = await startPostgres();
  onTestFinished(() => postgres.stop());
  const source = await postgres.createDatabase();
  await source.query(`CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (0, 0);
    CREATE TABLE other (id int PRIMARY KEY)`);
  const place = await newDestination("duckdb", postgres);
  const streams = [{ name: "t", syncMode: "incremental_history" }, { name: "other" }];
  const connection = await connect(createSource("postgres", source.configuration), place, streams);
  await connection.sync();
  // The truncates keep the batches apart, and the rows fill two of DuckDB's row groups.
  await source.query(`BEGIN; DELETE FROM t; TRUNCATE other; INSERT INTO t SELECT id, 0 FROM generate_series(1, 260000) id;
    TRUNCATE other; UPDATE t SET n = 1 WHERE id % 1000 = 0; COMMIT`);
  await connection.sync();
  const totals = "SELECT count(*)::int AS rows, sum(n)::int AS n FROM t";
  expect(await place.query(`${totals} WHERE _ab_valid_to IS NULL`)).toEqual(await source.query(totals));
});
