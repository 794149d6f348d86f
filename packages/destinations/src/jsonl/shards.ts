import type { Shard } from "@rowtide/core";
import { DATA_START, shardField } from "./lines.ts";

const NEWLINE = 0x0a;
/** More than a line takes up to its data. */
const HEAD_BYTES = 128;

export type Rewrite = (chunks: AsyncIterable<Buffer>) => AsyncIterable<Buffer>;

/** Passes lines on with the start that `edit` gives them, or drops them. A line may be far too long to hold. */
function editingLines(headBytes: number, edit: (head: Buffer) => Buffer | null): Rewrite {
  return async function* (chunks) {
    let pending: Buffer = Buffer.alloc(0);
    /** Null at the start of a line. */
    let keeps: boolean | null = null;
    for await (const chunk of chunks) {
      const bytes = Buffer.concat([pending, chunk]);
      const pieces: Buffer[] = [];
      let at = 0;
      while (at < bytes.length) {
        const lineEnd = bytes.indexOf(NEWLINE, at) + 1;
        const end = lineEnd || bytes.length;
        if (keeps === null) {
          if (!lineEnd && end - at < headBytes) break;
          const head = edit(bytes.subarray(at, end));
          if (head) pieces.push(head);
          keeps = head !== null;
        } else if (keeps) pieces.push(bytes.subarray(at, end));
        if (lineEnd) keeps = null;
        at = end;
      }
      pending = bytes.subarray(at);
      yield Buffer.concat(pieces);
    }
  };
}

function dataStart(line: Buffer): number {
  return line.indexOf(DATA_START) + DATA_START.length;
}

export function withoutShard(shard: Shard): Rewrite {
  const field = Buffer.from(shardField(shard));
  return editingLines(HEAD_BYTES + field.length, (head) => {
    const start = dataStart(head);
    return head.subarray(start, start + field.length).equals(field) ? null : head;
  });
}

export function intoShard(shard: Shard): Rewrite {
  const field = Buffer.from(`${shardField(shard)},`);
  return editingLines(HEAD_BYTES, (head) =>
    Buffer.concat([head.subarray(0, dataStart(head)), field, head.subarray(dataStart(head))]),
  );
}
