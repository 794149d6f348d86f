import { createWriteStream, type WriteStream } from "node:fs";
import { finished } from "node:stream/promises";
import { BATCH_BYTES, type ByteWriter } from "@rowtide/core";

/** Adds to the end of files in the background, so that the next rows are encoded meanwhile. */
export class Appender {
  private open: { readonly stream: WriteStream; readonly closed: Promise<void> } | null = null;
  /** Settles when the file that was last given up is closed. Its next lines must not overtake. */
  private lastClosed: Promise<void> | undefined;

  /** Releases the bytes once they are written. A failure may surface at a later call. */
  async append(path: string, bytes: ByteWriter): Promise<void> {
    if (this.open?.stream.path !== path) {
      await this.flush();
      const stream = createWriteStream(path, { flags: "a", highWaterMark: BATCH_BYTES });
      this.open = { stream, closed: finished(stream) };
      this.open.closed.catch(() => {});
    }
    const { stream, closed } = this.open!;
    const written = new Promise((resolve) => stream.write(bytes.view(), resolve)).then(() => bytes.release());
    if (stream.writableNeedDrain) await written;
    if (stream.errored) await closed;
  }

  /** Waits until the files hold all that was appended so far, and are closed. */
  async flush(): Promise<void> {
    const { open } = this;
    this.open = null;
    open?.stream.end();
    this.lastClosed = open?.closed ?? this.lastClosed;
    await this.lastClosed;
  }
}
