import { execFile } from "node:child_process";
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { spawnTethered } from "@rowtide/programs";
import {
  CHECKOUT,
  eventually,
  example,
  modulesBundledIn,
  queryDuckdb,
  startKafkaMock,
  startPostgres,
  temporaryFolder,
} from "@rowtide/testkit";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";

const run = promisify(execFile);
const read = (path) => readFileSync(join(CHECKOUT, path), "utf8");
const PROGRAMS = [
  example("docs/library.md", "source.mjs"),
  example("docs/library.md", "users.mjs"),
  example("docs/library.md", "shards.mjs"),
  example("docs/library.md", "outbox.mjs"),
  example("docs/library.md", "sync.mjs"),
  example("docs/library.md", "verify.mjs"),
  example("docs/library.md", "release.mjs"),
];

/** A user's project, with the package as `npm pack` makes it and nothing but its own dependencies. */
const project = temporaryFolder();
const installed = join(project, "node_modules/rowtide");
const servers = {};

beforeAll(async () => {
  const packing = run("npm", ["pack", "--ignore-scripts", "--silent", "--pack-destination", project], {
    cwd: CHECKOUT,
  });
  servers.postgres = await startPostgres();
  mkdirSync(installed, { recursive: true });
  await run("tar", ["-xzf", (await packing).stdout.trim(), "-C", installed, "--strip-components=1"], { cwd: project });
  for (const name of Object.keys(JSON.parse(read("package.json")).dependencies)) {
    mkdirSync(join(project, "node_modules", name, ".."), { recursive: true });
    symlinkSync(join(CHECKOUT, "node_modules", name), join(project, "node_modules", name));
  }
  for (const program of PROGRAMS) writeFileSync(join(project, /^\/\/ (\S+)/.exec(program)[1]), program);
});
afterAll(() => servers.postgres.stop());

async function shop() {
  const source = await servers.postgres.createDatabase();
  await source.query(`CREATE SCHEMA schema1; CREATE TABLE schema1.users (id int PRIMARY KEY, name text);
    CREATE SCHEMA schema2; CREATE TABLE schema2.users (id int PRIMARY KEY, name text);
    CREATE TABLE signals (id text PRIMARY KEY, type text, data text);
    CREATE TABLE outbox (id text PRIMARY KEY, aggregatetype text, aggregateid text, type text, payload jsonb)`);
  const { host, port, database, username, password } = source.configuration;
  const env = {
    ...process.env,
    PGHOST: host,
    PGPORT: port,
    PGDATABASE: database,
    PGUSER: username,
    PGPASSWORD: password,
  };
  const finish = async (...args) => (await run(process.execPath, args, { cwd: project, env })).stdout;
  async function start(name) {
    const program = spawnTethered([process.execPath, name], { cwd: project, env, orphanSignal: "KILL" });
    onTestFinished(() => program.stop("SIGKILL"));
    const lines = () =>
      program
        .output()
        .split("\n")
        .slice(0, -1)
        .filter((line) => !/^(Listening|rowtide: )/.test(line));
    await eventually(() => program.output().includes("Listening") || !program.isRunning());
    expect(program.output()).toContain("Listening");
    return { ...program, printed: (count) => eventually(() => lines().length >= count && lines()) };
  }
  return { source, start, finish };
}

test("a short program prints an insert, is stopped, and on restart gets what it missed", async () => {
  expect(example("docs/library.md", "users.mjs").split("\n").length).toBeLessThanOrEqual(15);
  const { source, start, finish } = await shop();
  const first = await start("users.mjs");
  const stateOf = () => readFileSync(join(project, "users.state"), "utf8");
  const before = stateOf();
  await source.query("INSERT INTO schema1.users VALUES (1, 'Ada')");
  expect(await first.printed(1)).toEqual([example("docs/library.md", "printed").trim()]);
  await eventually(() => stateOf() !== before);
  await first.stop("SIGKILL");

  await source.query("INSERT INTO schema1.users VALUES (2, 'Bo'); UPDATE schema1.users SET name = 'Al' WHERE id = 1");
  const second = await start("users.mjs");
  expect(await second.printed(2)).toEqual([
    'c schema1.users {"id":2,"name":"Bo"}',
    'u schema1.users {"id":1,"name":"Al"}',
  ]);
  await second.stop("SIGINT");

  const leftovers = `SELECT slot_name FROM pg_replication_slots WHERE database = current_database()
    UNION ALL SELECT pubname FROM pg_publication`;
  expect(await source.query(leftovers)).toHaveLength(2);
  await finish("release.mjs");
  expect(await source.query(leftovers)).toEqual([]);
});

test("with no first copy, a signal delivers the rows of two shards on one topic", async () => {
  const { source, start } = await shop();
  await source.query("INSERT INTO schema1.users VALUES (1, 'Ada'); INSERT INTO schema2.users VALUES (1, 'Bo')");
  const program = await start("shards.mjs");
  const line = (op, id, schema) =>
    `${op} all_shards.users {"id":${id},"__dbz__physicalTableIdentifier":"${schema}.users"}`;
  await source.query("INSERT INTO schema2.users VALUES (2, 'Cy')");
  expect(await program.printed(1)).toEqual([line("c", 2, "schema2")]);
  await source.query(example("docs/library.md", "signal"));
  expect((await program.printed(4)).slice(1)).toEqual([
    line("r", 1, "schema1"),
    line("r", 1, "schema2"),
    line("r", 2, "schema2"),
  ]);
});

const ORDER_PLACED = `BEGIN; INSERT INTO outbox VALUES ('e1', 'order', '42', 'placed', '{"total": 0.12345678901234567890}');
  DELETE FROM outbox; COMMIT`;

test("an outbox row arrives with its topic, key, value and header, though it is deleted at once", async () => {
  const { source, start } = await shop();
  const program = await start("outbox.mjs");
  await source.query(ORDER_PLACED);
  expect(await program.printed(1)).toEqual(['outbox.event.order 42 e1 {"total":"0.12345678901234567890"}']);
});

test("sync takes an outbox row to Kafka, once, with its progress in the state file", async () => {
  const [{ source, finish }, kafka] = await Promise.all([shop(), startKafkaMock(1)]);
  onTestFinished(() => kafka.stop());
  const ends = [
    { sourceType: "postgres", ...source.configuration },
    { destinationType: "kafka", bootstrap_servers: kafka.servers, compression_type: "lz4" },
    { tables: [{ name: "outbox", outbox: {} }], stateFile: "kafka.state" },
  ];
  writeFileSync(join(project, "kafka.mjs"), `import { sync } from "rowtide"; await sync(...${JSON.stringify(ends)});`);
  await finish("kafka.mjs");
  await source.query(ORDER_PLACED);
  await finish("kafka.mjs");
  await finish("kafka.mjs");
  expect(await kafka.read("outbox.event.order")).toMatchObject([
    { key: "42", value: '{"total": 0.12345678901234567890}', headers: { id: "e1" } },
  ]);
});

test("sync keeps a masked mirror in DuckDB, which verify and repair look after", async () => {
  const { source, finish } = await shop();
  await source.query("INSERT INTO schema1.users VALUES (1, 'Ada'), (2, 'Bo')");
  expect(await finish("sync.mjs")).toBe("Synced 2\n");
  await source.query("DELETE FROM schema1.users WHERE id = 1");
  expect(await finish("sync.mjs")).toBe("Synced 1\n");
  expect(await queryDuckdb(join(project, "shop.duckdb"), "SELECT id, name FROM users")).toEqual([
    { id: 2, name: "****" },
  ]);
  await queryDuckdb(join(project, "shop.duckdb"), "UPDATE users SET name = 'Bo'", "READ_WRITE");
  expect([await finish("verify.mjs"), await finish("verify.mjs")]).toEqual(["different 2 name\n", ""]);
});

test.each([
  ["a project", project],
  ["the checkout", CHECKOUT],
])("importing it in %s loads no server, store, queue or destination", async (_title, cwd) => {
  const program = `import { Session } from "node:inspector/promises";
    const [session, loaded] = [new Session(), []];
    session.connect();
    session.on("Debugger.scriptParsed", ({ params }) => params.url.startsWith("file:") && loaded.push(params.url));
    await session.post("Debugger.enable");
    console.log(JSON.stringify([Object.keys(await import("rowtide")), loaded]));`;
  const { stdout } = await run(process.execPath, ["--input-type=module", "-e", program], { cwd });
  const [names, loaded] = JSON.parse(stdout);
  expect(names).toEqual(["RowtideError", "changes", "release", "repair", "sync", "verify"]);
  const modules = loaded.flatMap((url) => modulesBundledIn(url) ?? url.replace(/.*node_modules/, ""));
  expect(modules).toContainEqual(expect.stringContaining("engine/src/run.ts"));
  expect(
    modules.filter((name) =>
      /prisma|bullmq|redis|control\/|apps\/|duckdb|kafka(?!\/(src\/)?(settings|index))/.test(name),
    ),
  ).toEqual([]);
});

test("its declarations check a program's types", async () => {
  writeFileSync(
    join(project, "typed.mts"),
    `import { changes, type Envelope, RowtideError, sync } from "rowtide";
    const source = { sourceType: "mysql", host: "h", database: "d", username: "u" } as const;
    for await (const change of changes<Envelope<{ id: number }>>(source, { tables: ["t"], stateFile: "s" })) {
      const id: number | undefined = change.value.after?.id;
      await change.ack();
    }
    // @ts-expect-error
    await sync(source, { destinationType: "duckdb" }, {}).catch((error) => error instanceof RowtideError && error.hint);`,
  );
  const options = ["--noEmit", "--strict", "--module", "nodenext", "--target", "es2022", "typed.mts"];
  const result = await run(join(CHECKOUT, "node_modules/.bin/tsc"), options, { cwd: project }).catch((error) => error);
  expect([result.code, result.stdout]).toEqual([undefined, ""]);
});
