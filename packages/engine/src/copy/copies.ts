import type { Snapshot, StreamSettings } from "@rowtide/core";
import { deliverNewRows, type Floor, storeFloor } from "../cursor/read.ts";
import { type Flow, LogRead } from "../log/read.ts";
import { blamingStream } from "../stream/parking.ts";
import type { Stream } from "../stream/stream.ts";
import type { SyncParts } from "../sync-parts.ts";
import { adopt } from "../verify/adoption.ts";
import { ChangedKeys } from "./changed-keys.ts";
import { Filler } from "./filler.ts";
import { changeFills, nextFill, startsEmpty } from "./fills.ts";
import { TableCopy } from "./table-copy.ts";

/** A table with fewer rows is copied so quickly that the changes may as well wait. */
const FEW_ROWS = 20_000;
/** After a snapshot that was made useless within this time, the next one has this long to itself. */
const SHORT_MS = 2000;

/** What has gone wrong alongside the changes so far. Where it keeps doing so, the changes have to wait instead. */
export class Setbacks {
  /** The streams whose copies were begun alongside, and not finished. */
  readonly begun = new Set<StreamSettings>();
  /** Whether the log made the last snapshot useless almost at once. */
  wasCutShort = false;
}

/** Reads from one snapshot all that the streams need of it. The checkpoint must stand at the snapshot. */
export class Copies {
  private readonly parts: SyncParts;
  private readonly snapshot: Snapshot;
  private readonly setbacks: Setbacks;
  /** Whether changes are to go on meanwhile. */
  private readonly flows: boolean;
  private readonly refreshes: TableCopy[] = [];
  /** Whether the last stream started at the present with no copy. That is committed before any long copy begins. */
  private hasUnstoredStart = false;

  constructor(parts: SyncParts, snapshot: Snapshot, setbacks: Setbacks, flows: boolean) {
    this.parts = parts;
    this.snapshot = snapshot;
    this.setbacks = setbacks;
    this.flows = flows;
  }

  /** Reads a stream's table now, or leaves that to `finish`. */
  async take(stream: Stream, floor: Floor | undefined): Promise<void> {
    const isStart = startsEmpty(stream);
    if (this.hasUnstoredStart && !isStart) await this.parts.commits.commit();
    this.hasUnstoredStart = isStart;
    const { snapshot } = this;
    const { tables, commits, writer } = this.parts;
    if (stream.needsCopy || floor) {
      await blamingStream(stream, async () => {
        const table = tables.present.get(stream)!;
        tables.applyPresentLayout(stream);
        if (floor && (stream.state.staged || !stream.needsCopy)) await deliverNewRows(stream, snapshot, table);
        if (floor) await storeFloor(stream, snapshot, table, floor);
        if (stream.needsCopy && stream.state.staged?.through !== null) await this.copy(stream);
      });
      commits.include(stream.meter);
    }
    if (writer.isDue()) await commits.commit();
  }

  /** Does the backfills, and the copies that were left for later. */
  async finish(): Promise<void> {
    const { parts, snapshot, setbacks, refreshes } = this;
    const filled = snapshot.position ? parts.streams.filter((stream) => nextFill(stream)) : [];
    if (filled.length + refreshes.length === 0) return;
    const changed = new ChangedKeys(filled);
    const fillers = filled.map((stream) => new Filler(stream, snapshot, parts.commits, changed));
    // A message cannot be taken back, so its cursor and the need for the changes that follow it are stored first.
    await parts.commits.commit();
    const waitUntil = !this.flows ? Number.POSITIVE_INFINITY : Date.now() + (setbacks.wasCutShort ? SHORT_MS : 0);
    let isUsable = true;
    for (const filler of fillers) {
      const goesFirst = (): boolean => !filler.isDone && (!filler.canGoAlongside || Date.now() < waitUntil);
      while (isUsable && goesFirst()) isUsable = await filler.step();
    }
    const unfinished = fillers.filter(({ isDone }) => !isDone);
    if (isUsable && unfinished.length + refreshes.length > 0) await this.fillAlongside(unfinished, changed);
    for (const copy of isUsable ? refreshes : []) await this.publish(copy);
    for (const { stream, isDone } of fillers) {
      if (isDone && stream.state.staged) await this.publish(this.copyOf(stream));
    }
  }

  private async copy(stream: Stream): Promise<void> {
    const { job, tables, commits, verifier } = this.parts;
    if (stream.state.adopting) {
      const findings = await adopt(stream, this.snapshot, tables.present.get(stream)!, commits);
      return verifier?.noteAdoption(stream, findings);
    }
    const { begun } = this.setbacks;
    const { live, stale, staged, target, fills } = stream.state;
    const copy = this.copyOf(stream);
    const goesAlongside = this.flows && !begun.has(stream.settings);
    const isKeylessMirror = stream.mirror && stream.state.table!.key.length === 0;
    if (startsEmpty(stream) && !(isKeylessMirror && fills?.pending.length)) {
      await copy.startEmpty();
      job.log.info(`${stream.label}: starts at the present, with no copy, in ${stream.targetLabel}.`);
    } else if (stream.logged && job.destination.takesEvents) {
      // A row that was sent needs its changes, however the copy ends.
      await copy.startEmpty();
      changeFills(stream, () => [
        { isCopy: true, ...(live && !stale && job.type === "refresh" && stream.chosen && { job: job.id }) },
      ]);
    } else if (goesAlongside && !stream.isIncremental && !target.shard) {
      // Not a shard, whose plan would be outdated once another has been published.
      begun.add(stream.settings);
      this.refreshes.push(copy);
    } else if (goesAlongside && stream.logged && stream.mirror && !live && !staged && (await this.isLarge(stream))) {
      begun.add(stream.settings);
      await copy.stageForFill();
    } else await copy.run();
  }

  private async fillAlongside(fillers: readonly Filler[], changed: ChangedKeys): Promise<void> {
    const { parts, setbacks } = this;
    for (const { stream } of fillers.filter(({ stream }) => stream.keyed && stream.needsWholeRows)) {
      stream.update({ fills: { ...stream.state.fills!, isUnsettled: true } });
    }
    const began = Date.now();
    const fill = async (flow: Flow): Promise<void> => {
      for (const copy of this.refreshes) await blamingStream(copy.stream, () => copy.stageAlongside(flow));
      for (const filler of fillers) {
        while (!filler.isDone) if (flow.disturbed.aborted || !(await filler.step(flow))) return;
      }
    };
    try {
      await new LogRead(parts, changed).alongside(fill);
    } finally {
      setbacks.wasCutShort = fillers.some(({ isDone }) => !isDone) && Date.now() - began < SHORT_MS;
    }
  }

  private async publish(copy: TableCopy): Promise<void> {
    await blamingStream(copy.stream, () => copy.publish());
    this.parts.commits.include(copy.stream.meter);
    this.setbacks.begun.delete(copy.stream.settings);
  }

  private copyOf(stream: Stream): TableCopy {
    return new TableCopy(stream, this.snapshot, this.parts.tables.present.get(stream)!, this.parts.commits);
  }

  private async isLarge({ state }: Stream): Promise<boolean> {
    const column = state.table!.key[0];
    if (column === undefined || !this.snapshot.valueAt) return false;
    return (await this.snapshot.valueAt(state.table!, { column }, FEW_ROWS, "lowest")) !== null;
  }
}
