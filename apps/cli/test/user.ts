import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { BUILT_COMMAND, eventually, temporaryFolder } from "@rowtide/testkit";
import { expect, onTestFinished } from "vitest";

export const COMMAND = BUILT_COMMAND;

export const SHOP = `CREATE TABLE users (id int PRIMARY KEY, email text);
  INSERT INTO users VALUES (1, 'ada@example.com'), (2, 'bo@example.com');
  CREATE TABLE orders (id int PRIMARY KEY, total numeric(8, 2));
  INSERT INTO orders VALUES (1, 9.50), (2, 20), (3, 7)`;

export const slotsOn = async (database) =>
  (await database.query("SELECT slot_name FROM pg_replication_slots WHERE database = current_database()")).map(
    ({ slot_name }) => slot_name,
  );

/** Someone who types the built command in a folder of their own, with these variables and none of the developer's. */
export function user(variables = {}) {
  const folder = temporaryFolder();
  const env = { PATH: process.env.PATH, HOME: folder, TERM: "xterm", ...variables };

  function launch(program, args, cwd = folder) {
    const child = spawn(program, args, { cwd, env });
    onTestFinished(() => void child.kill("SIGKILL"));
    const printed = { stdout: "", stderr: "" };
    for (const name of ["stdout", "stderr"]) {
      child[name].setEncoding("utf8").on("data", (text) => {
        printed[name] += text;
      });
    }
    const ended = once(child, "close").then(([code]) => ({ code, ...printed }));
    const prints = (pattern) => eventually(() => expect(printed.stdout + printed.stderr).toMatch(pattern));
    return { child, ended, prints, stop: (signal) => child.kill(signal) && ended };
  }
  const start = (...args) => launch(COMMAND, args);
  const run = (...args) => start(...args).ended;

  const write = (name, content) => writeFileSync(join(folder, name), content);
  /** Expects the exit code, and gives the result. */
  async function json(code, ...args) {
    const ended = await run(...args, "--json");
    expect(ended.code, ended.stderr).toBe(code);
    return JSON.parse(ended.stdout);
  }

  return {
    ...{ folder, env, launch, start, run, write, json },
    /** Gives what applying this rowtide.yaml changes. */
    async apply(content, ...flags) {
      write("rowtide.yaml", content);
      const { changes } = await json(0, "apply", ...flags);
      return changes.map(({ action, name, fields = [] }) => [action, name, ...fields].join(" "));
    },
    /** Gives the first mistake that the command finds in this rowtide.yaml, after its line's number. */
    async mistakeIn(content, ...command) {
      write("rowtide.yaml", content);
      const [{ line, message }] = (await json(2, ...command)).error.mistakes;
      return `${line}: ${message}`;
    },
    /** Under a pseudo-terminal, which `script` makes. What is written to `child.stdin` is typed at it. */
    onTerminal(...args) {
      const line = `exec ${[COMMAND, ...args].map((word) => `'${word}'`).join(" ")}`;
      return launch(
        "script",
        process.platform === "darwin" ? ["-q", "/dev/null", "sh", "-c", line] : ["-qec", line, "/dev/null"],
      );
    },
  };
}
