import { spawn } from "node:child_process";
import { existsSync, statSync } from "node:fs";
import { join } from "node:path";
import { keptInFile } from "@rowtide/airbyte";
import { eventually, processTree, survivors, temporaryFolder } from "@rowtide/testkit";
import { afterEach, expect, test, vi } from "vitest";
import { newDestination } from "../destinations.ts";
import { APPEND, connect, pick } from "../pipeline.ts";
import { newAirbyteSource, newSettings, records, state, status, stream, traceError } from "./places.ts";

afterEach(() => vi.unstubAllEnvs());

const TOKEN = 'to"ken/1';
const BEGINNING = [...records("a", 1), state("a", { n: 1 }), ...records("a", 2)];
const log = (level, message) => ({ type: "LOG", log: { level, message } });

async function setUp(read, keeper?) {
  const properties = { token: { type: "string", airbyte_secret: true } };
  const script = { streams: [stream("a", { id: "integer" })], properties, read };
  const installed = await newAirbyteSource("scripted", script, { token: TOKEN }, keeper);
  const place = await newDestination("local-json");
  const connection = await connect(installed.source, place, [{ name: "a", syncMode: APPEND }]);
  return { ...installed, connection, ids: async () => pick(await place.rows("a"), "id").flat() };
}

test.each([
  [
    "a crash",
    [{ stderr: `Error: bad ${TOKEN}` }, { print: '{"type":"REC' }, { exit: 3 }],
    "CONNECTOR_FAILED",
    "exit code 3: Error: bad **********",
  ],
  ["a signal", [log("ERROR", "out of memory"), { kill: "SIGKILL" }], "CONNECTOR_FAILED", "SIGKILL: out of memory"],
  ["a trace with exit code 0", [traceError("quota used up")], "CONNECTOR_FAILED", "quota used up"],
  ["a fatal log with exit code 0", [log("FATAL", "no more pages")], "CONNECTOR_FAILED", "no more pages"],
  ["an incomplete stream", [status("a", "INCOMPLETE")], "CONNECTOR_FAILED", "left a incomplete"],
  ["a hang", [log("INFO", "waiting for page 2"), { hang: true }], "CONNECTOR_SILENT", "waiting for page 2"],
  ["an endless line", [log("ERROR", "dumping"), { endless: "x" }], "CONNECTOR_LINE_TOO_LONG", "dumping"],
  ["a record behind other text", [{ print: "page 2... " }, ...records("a", 2)], "CONNECTOR_PROTOCOL", "other text"],
  ["a broken record", ['{"type":"RECORD","record":{"stream":"a","data":{"id":01}}}'], "CONNECTOR_PROTOCOL", "not JSON"],
])("%s fails the job with the connector's words, and loses nothing", async (name, ending, code, words) => {
  const { connection, script, calls, ids } = await setUp([...BEGINNING, ...ending]);
  if (name === "a hang") vi.stubEnv("ROWTIDE_CONNECTOR_TIMEOUT", "3");
  await expect(connection.sync()).rejects.toMatchObject({ code, message: expect.stringContaining(words) });
  vi.unstubAllEnvs();
  expect(await ids()).toEqual([1]);
  script({ read: records("a", 2) });
  await connection.sync();
  expect([await ids(), calls("read")[1].state]).toEqual([[1, 2], expect.stringContaining('{"n":1}')]);
});

test("only a fault in the settings is not tried again", async () => {
  const { connection, script } = await setUp([traceError("busy", "transient_error"), { exit: 1 }]);
  await expect(connection.sync()).rejects.toMatchObject({ retryable: true });
  script({ read: [traceError("no such account", "config_error"), { exit: 1 }] });
  await expect(connection.sync()).rejects.toMatchObject({ retryable: false });
});

test("a connector gets private files and no environment, its secrets stay out of the log, and a new token is kept", async () => {
  vi.stubEnv("ROWTIDE_SECRET_KEY", "master");
  const kept = join(temporaryFolder(), "kept");
  const said = [
    `plain ${TOKEN}`,
    log("INFO", JSON.stringify({ token: TOKEN })),
    { stderr: `?t=${encodeURIComponent(TOKEN)}` },
  ];
  const read = [
    ...said,
    newSettings({ token: "fresh-token" }),
    log("WARN", "got fresh-token"),
    { child: true },
    ...BEGINNING,
  ];
  const { connection, calls, ids } = await setUp(read, keptInFile(kept));
  await connection.sync();
  expect(await ids()).toEqual([1, 2]);
  expect(connection.logs.filter((line) => line.startsWith("source-test")).sort()).toEqual(
    ["?t=**********", "got **********", "plain **********", '{"token":"**********"}'].map(
      (line) => `source-test: ${line}`,
    ),
  );
  const [{ env, modes, paths, pid }] = calls("read");
  expect(
    Object.keys(env).filter((name) => !/^(PATH|HOME|LANG|LC_ALL|TZ|TMPDIR|DESK|NODE_PATH|PWD|SHLVL|_)$/.test(name)),
  ).toEqual([]);
  expect([modes, existsSync(paths.config), statSync(kept).mode & 0o777]).toEqual([[0o700, 0o600, 0o600], false, 0o600]);
  await eventually(() => expect(() => process.kill(pid, 0)).toThrow());
  expect(await keptInFile(kept).latest({ token: TOKEN, days: 2 })).toEqual({ token: "fresh-token", days: 2 });
  expect(await keptInFile(kept).latest({ token: "edited" })).toEqual({ token: "edited" });
});

const STUCK = [{ child: true }, ...BEGINNING, { hang: true }];

async function stuckProcesses(calls) {
  return eventually(() => {
    const tree = processTree(calls("read")[0].pid);
    return tree.some(({ command }) => command === "sleep 600") && tree;
  });
}

test("a state is committed while the connector is silent, and cancelling ends it with its children", async () => {
  const { connection, calls, ids } = await setUp(STUCK);
  const cancel = new AbortController();
  const ended = connection.sync({ signal: cancel.signal }).catch((reason) => reason);
  await eventually(async () => expect(await ids()).toEqual([1]));
  const processes = await stuckProcesses(calls);
  cancel.abort("cancelled");
  expect(await ended).toBe("cancelled");
  await eventually(() => expect(survivors(processes)).toEqual([]));
});

test("when Rowtide is killed, the connector ends with its children and its files go", async () => {
  const { path, calls } = await setUp(STUCK);
  const { build } = await import("esbuild");
  const [runner, contents] = [
    join(temporaryFolder(), "runner.mjs"),
    `import { startProcess } from "./process.ts"; await startProcess(${JSON.stringify(path)}, "read", { config: "{}" });`,
  ];
  const resolveDir = join(import.meta.dirname, "../../packages/airbyte/src");
  await build({ stdin: { contents, resolveDir }, bundle: true, platform: "node", format: "esm", outfile: runner });
  const worker = spawn(process.execPath, [runner], { stdio: "ignore" });
  const processes = await stuckProcesses(calls).finally(() => worker.kill("SIGKILL"));
  await eventually(() => expect(survivors(processes)).toEqual([]));
  expect(existsSync(calls("read")[0].paths.config)).toBe(false);
});
