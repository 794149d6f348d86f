import { promptWorkers, reportFault, shareOfWork } from "@rowtide/control/worker-api";
import { LiveConnection, type LiveContext } from "./live-connection.ts";
import type { Presence } from "./presence.ts";

/** The continuous connections of one worker, which takes its share of all. They use none of the queue's slots. */
export class LiveConnections {
  private readonly context: LiveContext;
  private readonly held = new Map<string, { readonly live: LiveConnection; readonly ended: Promise<void> }>();
  private balancing: Promise<void> = Promise.resolve();
  private nextBalance: Promise<void> | undefined;
  private isDraining = false;

  constructor(context: LiveContext) {
    this.context = context;
  }

  get(connectionId: string): LiveConnection | undefined {
    return this.held.get(connectionId)?.live;
  }

  /** Takes connections that no worker has, or gives one up. Calls that come during one are served by one more. */
  balance(presence: Presence): Promise<void> {
    this.nextBalance ??= this.balancing.then(() => {
      this.nextBalance = undefined;
      return this.balanceOnce(presence);
    });
    this.balancing = this.nextBalance.catch(() => {});
    return this.nextBalance;
  }

  stopAll(): void {
    for (const { live } of this.held.values()) live.stop();
  }

  async drain(): Promise<void> {
    this.isDraining = true;
    this.stopAll();
    await Promise.all([...this.held.values()].map(({ ended }) => ended));
  }

  private async balanceOnce(presence: Presence): Promise<void> {
    const { store } = this.context.services;
    const { unheld, share } = await shareOfWork(store);
    if (this.isDraining || presence.lost.aborted) return;
    for (const id of unheld) if (this.held.size < share && !this.held.has(id)) this.take(presence, id);
    const surplus = [...this.held]
      .filter(([, { live }]) => live.isMovable)
      .slice(0, Math.max(0, this.held.size - share));
    for (const [id, { live, ended }] of surplus) {
      live.stop();
      ended.then(() => promptWorkers(store, [id])).catch(() => {});
    }
  }

  private take(presence: Presence, id: string): void {
    const live = new LiveConnection(this.context, id);
    const ended = presence
      .holding(id, () => live.run())
      .catch((error: unknown) => reportFault(`Running connection ${id}`, error))
      .then(() => void this.held.delete(id));
    this.held.set(id, { live, ended });
  }
}
