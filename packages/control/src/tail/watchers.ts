import { setTimeout as sleep } from "node:timers/promises";
import type { TableName } from "@rowtide/core";
import { ChangeSample, OPERATIONS, type Operation, type Watcher } from "@rowtide/engine";
import { reportFault } from "../report.ts";
import type { Store } from "../store/store.ts";
import type { Vault } from "../store/vault.ts";
import { LEASE_MS, partsOf, type Report, type Watch } from "./protocol.ts";

/** With the size of a sample, this bounds what a watcher costs. */
const REPORT_PAUSE_MS = 500;

/** A worker's end of one tail. A sync only ever adds to its sample, and so never waits for it. */
class RemoteWatcher implements Watcher {
  readonly watch: Watch;
  private readonly send: (report: Report) => Promise<unknown>;
  private sample = new ChangeSample();
  private isDue = false;
  private isReporting = false;

  constructor(watch: Watch, send: RemoteWatcher["send"]) {
    this.watch = watch;
    this.send = send;
  }

  get isFull(): boolean {
    return this.sample.isFull;
  }

  wants({ namespace, name }: TableName): readonly Operation[] {
    const { stream, operation } = this.watch;
    if (stream && (stream.name !== name || stream.namespace !== namespace)) return [];
    return operation ? [operation] : OPERATIONS;
  }

  take(committed: ChangeSample): void {
    this.sample.append(committed);
    this.report();
  }

  report(): void {
    this.isDue = true;
    if (!this.isReporting) void this.keepReporting();
  }

  private async keepReporting(): Promise<void> {
    this.isReporting = true;
    while (this.isDue) {
      const { changes, skipped } = this.sample;
      [this.sample, this.isDue] = [new ChangeSample(), false];
      await this.send({ changes, skipped }).catch(() => {
        this.sample.skipped += changes.length + skipped;
      });
      await sleep(REPORT_PAUSE_MS, null, { ref: false });
    }
    this.isReporting = false;
  }
}

/** All who watch a tail, as far as this worker has heard. Any of their connections may come to run here. */
export class Watchers {
  private readonly store: Store;
  private readonly vault: Vault;
  private readonly byChannel = new Map<string, { readonly watcher: RemoteWatcher; readonly lease: NodeJS.Timeout }>();

  constructor(store: Store, vault: Vault) {
    this.store = store;
    this.vault = vault;
  }

  of(connectionId: string): Watcher[] {
    if (this.byChannel.size === 0) return [];
    return [...this.byChannel.values()].flatMap(({ watcher }) =>
      watcher.watch.connectionId === connectionId ? watcher : [],
    );
  }

  /** Takes a notification on WATCH_CHANNEL. */
  hear(sealed: string): void {
    try {
      this.follow(this.vault.open(sealed) as Watch);
    } catch (error) {
      reportFault("Following a live tail", error);
    }
  }

  private follow(watch: Watch): void {
    const { channel } = watch;
    const known = this.byChannel.get(channel);
    clearTimeout(known?.lease);
    if (watch.hasEnded) return void this.byChannel.delete(channel);
    const watcher = known?.watcher ?? new RemoteWatcher(watch, (report) => this.send(channel, report));
    const lease = setTimeout(() => this.byChannel.delete(channel), LEASE_MS).unref();
    this.byChannel.set(channel, { watcher, lease });
    watcher.report();
  }

  private async send(channel: string, report: Report): Promise<void> {
    const parts = partsOf(this.vault, report);
    await this.store.$executeRaw`SELECT pg_notify(${channel}, part) FROM unnest(${parts}::text[]) AS part`;
  }
}
