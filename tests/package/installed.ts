import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { CHECKOUT, eventually, queryDuckdb, startPostgres, startRowtide, temporaryFolder } from "@rowtide/testkit";
import { expect, onTestFinished, test } from "vitest";

/** Without what `npm run` adds, so that neither the checkout's settings nor its programs are found. */
const env = {
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(npm_|NODE_(ENV|PATH)$)/.test(name))),
  PATH: process.env.PATH.replace(/[^:]*node_modules\/\.bin:/g, ""),
};

export const run = (cwd, program, ...args) => promisify(execFile)(program, args, { cwd, env });

/** Installs the package in a new project. Only this user can enter it, which PostgreSQL's account must not mind. */
export async function installInProject(spec) {
  const project = temporaryFolder();
  writeFileSync(join(project, "package.json"), "{}");
  await run(project, "npm", "install", spec);
  return { project, command: join(project, "node_modules/.bin/rowtide") };
}

export async function installGlobally(spec) {
  const prefix = temporaryFolder();
  await run(prefix, "npm", "install", "--global", "--prefix", prefix, spec);
  // A program finds a global package only from beside it.
  return { project: join(prefix, "lib"), command: join(prefix, "bin/rowtide") };
}

async function shop() {
  const postgres = await startPostgres();
  onTestFinished(() => postgres.stop());
  const source = await postgres.createDatabase();
  await source.query("CREATE TABLE users (id int PRIMARY KEY, name text); INSERT INTO users VALUES (1, 'Ada')");
  return source;
}

const usersIn = (file) => queryDuckdb(file, "SELECT id, name FROM users");

/** What must work however the package was installed. */
export function testInstalled(installed) {
  test("rowtide start --demo serves the pages and lands the shop in DuckDB", async () => {
    const rowtide = await startRowtide({ command: installed.command, args: ["start", "--demo"] });
    onTestFinished(() => rowtide.stop());
    const [script] = /\/_next\/[^"]+\.js/.exec(await (await fetch(rowtide.url)).text());
    expect((await fetch(rowtide.url + script)).headers.get("Content-Type")).toContain("javascript");
    const orders = () => queryDuckdb(join(rowtide.localRoot, "demo/shop.duckdb"), "SELECT id FROM orders LIMIT 1");
    await eventually(async () => expect(await orders()).toHaveLength(1), { intervalMs: 250 });
  });

  test("rowtide run copies a database", async () => {
    const [source, folder] = [await shop(), temporaryFolder()];
    await run(folder, installed.command, "run", source.url, "shop.duckdb");
    expect(await usersIn(join(folder, "shop.duckdb"))).toEqual([{ id: 1, name: "Ada" }]);
  });

  test("a program that imports it type-checks and runs", async () => {
    const { project } = installed;
    const source = JSON.stringify({ sourceType: "postgres", ...(await shop()).configuration });
    writeFileSync(
      join(project, "program.mts"),
      `import { sync } from "rowtide";
      await sync(${source}, { destinationType: "duckdb", destination_path: "shop.duckdb" }, { stateFile: "state" });
      // @ts-expect-error
      export const wrong = () => sync({ sourceType: "nothing" });`,
    );
    const options = ["--strict", "--module", "nodenext", "--target", "es2022"];
    await run(project, join(CHECKOUT, "node_modules/.bin/tsc"), ...options, "program.mts");
    await run(project, process.execPath, "program.mjs");
    expect(await usersIn(join(project, "shop.duckdb"))).toEqual([{ id: 1, name: "Ada" }]);
  });
}
