import { spawnRowtide, startRowtide } from "@rowtide/testkit";
import { onTestFinished } from "vitest";

export async function started(options) {
  const rowtide = await startRowtide(options);
  onTestFinished(() => rowtide.stop());
  return rowtide;
}

export async function finished(options) {
  const command = await spawnRowtide(options);
  return { code: await command.exited, output: command.output() };
}
