import { type FileHandle, open } from "node:fs/promises";
import { join } from "node:path";
import { RawJson } from "@rowtide/airbyte";
import { type DestinationReader, errorCode, RowtideError, type ShownValue, shownValue } from "@rowtide/core";
import { homeOf, readState } from "./ledger.ts";
import { fileName } from "./writer.ts";

const READ_BYTES = 2 * 2 ** 20;
const NEWLINE = 0x0a;
const DATA = "_airbyte_data";

/** Needs no lock: the state file is replaced atomically, and says where each file's committed lines end. */
export async function jsonlReader(folder: string, connectionId: string): Promise<DestinationReader> {
  const home = homeOf(folder, connectionId);
  const state = await readState(home);
  return {
    checkpoint: async (prefix) => new Map(Object.entries(state.checkpoint).filter(([name]) => name.startsWith(prefix))),
    async preview(table, rows) {
      const location = fileName(table);
      const committed = state.files[location];
      if (!committed) return null;
      // A staged file takes its name just after the commit.
      const staged = committed.staged && (await openIfThere(join(home, committed.staged)));
      const file = staged || (await openIfThere(join(folder, location)));
      if (!file) return null;
      const lines = await lastLines(file, committed.length, rows).finally(() => file.close());
      if (lines.length === 0 && committed.length > READ_BYTES) {
        throw new RowtideError("PREVIEW_TOO_LARGE", `The last line of ${location} is too long to show.`, {
          hint: `Read the file itself, in ${folder}.`,
        });
      }
      const records = lines.map(fieldsOf);
      const names = [...new Set(records.flatMap((fields) => [...fields.keys()]))];
      return {
        location,
        columns: names.map((name) => ({ name })),
        primaryKey: [],
        order: "last_written",
        rows: records.map((fields) => names.map((name) => fields.get(name) ?? null)),
      };
    },
  };
}

function openIfThere(path: string): Promise<FileHandle | undefined> {
  return open(path).catch((error: unknown) => {
    if (errorCode(error) === "ENOENT") return undefined;
    throw error;
  });
}

/** The whole lines among the last bytes before `length`, the last one first. */
async function lastLines(file: FileHandle, length: number, most: number): Promise<Buffer[]> {
  const position = Math.max(length - READ_BYTES, 0);
  const { buffer, bytesRead } = await file.read({ buffer: Buffer.alloc(length - position), position });
  const lines: Buffer[] = [];
  let end = buffer.subarray(0, bytesRead).lastIndexOf(NEWLINE) + 1;
  while (end > 1 && lines.length < most) {
    const start = buffer.lastIndexOf(NEWLINE, end - 2) + 1;
    if (start > 0 || position === 0) lines.push(buffer.subarray(start, end));
    end = start;
  }
  return lines;
}

/** The row's fields, and then those that stand beside it in the line. */
function fieldsOf(line: Buffer): Map<string, ShownValue> {
  const { members } = new RawJson(line, 0);
  const row = members.get(DATA)?.members ?? new Map<string, RawJson>();
  const beside = [...members].filter(([name]) => name !== DATA && !row.has(name));
  return new Map([...row, ...beside].map(([name, { text }]) => [name, shownValue(unquoted(text))]));
}

/** Numbers and documents stay as they are written. */
function unquoted(json: string): string | null {
  return json === "null" || json.startsWith('"') ? JSON.parse(json) : json;
}
