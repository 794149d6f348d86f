import { existsSync } from "node:fs";
import { basename } from "node:path";
import { counted } from "@rowtide/engine";
import { forgetProgress, parseSource } from "@rowtide/library/runs";
import { leftBehind, writeSightings } from "../local/former-slots.ts";
import { viewsFolderOf } from "../local/labels.ts";
import type { Target } from "../local/pipelines.ts";
import { describeSlot, type Slot, slotOf, slotsOutOfReach, strayStateFiles } from "../local/slots.ts";
import { readPipelines } from "../local/targets.ts";
import type { Configuration } from "../project/addresses.ts";
import type { Invocation, Outcome } from "../terminal/invoke.ts";
import { failure, outcomeOf, type Report } from "../terminal/reports.ts";

/** Removes the slots and publications that `run` has made. What was synced stays. */
export async function drop({ terminal, signal }: Invocation, target: Target): Promise<Outcome> {
  const pipelines = await readPipelines(target);
  const reports: Report[] = [];

  /** Of a stray state file it is not known which of the sources it was for. */
  async function dropFor(name: string, stateFile: string, sources: readonly Configuration[]): Promise<void> {
    try {
      const former = await slotsOutOfReach(sources, stateFile);
      let dropped: Slot | null = null;
      for (const source of existsSync(stateFile) ? sources : []) {
        const slot = await slotOf(source, stateFile);
        // The progress is that of the former source, which the file may yet name again.
        if (!slot && former.length > 0) continue;
        await forgetProgress(stateFile, source.sourceType === "postgres" ? parseSource(source) : undefined);
        dropped ??= slot;
      }
      writeSightings(stateFile, former);
      if (dropped) terminal.say(`${name}: dropped ${describeSlot(dropped)}.`);
      if (former.length > 0) throw leftBehind(stateFile, former);
      reports.push({ name, status: "succeeded", dropped });
    } catch (error) {
      reports.push(failure(name, error, terminal));
    }
  }

  /** The connections that were not named go on reading the views, so those stay. */
  async function dropViews(): Promise<void> {
    const home = await (await import("../local/views.ts")).ViewsHome.open(pipelines.stateFolder, signal);
    try {
      const { readers, views } = home.ledger;
      const named = pipelines.chosen.map(({ stateFile }) => basename(stateFile));
      const slots = Object.keys(readers).filter((name) => !target.connection || named.includes(name));
      const dropped = { slots: slots.length, views: target.connection ? 0 : Object.keys(views).length };
      for (const name of slots) await home.release(name);
      if (!target.connection) await home.keepOnly([]);
      if (dropped.slots + dropped.views === 0) return;
      terminal.say(
        `Dropped ${counted(dropped.views, "view")} and ${counted(dropped.slots, "slot")} in the views database.`,
      );
      reports.push({ name: "views", status: "succeeded", dropped });
    } finally {
      await home.close();
    }
  }

  if (existsSync(viewsFolderOf(pipelines.stateFolder)) && (pipelines.views || !target.connection))
    await dropViews().catch((error: unknown) => reports.push(failure("views", error, terminal)));
  const feeds = target.connection ? [] : (pipelines.views?.feeds.values() ?? []);
  for (const { name, stateFile, source } of [...feeds, ...pipelines.chosen, ...pipelines.paused])
    await dropFor(name, stateFile, [source]);
  const strays = target.connection || target.second ? [] : strayStateFiles(pipelines);
  for (const stateFile of strays) await dropFor("An earlier run", stateFile, pipelines.sources);
  if (!reports.some(({ dropped, error }) => dropped || error)) {
    terminal.say(`There is no slot to drop, going by the runs that ${pipelines.stateFolder} records.`);
  }
  return outcomeOf(reports);
}
