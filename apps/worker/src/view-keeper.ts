import {
  definitionOf,
  findFeedIds,
  findViews,
  preparedViewsDatabase,
  recordStanding,
  removeLeftover,
  reportFault,
  type Services,
  type StoredView,
  viewsDatabaseOf,
} from "@rowtide/control/worker-api";
import { isRetryable, toRowtideError } from "@rowtide/core";
import { inDependencyOrder, type ViewDefinition, type ViewStatus } from "@rowtide/views";
import { Doorbell } from "./doorbell.ts";

/** Edits, syncs and feeds prompt the keeper. This is for a view that a change of its inputs has stopped. */
const LOOK_MS = 1000;
/** A worker that was frozen may have built an earlier definition, which no status shows. */
const RECHECK_MS = 60_000;
const MOST_AT_ONCE = 8;
/** A fault that should pass is shown as the view's once it has come this many times in a row. */
const TRIES = 5;

interface Task {
  /** Of the view that it builds. */
  readonly revision: number | undefined;
  readonly stopping: AbortController;
  readonly done: Promise<void>;
}

/**
 * Builds the views that are not live, and drops those that are deleted. One worker does so at a time, and all that it
 * goes by is in the store, so that another can take over at any point.
 */
export class ViewKeeper {
  private readonly services: Services;
  /** By the id of the view or feed that each works on. */
  private readonly tasks = new Map<string, Task>();
  private readonly keptAt = new Map<string, number>();
  private readonly failures = new Map<string, number>();
  private isPrepared = false;
  private readonly doorbell = new Doorbell();

  constructor(services: Services) {
    this.services = services;
  }

  prompt(): void {
    this.doorbell.ring();
  }

  /** The caller holds the keeper's lock until this returns. */
  async run(signal: AbortSignal): Promise<void> {
    signal.addEventListener("abort", () => this.prompt());
    while (!signal.aborted) {
      this.doorbell.answer();
      const hasViews = await this.look().catch((error: unknown) => {
        this.isPrepared = false;
        reportFault("Keeping views", error);
        return true;
      });
      await this.doorbell.untilRung(hasViews ? LOOK_MS : RECHECK_MS);
    }
    for (const { stopping } of this.tasks.values()) stopping.abort();
    // A drop cannot be broken off, and is harmless beside the next keeper's.
    await Promise.all([...this.tasks.values()].map(({ revision, done }) => revision !== undefined && done));
  }

  /** Gives false if there is nothing to keep, in which case the views database need not exist. */
  private async look(): Promise<boolean> {
    const { services } = this;
    const { store } = services;
    const leftovers = await store.viewLeftover.findMany();
    if (leftovers.length === 0 && (await store.view.count()) === 0) return false;
    if (!this.isPrepared) await preparedViewsDatabase(services);
    this.isPrepared = true;
    // What these do ends after the reads below began, so they are left for the next look.
    const busy = new Set(this.tasks.keys());
    // In this order, a view that only the views database has is one that was deleted.
    const statuses = new Map((await viewsDatabaseOf(services).statuses()).map((status) => [status.id, status]));
    const views = new Map(inDependencyOrder(await findViews(store)).map((view) => [view.id, view]));
    const feedIds = await findFeedIds(store);

    for (const [id, { revision, stopping }] of this.tasks) if (revision !== views.get(id)?.revision) stopping.abort();
    const start = (id: string, work: (signal: AbortSignal) => Promise<unknown>): void => {
      if (!busy.has(id) && this.tasks.size < MOST_AT_ONCE) this.start(id, views.get(id)?.revision, work);
      busy.add(id);
    };
    for (const leftover of leftovers) start(leftover.ownerId, () => removeLeftover(services, leftover));
    for (const id of statuses.keys()) if (!views.has(id)) start(id, () => viewsDatabaseOf(services).drop(id));

    const isSettled = (view: StoredView): boolean =>
      view.state === "live" && view.answered === view.asked && statuses.get(view.id)?.state === "live";
    const isDue = (view: StoredView): boolean =>
      !isSettled(view) || Date.now() - (this.keptAt.get(view.id) ?? 0) > RECHECK_MS;
    // Those that have waited longest go first, or views that stay paused could take every turn.
    const byWait = (a: StoredView, b: StoredView): number =>
      (this.keptAt.get(a.id) ?? 0) - (this.keptAt.get(b.id) ?? 0);
    for (const view of [...views.values()].filter(isDue).sort(byWait)) {
      const unsettled = view.inputs
        .flatMap(({ sourceId }) => views.get(sourceId) ?? [])
        .filter((one) => !isSettled(one));
      if (unsettled.length === 0) {
        start(view.id, (signal) => this.keep(view, definitionOf(view, feedIds), statuses.get(view.id), signal));
      } else if (
        !busy.has(view.id) &&
        unsettled.every(({ state, asked, answered }) => state !== "live" && answered === asked)
      ) {
        await this.record(view, waitingFor(unsettled));
      }
    }
    return true;
  }

  private start(id: string, revision: number | undefined, work: (signal: AbortSignal) => Promise<unknown>): void {
    const stopping = new AbortController();
    const done = work(stopping.signal)
      .catch((error: unknown) => stopping.signal.aborted || reportFault(`Keeping view ${id}`, error))
      .then((hasNews) => {
        this.tasks.delete(id);
        if (revision === undefined) this.keptAt.delete(id);
        if (hasNews === true) this.prompt();
      });
    this.tasks.set(id, { revision, stopping, done });
  }

  /** Gives whether something has changed, which the views over this one may be waiting for. */
  private async keep(
    view: StoredView,
    definition: ViewDefinition,
    before: ViewStatus | undefined,
    signal: AbortSignal,
  ): Promise<boolean> {
    this.keptAt.set(view.id, Date.now());
    const now = view.asked > view.answered;
    // A build may take long, and the view is not live meanwhile.
    const hasStopped = view.state === "live" && before?.state !== "live";
    if (hasStopped) await recordStanding(this.services, { ...view, asked: view.answered }, waitingFor([]));
    const status = await viewsDatabaseOf(this.services)
      .keep(definition, { signal, now })
      .catch((error: unknown) => {
        const failures = (this.failures.get(view.id) ?? 0) + 1;
        this.failures.set(view.id, failures);
        if (signal.aborted || (isRetryable(error) && failures < TRIES)) throw error;
        const { code, message, hint } = toRowtideError(error);
        return { state: "paused", fault: { code, message, hint }, shape: null } as const;
      });
    if (status.state === "live") this.failures.delete(view.id);
    const stored = hasStopped ? ({ ...view, state: "waiting" } as const) : view;
    await recordStanding(this.services, stored, status);
    return now || hasStopped || status.state !== view.state;
  }

  private async record(view: StoredView, standing: Omit<ViewStatus, "id">): Promise<void> {
    await recordStanding(this.services, view, standing);
    if (standing.state !== view.state || view.asked > view.answered) this.prompt();
  }
}

/** How a view stands that cannot be built before these are live. */
function waitingFor(inputs: readonly StoredView[]): Omit<ViewStatus, "id"> {
  const { name, fault } = inputs.find((input) => input.fault) ?? {};
  if (!fault) return { state: "waiting", fault: null, shape: null };
  return {
    state: "paused",
    fault: { ...fault, message: `Its input ${name} is paused. ${fault.message}` },
    shape: null,
  };
}
