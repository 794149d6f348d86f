import { isUrl } from "../project/addresses.ts";
import { Misuse } from "../terminal/exit-codes.ts";
import { ofFile } from "./from-file.ts";
import { ofLine } from "./from-line.ts";
import { type Pipelines, type Target, USAGE } from "./pipelines.ts";

export async function readPipelines(target: Target): Promise<Pipelines> {
  const { first = "rowtide.yaml", second } = target;
  return second !== undefined || isUrl(first) ? ofLine(first, target) : ofFile(first, target);
}

/** The same for a command that would do nothing without a connection. */
export async function readRunnable(target: Target): Promise<Pipelines> {
  const pipelines = await readPipelines(target);
  if (pipelines.chosen.length > 0) return pipelines;
  const fault = isUrl(target.first ?? "")
    ? "The destination is missing."
    : "The file has no connection that is active.";
  throw new Misuse("BAD_ARGUMENTS", fault, USAGE);
}
