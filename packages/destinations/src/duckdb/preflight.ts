import { existsSync } from "node:fs";
import { type Finding, passed } from "@rowtide/core";
import { DuckdbFile } from "./file.ts";

export async function preflight(path: string): Promise<Finding[]> {
  const findings = [passed("PATH_WRITABLE", `Tables are written to ${path}.`)];
  if (!existsSync(path)) return findings;
  const signal = AbortSignal.timeout(2000);
  let message = `${path} is in use.`;
  const warn = (reason: string): void => {
    message = reason;
  };
  const file = await DuckdbFile.prepare(path, { signal, log: { info: warn, warn } });
  try {
    await file.whileOpen(async () => {});
  } catch (error) {
    if (!signal.aborted) throw error;
    findings.push({
      status: "warning",
      code: "DUCKDB_IN_USE",
      message,
      hint: "A sync waits until the file is closed.",
    });
  } finally {
    file.close();
  }
  return findings;
}
