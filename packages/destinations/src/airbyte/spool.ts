import type { FileHandle } from "node:fs/promises";
import { openUnnamed } from "@rowtide/core";

const READ_BYTES = 1024 * 1024;

/** Some records in the spool. */
export interface Extent {
  readonly start: number;
  readonly bytes: number;
  readonly records: number;
  /** Set for the rows of a snapshot, in which no key comes twice. */
  readonly isCopied?: true;
}

/** Records on disk that wait for a `write`, whose catalog cannot be known before all of them are. */
export class Spool {
  private file: FileHandle | undefined;
  private length = 0;

  async add(lines: Buffer, records: number): Promise<Extent> {
    this.file ??= await openUnnamed();
    await this.file.appendFile(lines);
    this.length += lines.length;
    return { start: this.length - lines.length, bytes: lines.length, records };
  }

  /** Each piece is valid until the next is asked for. */
  async *read(extents: readonly Extent[]): AsyncGenerator<Buffer> {
    const buffer = Buffer.allocUnsafe(READ_BYTES);
    for (const { start, bytes } of extents) {
      for (let done = 0; done < bytes; ) {
        const { bytesRead } = await this.file!.read(buffer, 0, Math.min(bytes - done, READ_BYTES), start + done);
        if (bytesRead === 0) throw new Error("The spool has been cut short");
        yield buffer.subarray(0, bytesRead);
        done += bytesRead;
      }
    }
  }

  /** Frees all of it. It can be used again. */
  async clear(): Promise<void> {
    const { file } = this;
    [this.file, this.length] = [undefined, 0];
    await file?.close();
  }
}
