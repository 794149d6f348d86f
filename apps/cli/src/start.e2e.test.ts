import { existsSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import {
  eventually,
  processTree,
  type Rowtide,
  spawnRowtide,
  startRowtide,
  survivors,
  temporaryFolder,
} from "@rowtide/testkit";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { finished, started } from "../test/processes.ts";

const addDestination = (rowtide, name) =>
  rowtide.api("POST", "/destinations", {
    name,
    configuration: { destinationType: "local-json", destination_path: name },
  });
const destinationNames = async (rowtide) => (await rowtide.api("GET", "/destinations")).data.map(({ name }) => name);
const modeOf = (path) => statSync(path).mode & 0o777;

describe("beside a running Rowtide", () => {
  let first: Rowtide;
  beforeAll(async () => {
    first = await startRowtide();
    await addDestination(first, "first");
  });
  afterAll(() => first.stop());

  test("it serves the pages, and its secrets and cluster are closed to other users", async () => {
    expect(await (await fetch(first.setupLink)).text()).toContain("<html");
    expect(modeOf(join(first.home, "secret.key"))).toBe(0o600);
    expect(modeOf(join(first.home, "postgres"))).toBe(0o700);
    const listenAddress = readFileSync(join(first.home, "postgres/data/postmaster.pid"), "utf8").split("\n")[5];
    expect(listenAddress).toBe("");
  });

  test("another home runs side by side, under a closed folder with a long and odd name", async () => {
    const closed = temporaryFolder();
    const home = join(closed, `it's 100% "données", #1 & more ${"long ".repeat(20)}?`);
    const second = await started({ home });
    await addDestination(second, "second");
    expect(await destinationNames(second)).toEqual(["second"]);
    expect(await destinationNames(first)).toEqual(["first"]);
    expect([modeOf(closed), modeOf(home)]).toEqual([0o700, 0o700]);
  });

  test("its home and its port are refused to a second start, and it runs on", async () => {
    expect(await finished({ home: first.home })).toEqual({
      code: 1,
      output: expect.stringMatching(/HOME_IN_USE.*ROWTIDE_HOME/s),
    });
    const env = { PORT: new URL(first.url).port };
    expect(await finished({ env })).toEqual({ code: 1, output: expect.stringMatching(/PORT_IN_USE.*set PORT/s) });
    expect(await destinationNames(first)).toEqual(["first"]);
  });

  test("client credentials made on the command line get a token", async () => {
    const { clientId, clientSecret } = JSON.parse(
      (await finished({ home: first.home, args: ["create-application", "airflow"] })).output,
    );
    const body = new URLSearchParams({ client_id: clientId, client_secret: clientSecret });
    const response = await fetch(`${first.url}/applications/token`, { method: "POST", body });
    expect(await response.json()).toMatchObject({ token_type: "Bearer" });
  });

  test.each(["worker", "postgres"])("its %s process comes back after kill -9", async (part) => {
    await first.kill(part);
    const restarted = part === "worker" ? /rowtide\.js worker/ : /postgres -D/;
    await eventually(() => first.processes().some(({ command }) => restarted.test(command)));
    await eventually(() => first.api("GET", "/health"));
    expect(await eventually(() => destinationNames(first))).toEqual(["first"]);
  });
});

describe("one home, stopped in every way", () => {
  const home = temporaryFolder();
  const lockFile = join(home, "postgres/data/postmaster.pid");

  test("a first start that is stopped, and one that is killed, while making the cluster are both recovered", async () => {
    for (const signal of ["SIGTERM", "SIGKILL"]) {
      const starting = await spawnRowtide({ home });
      await eventually(() => processTree(starting.pid).some(({ command }) => command.includes("initdb")), {
        intervalMs: 1,
      });
      const processes = processTree(starting.pid);
      await starting.stop(signal);
      expect(await starting.exited).toBe(signal === "SIGTERM" ? 0 : null);
      await eventually(() => expect(survivors(processes)).toEqual([]));
      if (existsSync(join(home, "postgres"))) rmSync(join(home, "postgres"), { recursive: true });
    }
    await addDestination(await started({ home }), "kept");
  });

  test.each(["SIGINT", "SIGTERM"])("%s sent to npm alone stops everything cleanly", async (signal) => {
    const rowtide = await started({ home, throughNpm: true });
    const processes = rowtide.processes();
    expect(await rowtide.stop(signal)).toBe(0);
    // PostgreSQL removes this as the last step of its shutdown.
    expect(existsSync(lockFile)).toBe(false);
    expect(rowtide.output()).not.toMatch(/error|unexpectedly/i);
    await eventually(() => expect(survivors(processes)).toEqual([]));
  });

  test.each(["npm", "main", "all"])("after kill -9 of %s it starts again at once, on the same port", async (part) => {
    const killed = await started({ home, throughNpm: true });
    const processes = killed.processes();
    await killed.kill(part);
    const again = await started({ home, env: { PORT: new URL(killed.url).port } });
    expect(await destinationNames(again)).toEqual(["kept"]);
    await eventually(() => expect(survivors(processes)).toEqual([]));
  });

  test("a lock file that names some other live process, as after a reboot, does not block a start", async () => {
    writeFileSync(lockFile, `${process.pid}\n`);
    expect(await destinationNames(await started({ home }))).toEqual(["kept"]);
  });

  test("a password reset made while it is stopped works once it runs", async () => {
    const { output } = await finished({ home, args: ["reset-password"] });
    expect(existsSync(lockFile)).toBe(false);
    const token = /#token=(\S+)/.exec(output)[1];
    const rowtide = await started({ home });
    await rowtide.api("POST", "/session/setup", { token, password: "a new long password" });
    expect(await rowtide.api("GET", "/session")).toMatchObject({ setupRequired: false });
  });

  test("a lost key is not silently replaced", async () => {
    rmSync(join(home, "secret.key"));
    expect(await finished({ home })).toEqual({ code: 1, output: expect.stringContaining("SECRET_KEY_MISSING") });
  });
});

test.each([
  [{ env: { PORT: "http" } }, /BAD_ENVIRONMENT.*PORT.*1 to 65535/s],
  [{ args: ["worker"] }, /needs DATABASE_URL/],
  [{ args: ["reset-password"] }, /NO_STORE/],
  [{ env: { ROWTIDE_HOME: "/proc/rowtide/home" } }, /BAD_FOLDER.*ROWTIDE_HOME/s],
  [{ env: { ROWTIDE_POSTGRES_BIN: "/nowhere" } }, /PROGRAM_MISSING.*ROWTIDE_POSTGRES_BIN/s],
])("%j is refused with its remedy", async (options, message) => {
  expect(await finished(options)).toEqual({ code: 1, output: expect.stringMatching(message) });
});

test("a misspelt command is a mistake, and gets the nearest", async () => {
  expect(await finished({ args: ["strat"] })).toEqual({ code: 2, output: expect.stringMatching(/Did you mean start/) });
});
