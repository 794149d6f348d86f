import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { temporaryFolder } from "./scratch.ts";

/** The programs in the folder `connectors`, which speak the Airbyte protocol. */
export type TestProgram = "scripted" | "warehouse" | "triggers" | "faros-source" | "faros-destination";

export interface TestConnector {
  readonly path: string;
  /** Changes what it does for these commands. See connectors/scripted.js. */
  script(steps: Record<string, unknown>): void;
  /** What it was given each time that it ran this command. */
  calls(command: string): Record<string, unknown>[];
}

/** Puts an executable of that name in a connectors folder. */
export function installConnector(folder: string, name: string, program: TestProgram, steps = {}): TestConnector {
  const desk = temporaryFolder();
  const [path, calls] = [join(folder, name), join(desk, "calls.jsonl")];
  const script = (changes: Record<string, unknown>): void =>
    writeFileSync(join(desk, "script.json"), JSON.stringify(Object.assign(steps, changes)));
  script({});
  mkdirSync(folder, { recursive: true });
  const file = join(import.meta.dirname, "../connectors", `${program}.js`);
  // faros-airbyte-cdk loads a package that it does not declare, for one function that no test calls. It gets an empty one.
  const environment = `DESK='${desk}' NODE_PATH='${join(file, "../undeclared")}'`;
  writeFileSync(path, `#!/bin/sh\n${environment} exec '${process.execPath}' '${file}' "$@"\n`, { mode: 0o755 });
  return {
    path,
    script,
    calls: (command) =>
      (existsSync(calls) ? readFileSync(calls, "utf8").split("\n").slice(0, -1) : [])
        .map((line) => JSON.parse(line))
        .filter((call) => call.command === command),
  };
}
