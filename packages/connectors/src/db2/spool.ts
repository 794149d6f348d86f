import type { FileHandle } from "node:fs/promises";
import { deserialize, serialize } from "node:v8";
import type { Row } from "./driver.ts";

/** Pages of rows in a temporary file, to be read as often as needed. */
export class Spool {
  private readonly file: FileHandle;
  private lengths: number[] = [];

  constructor(file: FileHandle) {
    this.file = file;
  }

  /** Replaces what it held. */
  async fill(pages: AsyncIterable<Row[]>): Promise<void> {
    await this.file.truncate();
    this.lengths = [];
    for await (const page of pages) {
      const bytes = serialize(page);
      await this.file.appendFile(bytes);
      this.lengths.push(bytes.length);
    }
  }

  async *pages(): AsyncGenerator<Row[]> {
    let position = 0;
    for (const length of this.lengths) {
      const { buffer } = await this.file.read(Buffer.allocUnsafe(length), 0, length, position);
      position += length;
      yield deserialize(buffer);
    }
  }
}
