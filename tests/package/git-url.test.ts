// Installs the checkout's last commit, with the npm on the PATH. Each install fetches every package and builds.
import { pathToFileURL } from "node:url";
import { CHECKOUT } from "@rowtide/testkit";
import { beforeAll, describe } from "vitest";
import { installGlobally, installInProject, testInstalled } from "./installed.ts";

describe.each([
  ["in a project", installInProject],
  ["globally", installGlobally],
])("installed from a git URL %s", (_title, install) => {
  const installed = {};
  beforeAll(async () => {
    Object.assign(installed, await install(`git+${pathToFileURL(CHECKOUT)}`));
  }, 1_800_000);
  testInstalled(installed);
});
