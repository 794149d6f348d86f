import { spawnSync } from "node:child_process";
import { CHECKOUT } from "@rowtide/testkit";
import { expect, test } from "vitest";

test("the mending of a global install does nothing under a package manager that sets none of npm's variables", () => {
  const ended = spawnSync(process.execPath, ["scripts/global-from-git.js"], {
    cwd: CHECKOUT,
    env: {},
    encoding: "utf8",
  });
  expect(ended).toMatchObject({ status: 0, stdout: "", stderr: "" });
});
