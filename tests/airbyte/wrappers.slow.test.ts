import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { connectorFolder } from "@rowtide/airbyte";
import { airbyteSource } from "@rowtide/connectors";
import { airbyteDestination } from "@rowtide/destinations";
import { example, installConnector, memoryCheckpoints, temporaryFolder } from "@rowtide/testkit";
import { expect, onTestFinished, test, vi } from "vitest";
import { connect } from "../pipeline.ts";
import { records, state, stream } from "./places.ts";

const python = example("docs/sources/airbyte.md", "install");
const docker = example("docs/destinations/airbyte.md", "image");
const { sourceType, ...settings } = JSON.parse(example("docs/sources/airbyte.md", "settings"));

// As in a container, the program has no input without -i, and sees only the files that are mounted.
const dockerFor = (program) => `[ "$1" = run ] || exit 125
while shift; do
  case $1 in
    --rm | --init) ;;
    -i) input=open ;;
    --user) shift; user=$1 ;;
    -v) shift; host=\${1%%:*}; inside=\${1#*:} ;;
    airbyte/destination-snowflake) shift; break ;;
    *) exit 125 ;;
  esac
done
[ "$user" = "$(id -u):$(id -g)" ] && [ "$host" = "$inside" ] || exit 125
for word; do
  case $word in "$inside"/*) ;; /*) echo "$word is not mounted" >&2; exit 1 ;; esac
done
[ "$input" ] || exec </dev/null
exec '${program}' "$@"`;

test("the scripts in the docs sync, with stand-ins for Python and Docker and a TMPDIR that is a link", async () => {
  const home = temporaryFolder();
  const [bin, connectors, link, file] = ["bin", ".rowtide/connectors", "link", "tables"].map((name) =>
    join(home, name),
  );
  const install = (name, script) => writeFileSync(join(bin, name), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  const script = { streams: [stream("a", { id: "integer" })], read: [...records("a", 1, 2), state("a", { n: 2 })] };
  const faker = installConnector(bin, "faker", "scripted", script);
  install("docker", dockerFor(installConnector(bin, "warehouse", "warehouse").path));
  install("python3", `[ "$1 $2" = "-m venv" ] && mkdir -p "$3/bin" && cp '${bin}/pip' "$3/bin"`);
  install("pip", `[ "$*" = "install airbyte-source-faker" ] && cp '${faker.path}' "\${0%/*}/source-faker"`);
  mkdirSync(join(home, "with space"));
  symlinkSync(join(home, "with space"), link);
  onTestFinished(() => void vi.unstubAllEnvs());
  for (const [name, value] of Object.entries({ HOME: home, PATH: `${bin}:${process.env.PATH}`, TMPDIR: link }))
    vi.stubEnv(name, value);

  execFileSync("sh", ["-ec", python]);
  writeFileSync(join(connectors, "destination-snowflake"), docker, { mode: 0o755 });
  const folder = connectorFolder(connectors);
  const source = airbyteSource(await folder.find("source", sourceType)).create(settings, "id");
  const destination = airbyteDestination(await folder.find("destination", "destination-snowflake")).create(
    { file },
    { localRoot: home, checkpoints: memoryCheckpoints() },
  );
  const connection = await connect(source, { destination });
  await connection.sync();
  await connection.sync();
  expect(
    JSON.parse(readFileSync(file, "utf8"))
      .a.map(({ data }) => data.id)
      .sort(),
  ).toEqual([1, 2]);
  expect(faker.calls("read")[1].state).toContain('{"n":2}');
});
