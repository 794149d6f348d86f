import { existsSync } from "node:fs";
import { setFlagsFromString } from "node:v8";
import { RowtideError, tableId } from "@rowtide/core";
import { counted, type StreamProgress } from "@rowtide/engine";
import { carryOut, release } from "@rowtide/library/runs";
import type { Pipeline, Pipelines, Target } from "../local/pipelines.ts";
import { describeSlot, nameIdleSlots, nameSlot, slotOf, warnOfFormerSlots } from "../local/slots.ts";
import { readRunnable } from "../local/targets.ts";
import type { ViewRun } from "../local/view-run.ts";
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
  const { views } = pipelines;
  const local = views && (await import("../local/views.ts"));
  const home = await local?.ViewsHome.open(pipelines.stateFolder, signal);
  try {
    if (home) await local!.defineViews(home, views!);
    const reports = await runAll(
      pipelines,
      invocation,
      options,
      (shared) => home && new local!.ViewRun(home, views!, shared),
    );
    if (!options.second && !options.connection) await nameIdleSlots(pipelines, terminal);
    if (home) await local!.nameViewSlots(home, pipelines, terminal);
    return outcomeOf(reports);
  } finally {
    await home?.close();
  }
}

async function runAll(
  pipelines: Pipelines,
  { terminal, signal }: Invocation,
  options: RunOptions,
  startViews: (invocation: Invocation) => ViewRun | undefined,
): Promise<Report[]> {
  const failing = new AbortController();
  signal.addEventListener("abort", () => failing.abort(signal.reason));
  if (signal.aborted) throw signal.reason;
  const shared = { terminal, signal: failing.signal };
  const views = startViews(shared);
  const all = [...(views?.feeds ?? []), ...pipelines.chosen];
  const start = (pipeline: Pipeline): Promise<Report> => runOne(pipeline, pipelines, shared, options, views);
  if (!options.follow) {
    const reports: Report[] = [];
    for (const pipeline of all) reports.push(await start(pipeline));
    return reports;
  }
  // Others that went on would hide from a supervisor that one has failed.
  const another = new RowtideError("INTERRUPTED", "Stopped, as another connection has failed.", {
    hint: "Mend that one.",
  });
  const keeping = views?.follow().then(
    () => [],
    (error: unknown) => failure("views", error, terminal),
  );
  const running: Promise<Report | Report[]>[] = [...all.map(start), ...(keeping ? [keeping] : [])];
  return (await Promise.all(running.map((one) => one.finally(() => failing.abort(another))))).flat();
}

async function runOne(
  pipeline: Pipeline,
  pipelines: Pipelines,
  invocation: Invocation,
  given: RunOptions,
  views: ViewRun | undefined,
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
    pipeline.onSettled?.(true);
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
    const runnable = pipeline.view ? await views!.ready(pipeline, follow) : pipeline;
    const { rows } = await carryOut(workOf(runnable, invocation, { isOneOff, verbose, options })).finally(() =>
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
  pipeline.onSettled?.(report.status === "succeeded");
  await announcing;
  return { ...report, slot: await nameSlot(pipeline, pipelines, terminal) };
}
