import { carryOut } from "@rowtide/library/runs";
import type { Invocation, Outcome } from "../terminal/invoke.ts";
import { failure, outcomeOf, type Report } from "../terminal/reports.ts";
import { excusingUnverifiable, reportVerification } from "../terminal/verification.ts";
import type { Target } from "./pipelines.ts";
import { isInUse, nameSlot } from "./slots.ts";
import { readRunnable } from "./targets.ts";
import { explain, workOf } from "./work.ts";

export interface CompareOptions extends Target {
  readonly verbose?: boolean;
  readonly stream?: readonly string[];
}

/** Verifies or repairs what `rowtide run` has synced. */
export async function compare(
  invocation: Invocation,
  type: "verify" | "repair",
  options: CompareOptions,
): Promise<Outcome> {
  const { terminal } = invocation;
  const { verbose, stream: only } = options;
  const pipelines = await readRunnable(options);
  const reports: Report[] = [];
  const local = pipelines.views && (await import("./views.ts"));
  const home = await local?.ViewsHome.open(pipelines.stateFolder, invocation.signal);
  try {
    for (const pipeline of pipelines.chosen) {
      const { name, owner, stateFile } = pipeline;
      const isOneOff = owner !== undefined && !(await isInUse(stateFile));
      const report = await Promise.resolve(pipeline.view ? local!.readingView(home!, pipeline) : pipeline)
        .then((runnable) => carryOut(workOf(runnable, invocation, { isOneOff, verbose, comparison: { type, only } })))
        .finally(() => terminal.settle())
        .then(
          ({ verification }) => reportVerification(name, verification!, terminal),
          (error: unknown) => failure(name, explain(error, pipeline), terminal),
        );
      reports.push({ ...report, slot: await nameSlot(pipeline, pipelines, terminal) });
    }
  } finally {
    await home?.close();
  }
  return outcomeOf(options.connection ? reports : excusingUnverifiable(reports));
}
