import { appendFileSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";

const [name, ...options] = process.argv.slice(2);
const paths = Object.fromEntries(options.flatMap((option, at) => (at % 2 ? [] : [[option.slice(2), options[at + 1]]])));
const texts = Object.fromEntries(Object.entries(paths).map(([file, path]) => [file, readFileSync(path, "utf8")]));

export const command = name;
export const { config, catalog, state } = Object.fromEntries(
  Object.entries(texts).map(([file, text]) => [file, JSON.parse(text)]),
);
export const script = JSON.parse(readFileSync(join(process.env.DESK, "script.json"), "utf8"));

const modes = [".", ...Object.values(paths)].map((path) => statSync(path).mode & 0o777);
const call = { command, config, catalog, state: texts.state, paths, modes, env: process.env, pid: process.pid };
appendFileSync(join(process.env.DESK, "calls.jsonl"), `${JSON.stringify(call)}\n`);

export function print(text) {
  return new Promise((resolve) => process.stdout.write(text, resolve));
}

export function send(message) {
  return print(`${typeof message === "string" ? message : JSON.stringify(message)}\n`);
}

/** Answers `spec` and `check`. */
export function introduce(spec) {
  if (command === "spec") return send({ type: "SPEC", spec });
  if (command === "check") return send({ type: "CONNECTION_STATUS", connectionStatus: { status: "SUCCEEDED" } });
}
