import { type DatabaseServer, startMariadb } from "@rowtide/testkit";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { type Changes, createReader, isMariadb, rowsOf, startFollowing, Trial } from "./trial.ts";

const T = "CREATE TABLE t (id int PRIMARY KEY, v int)";
let server: DatabaseServer;
let mariadb: boolean;

beforeAll(async () => {
  server = await startMariadb();
  mariadb = await isMariadb(server);
  await createReader(server);
});
afterAll(() => server.stop());

const following = (setup = T, ...tables: string[]) => startFollowing(server, setup, tables);
const lineages = ({ events }: Changes) =>
  events.flatMap((event) => (event.kind === "schema" && event.lineage ? Object.fromEntries(event.lineage) : []));
const positionOf = (trial: Trial) => trial.withSession((session) => session.currentPosition());

test("DDL that leaves rows and columns alone casts no doubt", async () => {
  const { after } = await following();
  const changes = await after(`CREATE INDEX i ON t (v); ALTER TABLE t DROP INDEX i, ADD UNIQUE KEY j (v, id);
      ANALYZE TABLE t; OPTIMIZE TABLE t; ALTER TABLE t ALTER v SET DEFAULT 3, COMMENT 'drop t';
      CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW SET NEW.v = 8; GRANT SELECT ON t TO reader;
      CREATE TABLE IF NOT EXISTS t (a text); CREATE TABLE u LIKE t; CREATE TABLE w AS SELECT * FROM t;
      CREATE VIEW x AS SELECT * FROM t; DROP TABLE u; INSERT INTO t VALUES (1, 1)`);
  expect(changes).toMatchObject({ lines: ["insert t 1|8"], doubts: [] });
});

describe("columns", () => {
  test("keep in each row the layout that it was written with", async () => {
    const { after } = await following("CREATE TABLE t (id int PRIMARY KEY, a int, b int) CHARSET utf8mb4");
    const changes = await after(`INSERT INTO t VALUES (1, 10, -20); ALTER TABLE t MODIFY b int AFTER id;
      DELETE FROM t; ALTER TABLE t MODIFY b int unsigned; INSERT INTO t (id, a, b) VALUES (2, 10, 4294967295);
      TRUNCATE t; ALTER TABLE t CHANGE a e enum('x', 'y') FIRST, DROP b, ADD s char(2) CHARSET latin1;
      INSERT INTO t VALUES ('y', 3, '€'); TRUNCATE t; ALTER TABLE t MODIFY e enum('y', 'x'), MODIFY s char(2);
      INSERT INTO t VALUES ('y', 4, '€'); ALTER TABLE t DROP e, DROP s`);
    expect(changes.lines.filter((line) => line !== "truncate t")).toEqual([
      ...["insert t 1|10|-20", "delete t 1|-20|10", "insert t 2|4294967295|10", "insert t y|3|€", "insert t y|4|€"],
    ]);
    expect(changes.doubts).not.toContain("t gap");
  });

  test("are read by the text of their DDL as a copy reads them by the catalog", async () => {
    const columns = [
      ...[
        ["serial", "~0"],
        ["bool", "-1"],
        ["int1 zerofill", "200"],
        ["middleint unsigned", "16777215"],
      ],
      ...[
        ["int8", "-1"],
        ["fixed", "7"],
        ["numeric(5)", "7"],
        ["dec(40, 30) unsigned", "1.5"],
        ["float(24)", "0.1"],
      ],
      ...[
        ["float(25)", "0.1"],
        ["real", "0.1"],
        ["double precision(9, 2)", "0.25"],
        ["float(9, 2)", "0.25"],
      ],
      ...[
        ["bit", "1"],
        ["bit(9)", "257"],
        ["year", "2155"],
        ["time(3)", "'-1:02:03.4'"],
        ["datetime(6)", "20240310"],
      ],
      ...[
        ["timestamp(2) NULL DEFAULT NULL ON UPDATE now(2)", "20240310"],
        ["character varying(3)", "'é'"],
      ],
      ...[
        ["national char varying(3)", "'漢'"],
        ["nvarchar(3)", "'漢'"],
        ["char ascii", "'€'"],
        ["char unicode", "'漢'"],
      ],
      ...[
        ["char(3) byte", "'a'"],
        ["char(3) binary", "'é'"],
        ["varchar(3) CHARSET binary", "'é'"],
        ["binary", "''"],
      ],
      ...[
        ["long", "'é'"],
        ["long varbinary", "'é'"],
        ["text(100) COLLATE sjis_bin", "'漢'"],
        ["blob(9)", "'é'"],
      ],
      ...[
        ["varchar(9) DEFAULT 'CHARSET' COMMENT 'unsigned'", "'é'"],
        ["json", `'{"a": 1}'`],
        ["point", "POINT(1, 2)"],
      ],
      ...[
        [`enum('a ', "b,'", 'c\\\\d', '\\%', 'é')`, "4"],
        ["set('😀', 'b ') CHARSET utf8mb4", "3"],
      ],
      ...(mariadb
        ? [
            ["uuid", "uuid()"],
            ["inet6", "'::1'"],
            ["inet4", "'1.2.3.0'"],
          ]
        : []),
    ];
    const { trial, database, run } = await following(`${T} CHARSET latin1`);
    await run(`ALTER TABLE t ${columns.map(([type], index) => `ADD c${index} ${type}`)};
      INSERT INTO t VALUES (1, 1, ${columns.map(([, value]) => value)})`);
    const copied = (await new Trial(database).copy()).t!;
    await run("DROP TABLE t");
    const logged = (await trial.sync()).batches.t!;
    expect(rowsOf(logged)).toEqual(rowsOf(copied));
    // The server picks a type for the first two by their size, and its catalog cannot print the emoji.
    const sized = logged[0]!.columns.map(({ sourceType }) => /^(text|blob)\(|😀/.test(sourceType));
    const [fromText, fromCatalog] = [logged, copied].map(([batch]) => batch!.columns.filter((_, at) => !sized[at]));
    expect(fromText).toEqual(fromCatalog);
  });

  test("have their lineage given, also through a swap of names and after a gap", async () => {
    const { after } = await following("CREATE TABLE t (id int PRIMARY KEY, a int, b int)");
    const changes =
      await after(`ALTER TABLE t RENAME COLUMN a TO b, RENAME COLUMN b TO a; INSERT INTO t VALUES (1, 2, 3);
      ALTER TABLE t DROP a, ADD a int; ALTER TABLE t CHANGE b B int, CHANGE id k int`);
    expect(lineages(changes)).toEqual([{ a: "b", b: "a" }, { a: null }, { k: "id", B: "b" }]);
    expect(changes.batches.t![0]!.columns.map(({ name }) => name)).toEqual(["id", "b", "a"]);
    expect(changes.doubts).toEqual([]);
    const broken = await after("SET binlog_format = STATEMENT; DELETE FROM t; ALTER TABLE t RENAME COLUMN a TO z");
    expect([broken.doubts, lineages(broken)]).toEqual([["t gap"], [{ z: "a" }]]);
  });

  test("cast doubt exactly when their old rows may have changed", async () => {
    const harmless = [
      ...["ADD n int", "ADD n timestamp NULL FIRST", "ADD n int DEFAULT NULL COMMENT 'NOT NULL'", "DROP v"],
      ...["CHANGE v w int AFTER s", "MODIFY v bigint", "MODIFY s varchar(50)", "MODIFY s text", "MODIFY id int"],
      ...["MODIFY e enum('x', 'y', 'z')", "MODIFY d decimal(9, 2)", "CHANGE g h int AS (k * 2)", "CHARSET utf8mb4"],
      ...["DROP PRIMARY KEY", "PARTITION BY HASH (id) PARTITIONS 2", "ORDER BY v, s", "FORCE"],
    ];
    const rewriting = [
      ...["ADD n int NOT NULL", "ADD n int DEFAULT 7", "ADD n int AS (v + 1)", "ADD n serial", "MODIFY v int NOT NULL"],
      ...["MODIFY v int unsigned", "MODIFY v tinyint", "MODIFY v text", "MODIFY s varchar(2)", "MODIFY s char(9)"],
      ...["MODIFY s varchar(9) CHARSET ascii", "CONVERT TO CHARSET ascii", "MODIFY e enum('y', 'x')"],
      ...["MODIFY d decimal(9, 3)", "MODIFY g int AS (k * 3)", "MODIFY id int AUTO_INCREMENT"],
      "DROP PRIMARY KEY, ADD PRIMARY KEY (v)",
    ];
    const clauses = [...harmless, ...rewriting];
    const layout = `(id int PRIMARY KEY, v int, s varchar(9), e enum('x', 'y'), d decimal(5, 2), k int, g int AS (k * 2))
      CHARSET latin1`;
    const { after } = await following(clauses.map((_, index) => `CREATE TABLE t${index} ${layout}`).join(";"));
    const { doubts } = await after(clauses.map((clause, index) => `ALTER TABLE t${index} ${clause}`).join(";"));
    expect(clauses.filter((_, index) => doubts.includes(`t${index} unlogged`))).toEqual(rewriting);
    expect(doubts.filter((doubt) => !doubt.endsWith("unlogged"))).toEqual([]);
  });

  test("that the text leaves open are a gap, also across syncs, unless the table map names them", async () => {
    // Nothing says what the database's character set was when the table was made.
    const recreate = `DROP TABLE t; CREATE TABLE t (u int unsigned, s varchar(3), id int PRIMARY KEY, e enum('é', 'x'),
      b blob, z text CHARSET utf16, d decimal(4, 1))`;
    const fill = `INSERT INTO t VALUES (~0 >> 32, '€', -1, 'é', 'a', '漢', 1.5); ALTER DATABASE DEFAULT CHARSET utf8mb4;
      ALTER TABLE t CHANGE s r varchar(3); DELETE FROM t`;
    const { trial, run } = await following(`ALTER DATABASE DEFAULT CHARSET latin1; ${T}`);
    await run(recreate);
    const until = await positionOf(trial);
    await run(fill);
    expect((await trial.sync({ until })).doubts).toEqual(["t unlogged"]);
    expect(await trial.sync()).toMatchObject({ lines: [], doubts: ["t gap"] });

    const { after } = await following(`ALTER DATABASE DEFAULT CHARSET latin1; ${T}`);
    const full = (sql: string) =>
      `SET GLOBAL binlog_row_metadata = FULL; ${sql}; SET GLOBAL binlog_row_metadata = DEFAULT`;
    const row = "4294967295|€|-1|é|\\x61|漢|1.5";
    const learned = await after(full(`${recreate}; ${fill}`));
    expect(learned.lines).toEqual([`insert t ${row}`, `delete t ${row}`]);
    expect(learned.doubts).not.toContain("t gap");
    const unlogged = (place: string) =>
      `SET sql_log_bin = 0; ALTER TABLE t MODIFY id int ${place}; SET sql_log_bin = 1`;
    const hidden = await after(full(`${unlogged("FIRST")}; INSERT INTO t (id) VALUES (1); ${unlogged("AFTER r")}`));
    expect(hidden).toMatchObject({ lines: [], doubts: ["t gap"] });
  });

  test.each(["", "; ALTER TABLE t ADD z int"])("that were altered outside the binlog are a gap%s", async (later) => {
    const { after } = await following();
    const hidden = "SET sql_log_bin = 0; ALTER TABLE t MODIFY v int FIRST; SET sql_log_bin = 1";
    expect(await after(`${hidden}; INSERT INTO t VALUES (1, 2)${later}`)).toMatchObject({
      lines: [],
      doubts: ["t gap"],
    });
  });

  test("follow MariaDB's own clauses, and its ALTER in two phases", async ({ skip }) => {
    skip(!mariadb, "only MariaDB has them");
    const { after } = await following();
    const changes = await after(`SET binlog_alter_two_phase = 1; ALTER TABLE t ADD a int FIRST;
      INSERT INTO t VALUES (1, 2, 3); ALTER TABLE t DROP v; INSERT INTO t VALUES (4, 5);
      ALTER TABLE t ADD IF NOT EXISTS a text, ADD COLUMN IF NOT EXISTS b int, DROP IF EXISTS z, MODIFY IF EXISTS z text;
      INSERT INTO t VALUES (6, 7, 8); ALTER TABLE t DROP b`);
    expect(changes).toMatchObject({ lines: ["insert t 1|2|3", "insert t 4|5", "insert t 6|7|8"], doubts: [] });
    const quirks = await after(`ALTER TABLE t CHARSET latin1, CONVERT TO CHARSET utf8mb4 COLLATE utf8mb4_bin;
      ALTER TABLE t ADD s int FIRST, MODIFY s text; INSERT INTO t VALUES (8, 9, '€'); ALTER TABLE t DROP s`);
    expect(quirks.lines).toEqual(["insert t 8|9|€"]);
    expect((await after("ALTER IGNORE TABLE t ADD UNIQUE (a)")).doubts).toEqual(["t unlogged"]);
    expect((await after("CREATE OR REPLACE TABLE t (a int)")).doubts).toEqual(["t unlogged"]);
  });
});

describe("a table", () => {
  test("is followed through renames, also when a sync ends between them", async () => {
    const { after, trial, run } = await following(`${T}; CREATE TABLE w (z text)`, "t");
    await run(
      "INSERT INTO t VALUES (1, 1); RENAME TABLE t TO u; INSERT INTO u VALUES (2, 2); INSERT INTO w VALUES ('no')",
    );
    const until = await positionOf(trial);
    await run("DROP TABLE w; ALTER TABLE u DROP v, RENAME TO w; INSERT INTO w VALUES (3)");
    expect(await trial.sync({ until })).toMatchObject({ lines: ["insert w 1|1", "insert w 2|2"], doubts: [] });
    expect(await trial.sync()).toMatchObject({ lines: ["insert w 3"], doubts: [] });
    const back = await after("RENAME TABLE w TO x; INSERT INTO x VALUES (4); RENAME TABLE x TO w");
    expect(back).toMatchObject({ lines: ["insert w 4"], doubts: [] });
    const dropped = await after("RENAME TABLE w TO x; INSERT INTO x VALUES (5); DROP TABLE x; CREATE TABLE x (id int)");
    expect(dropped).toMatchObject({ lines: ["insert w 5"], doubts: [] });
  });

  test("gives way to an empty one that takes its name, and is replaced by one with rows", async () => {
    const { after } = await following();
    const rotated = await after(`CREATE TABLE n LIKE t; ALTER TABLE n MODIFY v text FIRST; RENAME TABLE t TO o, n TO t;
      INSERT INTO o VALUES (1, 1); INSERT INTO t VALUES ('a', 2); RENAME TABLE t TO p; CREATE TABLE t LIKE o;
      INSERT INTO p VALUES ('b', 3); INSERT INTO t VALUES (4, 4); ALTER TABLE t DROP v`);
    expect(rotated).toMatchObject({ lines: ["insert t a|2", "insert t 4|4"], doubts: ["t unlogged"] });
    const filled = "CREATE TABLE n LIKE t; RENAME TABLE n TO m; INSERT INTO m VALUES (5); RENAME TABLE t TO q, m TO t";
    expect(await after(`INSERT INTO t VALUES (6); ${filled}`)).toMatchObject({
      lines: ["insert t 6"],
      doubts: ["t replaced"],
    });
    expect((await after("DROP TABLE t; RENAME TABLE o TO t")).doubts).toEqual(["t replaced"]);
  });

  test("that trades names with another synced one replaces it", async () => {
    const { after } = await following(`${T}; CREATE TABLE u (z text)`);
    expect((await after("RENAME TABLE t TO x, u TO t, x TO u")).doubts).toEqual(["t replaced", "u replaced"]);
    const { lines } = await after("INSERT INTO t VALUES ('a'); INSERT INTO u VALUES (1, 2)");
    expect(lines).toEqual(["insert t a", "insert u 1|2"]);
  });

  test("that is dropped and created again goes on, even with its database", async () => {
    const { after, database } = await following();
    expect(await after("INSERT INTO t VALUES (1, 1); DROP TABLE t")).toMatchObject({
      lines: ["insert t 1|1"],
      doubts: [],
    });
    const back = await after(`CREATE TABLE IF NOT EXISTS t (z date); INSERT INTO t VALUES ('2024-01-02');
      DROP TABLE t; CREATE TABLE t AS SELECT 7 AS n, 'é' AS s; INSERT INTO t VALUES (8, 'a');
      DROP DATABASE ${database.name}; CREATE DATABASE ${database.name} CHARSET latin1; USE ${database.name};
      CREATE TABLE t (s text); INSERT INTO t VALUES ('€'); ALTER DATABASE DEFAULT CHARSET utf8mb4; ALTER TABLE t ADD z int`);
    const lines = ["insert t 2024-01-02", "insert t 7|é", "insert t 8|a", "insert t €"];
    expect(back).toMatchObject({ lines, doubts: ["t unlogged"] });
  });

  test("is doubted for partition DDL that adds or removes rows, and its later rows are read", async () => {
    const partitions = "PARTITION BY LIST (id) (PARTITION a VALUES IN (1), PARTITION b VALUES IN (2, 3))";
    const { after } = await following(`${T} ${partitions}; CREATE TABLE u (id int PRIMARY KEY, v int)`);
    for (const [clause, doubts] of [
      ["ADD PARTITION (PARTITION c VALUES IN (4), PARTITION d VALUES IN (5))", []],
      ["TRUNCATE PARTITION a, c", ["t unlogged"]],
      ["EXCHANGE PARTITION a WITH TABLE u", ["t unlogged", "u unlogged"]],
      ["DROP PARTITION c, d", ["t unlogged"]],
      ["ADD z int REMOVE PARTITIONING", []],
    ] as const) {
      const changes = await after(`ALTER TABLE t ${clause}; INSERT INTO t (id) VALUES (2); DELETE FROM t;
        ALTER TABLE t MODIFY v int`);
      expect([changes.doubts, changes.lines.length], clause).toEqual([doubts, 2]);
    }
  });
});

test("a cascade casts doubt on the tables that it can reach, and nothing else does", async () => {
  const { after } = await following(
    `CREATE TABLE top (note text, id int PRIMARY KEY);
     CREATE TABLE middle (id int PRIMARY KEY, top int, FOREIGN KEY (top) REFERENCES top (id) ON DELETE CASCADE);
     CREATE TABLE leaf (middle int, FOREIGN KEY (middle) REFERENCES middle (id) ON DELETE SET NULL);
     CREATE TABLE renamed (top int, FOREIGN KEY (top) REFERENCES top (id) ON UPDATE CASCADE);
     CREATE TABLE strict (top int, FOREIGN KEY (top) REFERENCES top (id));
     INSERT INTO top VALUES ('a', 1), ('b', 2), ('c', 3)`,
    ...["leaf", "renamed", "strict"],
  );
  const doubtsAfter = async (sql: string) => (await after(sql)).doubts;
  expect(await doubtsAfter("UPDATE top SET note = 'longer'; INSERT INTO middle VALUES (1, 1)")).toEqual([]);
  expect(await doubtsAfter("UPDATE middle SET id = 2; ALTER TABLE top ADD z int")).toEqual([]);
  expect(await doubtsAfter("UPDATE top SET note = NULL, id = IF(id = 3, 4, id)")).toEqual(["renamed unlogged"]);
  expect(await doubtsAfter("DELETE FROM top WHERE id = 1")).toEqual(["leaf unlogged"]);
  expect(await doubtsAfter("SET foreign_key_checks = 0; DELETE FROM top")).toEqual([]);
});

test("a parent is watched through changes of its columns and its name, which cast no doubt themselves", async () => {
  const { after } = await following(
    `CREATE TABLE p (a int, id int PRIMARY KEY, b int); INSERT INTO p VALUES (1, 1, 1);
     CREATE TABLE t (p int, CONSTRAINT k FOREIGN KEY (p) REFERENCES p (id) ON UPDATE CASCADE)`,
    "t",
  );
  const doubtsAfter = async (sql: string) => (await after(sql)).doubts;
  expect(await doubtsAfter("ALTER TABLE p DROP a; UPDATE p SET b = 2; RENAME TABLE p TO q")).toEqual([]);
  const moved = "ALTER TABLE q ADD c int FIRST, ADD d int FIRST; RENAME TABLE q TO r";
  expect(await doubtsAfter(`${moved}; UPDATE r SET id = 2; ALTER TABLE r DROP c`)).toEqual(["t unlogged"]);
  expect(await doubtsAfter("UPDATE r SET id = 3; ALTER TABLE t DROP FOREIGN KEY k")).toEqual(["t unlogged"]);
  expect(await doubtsAfter("UPDATE r SET id = 4")).toEqual([]);
  const hidden = "SET sql_log_bin = 0; ALTER TABLE t ADD FOREIGN KEY (p) REFERENCES r (id) ON DELETE CASCADE";
  expect(await doubtsAfter(hidden)).toEqual(["t unlogged"]);
});
