import { existsSync } from "node:fs";
import { setFlagsFromString } from "node:v8";
import { RowtideError, tableId } from "@rowtide/core";
import type { StreamProgress } from "@rowtide/engine";
import { counted } from "@rowtide/engine";
import { carryOut, release } from "@rowtide/library/runs";
import { type Pipeline, type Pipelines, readRunnable, type Target } from "../local/pipelines.ts";
import { describeSlot, nameIdleSlots, nameSlot, slotOf, warnOfFormerSlots } from "../local/slots.ts";
import { explain, workOf } from "../local/work.ts";
import type { Invocation, Outcome } from "../terminal/invoke.ts";
import { failure, outcomeOf, type Report } from "../terminal/reports.ts";

export interface RunOptions extends Target {
  readonly follow?: boolean;
  readonly refresh?: boolean;
  readonly verbose?: boolean;
}

/** Syncs with no server: once, or until it is stopped. */
export async function run(invocation: Invocation, options: RunOptions): Promise<Outcome> {
  setFlagsFromString("--heap-growing-percent=150");
  const pipelines = await readRunnable(options);
  const { terminal, signal } = invocation;
  for (const { name } of pipelines.paused) terminal.note(`${name} is inactive, and is left out.`);
  const reports: Report[] = [];
  if (options.follow) {
    // Others that went on would hide from a supervisor that one has failed.
    const failing = new AbortController();
    signal.addEventListener("abort", () => failing.abort(signal.reason));
    if (signal.aborted) throw signal.reason;
    const another = new RowtideError("INTERRUPTED", "Stopped, as another connection has failed.", {
      hint: "Mend that one.",
    });
    const shared = { terminal, signal: failing.signal };
    const follow = (one: Pipeline): Promise<Report> =>
      runOne(one, pipelines, shared, options).finally(() => failing.abort(another));
    reports.push(...(await Promise.all(pipelines.chosen.map(follow))));
  } else {
    for (const pipeline of pipelines.chosen) reports.push(await runOne(pipeline, pipelines, invocation, options));
  }
  if (!options.second && !options.connection) await nameIdleSlots(pipelines, terminal);
  return outcomeOf(reports);
}

async function runOne(
  pipeline: Pipeline,
  pipelines: Pipelines,
  invocation: Invocation,
  given: RunOptions,
): Promise<Report> {
  const { name, source, stateFile } = pipeline;
  const { terminal } = invocation;
  const { follow = false, refresh, verbose } = given;
  const isOneOff = pipeline.owner !== undefined && !follow;
  const began = performance.now();
  const tables = new Map<string, StreamProgress>();
  let announcing: Promise<unknown> | undefined;

  function onCaughtUp(): void {
    if (!announcing) terminal.note(`${name}: caught up, and following changes. Stop with Ctrl-C.`);
    announcing ??= nameSlot(pipeline, pipelines, terminal);
  }
  function onProgress(progress: StreamProgress): void {
    tables.set(tableId(progress), progress);
    terminal.progress(name, progress);
  }

  let report: Report;
  try {
    const options = { continuous: follow, refresh, onCaughtUp, onProgress };
    await warnOfFormerSlots([source], stateFile, terminal);
    const earlier = isOneOff ? await slotOf(source, stateFile) : null;
    const { rows } = await carryOut(workOf(pipeline, invocation, { isOneOff, verbose, options })).finally(() =>
      terminal.settle(),
    );
    // To be stopped is how --follow ends, but before it has caught up it has not done what it was asked.
    if (follow && !announcing) throw invocation.signal.reason;
    if (isOneOff && existsSync(stateFile)) await release(source as never, { stateFile });
    if (earlier) terminal.note(`${name}: dropped ${describeSlot(earlier)}, which --follow had left.`);
    const seconds = Math.round(performance.now() - began) / 1000;
    terminal.say(
      `${name}: synced ${counted(rows, "row")} of ${counted(tables.size, "table")} in ${seconds.toFixed(1)} s.`,
    );
    const streams = [...tables.values()].map(({ namespace, name, state, rows }) => ({ namespace, name, state, rows }));
    report = { name, status: "succeeded", rowsSynced: rows, seconds, streams };
  } catch (error) {
    report = failure(name, explain(error, pipeline), terminal);
  }
  await announcing;
  return { ...report, slot: await nameSlot(pipeline, pipelines, terminal) };
}
