import { type ChangeFeed, type Commit, Op, type Table } from "@rowtide/core";
import type { Records } from "@rowtide/kafka/client";
import { Envelope, type EventKind } from "./envelope.ts";
import { BadMessage } from "./errors.ts";
import { Layout, type Unavailable } from "./layout.ts";
import type { Placeholder } from "./placeholder.ts";
import type { TopicPlace, Truncate } from "./position.ts";
import { precedes } from "./truncates.ts";

export interface StreamNeeds {
  /** Whether changes act on the rows that are there. */
  readonly keyed: boolean;
  /** Whether the destination may have no earlier row to take an unavailable value from. */
  readonly needsWholeRows: boolean;
}

/** Turns one topic's messages into changes. Each is a transaction of its own. */
export class TopicChanges {
  private readonly envelope = new Envelope();
  private readonly layout: Layout;
  private readonly place: TopicPlace;
  private readonly needs: StreamNeeds;
  private readonly feed: ChangeFeed;

  constructor(table: Table, place: TopicPlace, needs: StreamNeeds, feed: ChangeFeed, placeholder: Placeholder) {
    this.layout = new Layout(this.envelope, placeholder, table);
    this.place = place;
    this.needs = needs;
    this.feed = feed;
  }

  /** Takes the present record, unless it is a truncate that concerns other partitions. That is for `truncate`. */
  take(records: Records, partition: number): Truncate | undefined {
    const { envelope, place } = this;
    const own = place.partitions[partition]!;
    const kind = envelope.read(records);
    const isDelete = kind === "d" || kind === "tombstone";
    const deleted = isDelete ? hashOfKey(records) : undefined;
    if (kind === "tombstone") {
      // Compaction may have left it in place of its delete.
      if (own.deleted !== deleted && envelope.key.payload.size > 0) this.emit(kind, records, partition);
    } else if (place.truncate && place.truncate.partition !== partition && precedes(envelope, place.truncate)) {
      own.truncatedUpTo = records.offset + 1;
    } else if (kind !== "t") this.emit(kind, records, partition);
    else if (!this.needs.keyed || place.partitions.length === 1) this.truncate(records, partition);
    else return { partition, sentAt: envelope.sentAt, logPlace: envelope.logPlace };
    own.deleted = deleted;
    if (kind !== "tombstone") own.sentAt = envelope.sentAt;
    return undefined;
  }

  truncate(records: Records, partition: number): void {
    this.feed.truncate(this.layout.table, this.commitOf(records, partition));
  }

  private emit(kind: Exclude<EventKind, "t">, records: Records, partition: number): void {
    const { envelope, layout, feed } = this;
    const { keyed } = this.needs;
    // A table that has the row needs no old image, which may hold defaults for what the database did not log.
    const before = !keyed && envelope.before.size > 0 && (kind === "u" || kind === "d") ? envelope.before : null;
    if (layout.fit(kind, keyed, before !== null)) feed.schema(layout.table);
    const { table } = layout;
    const commit = this.commitOf(records, partition);
    if (kind === "d" || kind === "tombstone") {
      if (!before && table.key.length === 0) throw new BadMessage("it is a delete that names no row");
      layout.addCells(feed.startRow(table, Op.Delete, commit), before, "absent");
    } else {
      if (before) layout.addCells(feed.startRow(table, Op.Before, commit), before, "absent");
      // Debezium sends a row again after a restart and in a new snapshot, so any row may be there already.
      const op = keyed || kind === "u" ? Op.Update : Op.Insert;
      layout.addCells(feed.startRow(table, op, commit), envelope.after, this.unavailableIn(kind, records, partition));
    }
    feed.endChange();
  }

  private unavailableIn(kind: EventKind, { offset }: Records, partition: number): Unavailable {
    // After a change of key, what the table has under the new one was another row's.
    if (kind === "c") return "null";
    const mayBeStale = offset < (this.place.partitions[partition]!.gapsBefore ?? 0);
    return this.needs.needsWholeRows || mayBeStale ? "noted" : "absent";
  }

  private commitOf({ offset }: Records, partition: number): Commit {
    const log = [String(partition), String(offset)];
    return { time: this.envelope.changedAt, log, ordinalBefore: this.feed.lastOrdinal };
  }
}

/** FNV-1a. The checkpoint must not show the key itself. */
function hashOfKey({ bytes, keyStart, keyEnd }: Records): number {
  let hash = 0x811c9dc5;
  for (let at = keyStart; at >= 0 && at < keyEnd; at++) hash = Math.imul(hash ^ bytes[at]!, 0x01000193);
  return hash;
}
