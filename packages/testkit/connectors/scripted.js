// Does for each command what its script lists: a line, a message, or one of the steps below.
// `properties` stands for a spec with those settings, and `streams` for a catalog.
import { spawn } from "node:child_process";
import { command, introduce, print, script, send } from "./call.js";

const STEPS = {
  exit: (code) => process.exit(code),
  kill: (signal) => process.kill(process.pid, signal),
  stderr: (text) => new Promise((resolve) => process.stderr.write(`${text}\n`, resolve)),
  print,
  child: () => spawn("sleep", ["600"], { stdio: "inherit" }).unref(),
  hang: () => new Promise(() => setInterval(() => {}, 1000)),
  async endless(text) {
    for (;;) await print(text.repeat(100_000));
  },
  async repeat([count, line]) {
    for (let n = 1; n <= count; n++) await send(line.replaceAll("$n", n));
  },
};

for (const step of script[command] ?? []) {
  const [[name, value]] = Object.entries(step);
  await (STEPS[name] ? STEPS[name](value) : send(step));
}
if (!script[command]) {
  if (command === "discover") await send({ type: "CATALOG", catalog: { streams: script.streams ?? [] } });
  await introduce({
    connectionSpecification: { type: "object", properties: script.properties, required: script.required },
  });
}
