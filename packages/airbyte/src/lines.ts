export const MOST_LINE_BYTES = 64 * 1024 * 1024;
const NEWLINE = Buffer.from("\n");

/** Cuts a stream's chunks at the ends of lines. */
export class LineBuffer {
  private pieces: Buffer[] = [];
  private bytes = 0;

  get isTooLong(): boolean {
    return this.bytes > MOST_LINE_BYTES;
  }

  /** The lines that the chunk completes, each with its `\n`. */
  add(chunk: Buffer): Buffer | undefined {
    const end = chunk.lastIndexOf(0x0a) + 1;
    if (end === 0) {
      this.pieces.push(chunk);
      this.bytes += chunk.length;
      return undefined;
    }
    const lines = this.bytes > 0 ? Buffer.concat([...this.pieces, chunk.subarray(0, end)]) : chunk.subarray(0, end);
    this.pieces = [chunk.subarray(end)];
    this.bytes = chunk.length - end;
    return lines;
  }

  /** A last line that has no end. */
  finish(): Buffer | undefined {
    return this.bytes > 0 ? this.add(NEWLINE) : undefined;
  }
}

export function* eachLine(lines: Buffer | undefined): Generator<string> {
  for (let start = 0; lines && start < lines.length; ) {
    const end = lines.indexOf(0x0a, start);
    yield lines.toString("utf8", start, end);
    start = end + 1;
  }
}
