import { findProgram, type TetheredProcess } from "@rowtide/programs";
import { eventually } from "./eventually.ts";

export function notInstalled(name: string): never {
  throw new Error(`${name} is not installed. \`npm test\` installs what the tests need.`);
}

export function installedProgram(name: string, ...otherNames: readonly string[]): string {
  return findProgram(name, ...otherNames) ?? notInstalled(name);
}

/** Waits until `probe` passes, but fails at once, with the server's own words, if the server ends first. */
export async function untilServing(server: TetheredProcess, probe: () => unknown): Promise<void> {
  await eventually(() => !server.isRunning() || probe());
  if (server.isRunning()) return;
  throw new Error(`The server ended with code ${await server.exited}:\n${server.output()}`);
}
