import { ByteWriter, type Commit, type EventOrigin, shortHash } from "@rowtide/core";

const DASH = 0x2d;

/** Stands for a source table in the ids of its events. */
export function originTag({ database, namespace, name }: EventOrigin): ByteWriter {
  return ByteWriter.of(shortHash(JSON.stringify([database, namespace, name]), 12));
}

/**
 * Gives events their ids, which do not depend on where a read began. A change is known by its table, its transaction
 * and two places there: among all that was read, and among its table's events. An edit of the streams moves the first
 * and one of a filter the second, so with either alone a replay could give a change the id that another has had.
 */
export class Numbering {
  /** The present change's place in its transaction, among those of all tables. */
  index = 0;
  private commit: Commit | undefined;
  private readonly stem = new ByteWriter(64);
  private readonly counts = new Map<string, number>();
  private changes = 0;
  private reads = 0;
  private serial = 0;
  private place = 0;

  /** Moves on to the next event. Changes must come in log order. */
  next(stream: string, commit: Commit, isRead: boolean, ordinal?: number): void {
    if (commit !== this.commit) this.enter(commit, isRead);
    this.place = isRead || ordinal === undefined ? 0 : ordinal - (commit.ordinalBefore ?? 0);
    this.index = isRead ? 0 : this.changes++;
    this.serial = isRead ? this.reads++ : (this.counts.get(stream) ?? 0);
    if (!isRead) this.counts.set(stream, this.serial + 1);
  }

  /** `<table>-<transaction>-<place>-<serial>`. The embedded API reads the serial, to resume within a transaction. */
  writeId(out: ByteWriter, tag: ByteWriter): void {
    out.range(tag);
    out.range(this.stem);
    out.integer(this.place);
    out.byte(DASH);
    out.integer(this.serial);
  }

  private enter(commit: Commit, isRead: boolean): void {
    const { stem } = this;
    this.commit = commit;
    this.changes = 0;
    this.counts.clear();
    stem.length = 0;
    stem.text(isRead ? "-r" : "-");
    // A log's positions start anew when it is reset, but its times do not.
    stem.integer(commit.time);
    for (const position of isRead ? [] : commit.log) stem.text(`-${position.slice(position.lastIndexOf(".") + 1)}`);
    stem.byte(DASH);
  }
}
