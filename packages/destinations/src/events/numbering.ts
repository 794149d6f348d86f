import { ByteWriter, type Commit, type EventOrigin, shortHash } from "@rowtide/core";

const DASH = 0x2d;

/** Stands for a source table in the ids of its events. */
export function originTag({ database, namespace, name }: EventOrigin): ByteWriter {
  return ByteWriter.of(shortHash(JSON.stringify([database, namespace, name]), 12));
}

/**
 * Gives events their ids. A change is known by its table, its transaction and its place among that table's changes
 * there, so its id depends neither on where a read began nor on which other tables are read.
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

  /** Moves on to the next event. Changes must come in log order. */
  next(stream: string, commit: Commit, isRead: boolean): void {
    if (commit !== this.commit) this.enter(commit, isRead);
    this.index = isRead ? 0 : this.changes++;
    this.serial = isRead ? this.reads++ : (this.counts.get(stream) ?? 0);
    if (!isRead) this.counts.set(stream, this.serial + 1);
  }

  writeId(out: ByteWriter, tag: ByteWriter): void {
    out.range(tag);
    out.range(this.stem);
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
