import { createWriteStream, type WriteStream } from "node:fs";
import { finished } from "node:stream/promises";
import { BATCH_BYTES, type ByteWriter } from "@rowtide/core";

/** How many files may be open, and how much may wait for the disk, before a change of file waits. */
const [MOST_CLOSING, MOST_CLOSING_BYTES] = [32, BATCH_BYTES];

/** Adds to the end of files in the background, so that the next rows are encoded meanwhile. */
export class Appender {
  private open: WriteStream | null = null;
  /** The files that may not be closed yet, the open one too. A file's next lines must not overtake these. */
  private readonly closing = new Map<string, Promise<void>>();
  private closingBytes = 0;

  /** Releases the bytes once they are written. A failure may surface at a later call. */
  async append(path: string, bytes: ByteWriter): Promise<void> {
    if (this.open?.path !== path) {
      this.giveUpOpen();
      const isCrowded = this.closing.size >= MOST_CLOSING || this.closingBytes >= MOST_CLOSING_BYTES;
      if (isCrowded || this.closing.has(path)) await this.flush();
      this.open = createWriteStream(path, { flags: "a", highWaterMark: BATCH_BYTES });
      const closed = finished(this.open);
      closed.catch(() => {});
      this.closing.set(path, closed);
    }
    const stream = this.open!;
    const written = new Promise((resolve) => stream.write(bytes.view(), resolve)).then(() => bytes.release());
    if (stream.writableNeedDrain) await written;
    if (stream.errored) await this.flush();
  }

  /** Waits until the files hold all that was appended so far, and are closed. After a failure it always throws. */
  async flush(): Promise<void> {
    this.giveUpOpen();
    const files = [...this.closing];
    // A failure is thrown only when no file is being written any more.
    await Promise.allSettled(files.map(([, closed]) => closed));
    await Promise.all(files.map(([, closed]) => closed));
    for (const [path, closed] of files) if (this.closing.get(path) === closed) this.closing.delete(path);
    this.closingBytes = 0;
  }

  private giveUpOpen(): void {
    this.closingBytes += this.open?.writableLength ?? 0;
    this.open?.end();
    this.open = null;
  }
}
