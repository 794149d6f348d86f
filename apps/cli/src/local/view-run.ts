import { basename } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { type DestinationConnector, isRetryable, RowtideError, type SourceConnector } from "@rowtide/core";
import { feedStreams, type ViewStatus, viewSource } from "@rowtide/views";
import { z } from "zod";
import { type Endpoint, keyOf } from "../project/project.ts";
import { isView, type View } from "../project/views.ts";
import { describeFault, faultOf, type Invocation } from "../terminal/invoke.ts";
import type { Terminal } from "../terminal/terminal.ts";
import type { FileViews, Pipeline } from "./pipelines.ts";
import type { KeptView, ViewsHome } from "./views-home.ts";

const LOOK_MS = 500;

/** Makes a connection whose source is a view runnable. */
export async function readingView(home: ViewsHome, pipeline: Pipeline): Promise<Pipeline> {
  const { views, readers } = home.ledger;
  const kept = views[keyOf(pipeline.view!)];
  if (!kept) {
    const hint = "Start with `rowtide run`.";
    throw new RowtideError("NEVER_RUN", `The view ${pipeline.view!.name} has not been built yet.`, { hint });
  }
  const [name, viewId] = [basename(pipeline.stateFile), kept.definition.id];
  if (readers[name]?.viewId !== viewId) {
    await home.release(name);
    readers[name] = { viewId, ordinal: Math.max(0, ...Object.values(readers).map(({ ordinal }) => ordinal)) + 1 };
    await home.save();
  }
  const source: SourceConnector = { ...viewSource(home.database.server), create: () => home.sourceOf(kept) };
  return {
    ...pipeline,
    source: { ...pipeline.source, name: kept.definition.name, shape: kept.shape },
    connectors: { ...pipeline.connectors, source },
    ordinal: readers[name]!.ordinal,
  };
}

/** Does for one `rowtide run` what the worker does for a server's views: feeds them, and builds them in turn. */
export class ViewRun {
  /** To be run before the connections, or beside them. */
  readonly feeds: readonly Pipeline[];
  private readonly home: ViewsHome;
  private readonly views: FileViews;
  private readonly invocation: Invocation;
  private readonly fed = new Map<Endpoint, Promise<boolean>>();
  private readonly built = new Map<View, Promise<ViewStatus>>();

  constructor(home: ViewsHome, views: FileViews, invocation: Invocation) {
    this.home = home;
    this.views = views;
    this.invocation = invocation;
    this.feeds = [...views.feeds].map(([source, feed]) => this.feeding(source, feed));
  }

  /** Waits until the connection's view is as new as its sources were at the start. */
  async ready(pipeline: Pipeline, follows: boolean): Promise<Pipeline> {
    const status = await this.build(pipeline.view!);
    // Where the run stays on, the view goes on by itself once it is mended.
    if (status.state !== "live" && !follows) throw this.standstill(pipeline.view!, status);
    return readingView(this.home, pipeline);
  }

  /** Builds views again as they need it, until the run is stopped. */
  async follow(): Promise<void> {
    const { signal, terminal } = this.invocation;
    const told = new Map<View | null, string>();
    await Promise.allSettled(this.views.wanted.map((view) => this.build(view)));
    while (!signal.aborted) {
      try {
        await this.look((view, news) => tellOnce(terminal, told, view, news));
        told.delete(null);
      } catch (error) {
        if (signal.aborted) return;
        if (!isRetryable(error)) throw error;
        tellOnce(terminal, told, null, describeFault(faultOf(error)));
      }
      await sleep(LOOK_MS, null, { signal }).catch(() => {});
    }
  }

  private async look(tell: (view: View, news: string | null) => void): Promise<void> {
    const statuses = await this.home.database.statuses();
    for (const view of this.views.wanted) {
      const seen = statuses.find(({ id }) => id === this.keptOf(view).definition.id);
      const status = seen?.state === "live" ? seen : await this.keep(view, false);
      if (status.fault) tell(view, describeFault(this.standstill(view, status)));
      else if (status.state === "live") tell(view, null);
    }
  }

  private feeding(source: Endpoint, feed: Pipeline): Pipeline {
    const { ledger, database } = this.home;
    const sourceId = ledger.sources[keyOf(source)]!;
    const inputs = this.views.all.flatMap((view) => this.keptOf(view).definition.inputs);
    const tables = feedStreams(inputs.filter((input) => input.sourceId === sourceId));
    const destination: DestinationConnector = {
      ...{ type: String(feed.destination.destinationType), title: "Views", description: "", definitionId: sourceId },
      settings: z.object({}),
      create: () => database.inputDestination(sourceId),
    };
    let onSettled: Pipeline["onSettled"];
    this.fed.set(
      source,
      new Promise((resolve) => {
        onSettled = resolve;
      }),
    );
    return { ...feed, options: { tables }, connectors: { ...feed.connectors, destination }, onSettled };
  }

  private build(view: View): Promise<ViewStatus> {
    if (!this.built.has(view)) this.built.set(view, this.buildAfterInputs(view));
    return this.built.get(view)!;
  }

  private async buildAfterInputs(view: View): Promise<ViewStatus> {
    for (const { source } of view.inputs) {
      if (isView(source)) {
        const status = await this.build(source);
        if (status.state !== "live") return { ...status, fault: faultOf(this.standstill(source, status)) };
      } else if (!(await this.fed.get(source))) {
        this.invocation.signal.throwIfAborted();
        const message = `The view ${view.name} is not up to date, as reading ${source.name} has failed.`;
        throw new RowtideError("VIEW_NOT_CURRENT", message, { hint: "Mend that, and run again." });
      }
    }
    return this.keep(view, true);
  }

  private async keep(view: View, now: boolean): Promise<ViewStatus> {
    const kept = this.keptOf(view);
    const status = await this.home.database.keep(kept.definition, { signal: this.invocation.signal, now });
    if (status.state === "live") {
      kept.shape = status.shape!;
      await this.home.save();
    }
    return status;
  }

  private standstill({ name, path }: View, { fault }: ViewStatus): RowtideError {
    const place = this.views.file.placeOf(path);
    if (fault) return new RowtideError(fault.code, `${place}: The view is paused. ${fault.message}`, fault);
    return new RowtideError("VIEW_NOT_CURRENT", `${place}: The view ${name} waits for a copy of an input.`, {
      hint: "See that each of its tables is still at the source, and run again.",
    });
  }

  private keptOf(view: View): KeptView {
    return this.home.ledger.views[keyOf(view)]!;
  }
}

/** Null for the news that a view is live, which is told only after other news. */
function tellOnce(terminal: Terminal, told: Map<View | null, string>, view: View | null, news: string | null): void {
  if (news === (told.get(view) ?? null)) return;
  terminal.note(news ?? `The view ${view!.name} goes on.`);
  if (news) told.set(view, news);
  else told.delete(view);
}
